import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from recsys import Recommender, RecsysError, load_ratings
from recsys.compute.rotation import varimax
from recsys.dataset.catalogue import Catalogue
from recsys.explain.naming import Namer
from tests.planted import AISLES, frame_of, low_rank, observed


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


def test_the_factors_are_numbered_as_the_tastes_and_keep_their_products(film_model):
    items = film_model.item_map(90, "principal").sort("item").select("^factor .*$").to_numpy()
    principal = items @ film_model.taste("u0").factors("principal")["place"].to_numpy()
    user, items = film_model.user_factors.row(0)[1:], film_model.item_factors.sort("item")
    assert_allclose(items.drop("item").to_numpy() @ user, principal, atol=1e-3)
    places = film_model.taste("u0").factors()["place"]
    assert_allclose(user[: len(places)], places, atol=1e-3)
    with pytest.raises(RecsysError, match="Choose from tastes, principal"):
        film_model.factors("varimax")


@pytest.mark.parametrize("model", ["film_model", "shop_model"])
def test_the_items_shown_at_an_end_are_at_that_end_of_the_item_factors(model, request):
    model = request.getfixturevalue(model)
    for taste in model.factors().to_dicts():
        loadings = dict(model.item_factors["item", f"factor {taste['factor']}"].rows())
        assert min(map(loadings.get, taste["high_items"])) > 0
        assert max(map(loadings.get, taste["low_items"])) < 0


@pytest.mark.parametrize("planted", [0, 1, 3])
def test_only_planted_tastes_are_shown_however_many_factors_are_fitted(planted):
    ratings = frame_of(observed(low_rank(400, 120, planted, seed=1), 0.4, noise=1, seed=1))
    model = Recommender.fit(ratings, rank=8, solver="als", ranking=False)
    assert len(model.factors("principal")) == 8
    assert len(model.factors()) == planted
    assert len(model.taste("u1").factors()) == len(model.about("i1")["factors"]) == planted


def test_popularity_alone_is_no_taste():
    rng = np.random.default_rng(0)
    chances = np.outer(rng.uniform(0.2, 1, 400), np.geomspace(0.8, 0.05, 120))
    bought = frame_of(csr_array(rng.random(chances.shape) < chances)).drop("rating")
    assert Recommender.fit(bought).factors().is_empty()


def test_a_buyer_lies_on_the_side_of_what_they_marked_and_a_newcomer_in_the_middle(shop_model):
    assert (shop_model.taste().factors()["place"] == 0).all()
    items = shop_model.item_map()
    for taste in shop_model.factors().to_dicts():
        for end in ("high", "low"):
            buyer, marked = shop_model.taste(), taste[f"{end}_items"]
            buyer.mark_seen(*marked)
            theirs = items.filter(pl.col("item").is_in(marked))[f"place {taste['factor']}"].mean()
            assert 0.4 < buyer.factors()["place"][taste["factor"] - 1] / theirs < 2


def test_what_is_notable_of_a_person_never_contradicts_itself():
    model, told = Recommender.fit(load_ratings(), rank=8, ranking=False), 0
    for user in model.users[::8]:
        taste = model.taste(user)
        genres = taste.genres().filter("notable")
        liked = {*genres.filter(pl.col("affinity") > 0)["genre"]}
        disliked = {*genres["genre"]} - liked
        for row in taste.factors().filter("notable").to_dicts():
            near, far = (row["high_name"], row["low_name"])[:: 1 if row["place"] > 0 else -1]
            liked |= {genre for genre in model.genres if genre in near}
            disliked |= {genre for genre in model.genres if genre in far}
            told += 1
        assert not liked & disliked
    assert told > 50


def end_of(whole=False, **columns):
    frame = pl.DataFrame({"item": [str(row) for row in range(60)], **columns})
    return Namer(Catalogue.of(frame), np.arange(60)).end(
        60 - np.arange(60.0) if whole else -np.arange(60.0), whole
    )


def test_a_name_fits_the_items_shown_and_is_no_format():
    genres = [["IMAX", "Drama"], *[["IMAX", "Western"]] * 9, *[["Drama"], ["Comedy"]] * 25]
    end = end_of(genres=genres)
    assert (end.name, end.shown.tolist()) == ("Western", [1, 2, 3, 4, 5])
    assert end_of().name == "Like 0"


def test_a_name_tells_an_end_from_the_other_one():
    genres = [["Drama", "War"]] * 15 + [["Comedy"]] * 30 + [["Drama"]] * 15
    assert end_of(genres=genres).name == "War"


def test_products_are_named_by_phrases_of_their_titles_and_shown_once_each():
    kinds = ["OWL", "OWL", "FOX", "CAT", "HEN", "DOG", "BEE"]
    titles = [f"{kind} HOT WATER BOTTLE" for kind in kinds] + [f"MUG X{k}" for k in range(53)]
    end = end_of(title=titles)
    assert (end.name, end.shown.tolist()) == ("Hot Water Bottle", [0, 2, 3, 4, 5])
    assert end_of(brand=["Private"] * 20 + ["National"] * 40).name == "Private brand"


def test_a_mixed_clique_is_named_by_two_items_and_not_by_the_genre_of_a_few():
    genres = [["Horror" if row in (3, 7, 11) else f"Kind {row}"] for row in range(60)]
    titles = [f"{chr(65 + row % 26)}{chr(97 + row // 26)}ton" for row in range(60)]
    assert "Horror" in end_of(genres=genres, title=titles).name
    assert end_of(True, genres=genres, title=titles).name == "Like Aaton and Baton"
    years = [1998, 1999] * 8 + [*range(1950, 1994)]
    assert end_of(True, title=titles, year=years).name == "1998–1999 like Aaton and Baton"


def test_one_product_in_many_flavours_names_a_clique_in_words_written_out():
    columns = {
        "title": [f"Drink powder, {row} oz" for row in range(16)] + [f"X{k}" for k in range(44)],
        "genres": [["PWDR DRNK MX"]] * 16 + [["Bread"], ["Milk"]] * 22,
        "category": ["Drink powder"] * 16 + ["Rolls", "Loaves", "Cream", "Whole"] * 11,
    }
    assert end_of(True, **columns).name == "Drink powder"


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
