import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from recsys import Recommender, RecsysError
from recsys.dataset.catalogue import Catalogue
from recsys.explain.naming import Namer
from recsys.explain.tastes import varimax
from tests.planted import AISLES


def number(title):
    return int(title.split()[1])


def test_the_first_factor_is_the_planted_one(film_model):
    factors = film_model.factors("principal")
    first = factors.row(0, named=True)
    high, low = (name.split()[-1] for name in first["name"].split(" vs "))
    assert first["name"] == f"{first['high_name']} vs {first['low_name']}"
    assert {high, low} == {"Comedy", "Horror"}
    assert first["genres"][high] == pytest.approx(0.8, abs=0.2)
    assert first["genres"][low] == pytest.approx(-0.8, abs=0.2)
    assert {number(title) % 2 for title in first["high"]} == {int(high == "Horror")}
    assert (first["high_tastes"], first["low_tastes"]) == ([high], [low])
    assert 30 < first["high_users"] <= 120
    assert factors["variance_share"].sum() == pytest.approx(1)
    assert factors["variance_share"].is_sorted(descending=True)


def test_a_users_genre_affinity_is_in_rating_points(film_model):
    fans = pl.concat(film_model.taste(f"u{user}").genres() for user in range(0, 240, 2))
    assert fans.filter(genre="Comedy")["affinity"].mean() == pytest.approx(0.8, abs=0.15)
    assert fans.filter(genre="Horror")["affinity"].mean() == pytest.approx(-0.7, abs=0.15)


def test_a_genre_that_someone_has_not_tried_says_little(film_model):
    taste = film_model.taste()
    taste.rate_many({f"i{film}": 5 - film % 3 // 2 for film in range(0, 24, 2)})
    comedy, horror = taste.genres()["affinity"]
    assert 0 < -horror < comedy / 2


def test_varimax_recovers_planted_simple_structure():
    rng = np.random.default_rng(0)
    simple = np.eye(3)[np.arange(90) % 3] * rng.uniform(0.5, 1, (90, 1))
    mixed = simple @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    assert_allclose(np.sort(np.abs(mixed @ varimax(mixed)), axis=1), np.sort(simple), atol=1e-3)


def test_both_kinds_of_axes_give_the_same_products(film_model):
    def products(axes):
        loadings = film_model.item_map(90, axes).select("^factor .*$").to_numpy()
        return loadings @ film_model.taste("u1").factors(axes)["place"].to_numpy()

    assert_allclose(products("tastes"), products("principal"), atol=1e-4)
    with pytest.raises(RecsysError, match="Choose from tastes, principal"):
        film_model.factors("varimax")


def test_a_name_fits_the_items_shown_and_is_no_format():
    genres = [["IMAX", "Western"]] * 3 + [["IMAX", "Drama"]] * 7 + [["Drama"], ["Comedy"]] * 20
    frame = pl.DataFrame({"item": [str(row) for row in range(50)], "genres": genres})
    namer = Namer(Catalogue.of(frame), np.arange(50))
    assert namer.name(np.arange(50), ["Shane"] * 5) == "Western"
    assert (
        Namer(Catalogue.of(frame.drop("genres")), np.arange(50)).name(np.arange(50), ["Shane"] * 5)
        == "Like Shane"
    )


def test_purchases_have_tastes_too(shop_model):
    names = " ".join(shop_model.factors().head(2)["name"])
    assert all(aisle in names for aisle in AISLES)
    assert shop_model.taste("c1").genres()["genre"][0] == "Dairy"
    assert shop_model.about("p0")["mean"] is None
    assert shop_model.similar("p3", 5)["genres"].to_list() == [["Bakery"]] * 5
    unbought = shop_model.similar("p59", 5, where="in_stock")
    assert unbought["genres"].to_list() == [["Garden"]] * 5
    assert unbought["by_details"].all()


def test_without_titles_factors_are_named_by_ids(film_ratings):
    model = Recommender.fit(film_ratings.frame(), rank=2, ranking=False)
    first = model.factors().row(0, named=True)
    assert first["name"] == f"Like {first['high'][0]} vs Like {first['low'][0]}"
    assert first["high"][0] in model.items["item"]
    assert first["genres"] == {}
    assert model.taste("u0").genres().is_empty()


@pytest.mark.parametrize("film", ["Film 4", "i88"])
def test_similar_films_are_of_the_same_kind_even_for_an_unrated_one(film_model, film):
    found = film_model.similar(film, 8)
    assert found["genres"].to_list() == [["Comedy"]] * 8
    assert found["similarity"].is_sorted(descending=True)
    assert film_model.about(film)["item"] not in found["item"]


def test_about_a_film(film_model, film_ratings):
    about, own = film_model.about("i4"), film_ratings.frame().filter(item="i4")
    assert about["mean"] == pytest.approx(own["rating"].mean())
    assert {row["rating"]: row["count"] for row in about["histogram"]} == dict(
        own["rating"].value_counts().rows()
    )
    assert about["fans_like"] == ["Comedy"]
    assert len(about["fans"].join(own, on=["user", "rating"])) == 10
    assert film_model.about("i88")["mean"] is None
