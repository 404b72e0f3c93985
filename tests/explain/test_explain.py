import polars as pl
import pytest

from recsys import Recommender


def number(title):
    return int(title.split()[1])


def test_the_first_factor_is_the_planted_one(film_model):
    factors = film_model.factors()
    first = factors.row(0, named=True)
    high, low = first["name"].split(" vs ")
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
    assert fans.filter(genre="Horror")["affinity"].mean() == pytest.approx(-0.8, abs=0.15)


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
