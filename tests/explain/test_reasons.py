import polars as pl
import pytest

from recsys import display_title
from recsys.dataset.catalogue import Catalogue
from recsys.explain import reasons

DAY = 86_400


def reason_for(model, days, last=None):
    taste = model.taste()
    events = [{"item": "p1", "time": 1.72e9 + day * DAY} for day in days]
    taste.add_events([*events, {"item": "p2", "time": 1.72e9 + (last or max(days)) * DAY}])
    return taste.recommend(among=["p1"], again=True, explain=True)["reason"].item()


@pytest.mark.parametrize(
    ("days", "last", "ending"),
    [
        ([0, 9, 17, 27, 36], None, "this about every 9 days"),
        ([0, 9, 17, 27, 36], 200, "this 5 times"),
        ([0, 1, 2, 90, 180], None, "this 5 times"),
        ([0, 9], None, "this twice"),
    ],
)
def test_a_habit_is_named_only_when_it_is_one(shop_model, days, last, ending):
    assert reason_for(shop_model, days, last).endswith(ending)


def test_a_reason_names_only_liked_films_of_the_same_kind(film_model, film_ratings):
    liked = film_ratings.frame().filter(pl.col("rating") >= 4).join(film_model.items, on="item")
    for user in ("u0", "u1", "u2"):
        titles = {display_title(title) for title in liked.filter(user=user)["title"]}
        given = film_model.recommend(user, explain=True)["reason"]
        named = [r.removeprefix("Because you liked ") for r in given if r.startswith("Because")]
        assert len(named) >= 5
        assert {title for reason in named for title in reason.split(" and ")} <= titles


def test_popularity_is_the_reason_only_for_popular_items(film_model):
    picks = film_model.taste().recommend(1000, explain=True).join(film_model.items, on="item")
    popular, others = (picks.filter(popular=flag)["users"] for flag in (True, False))
    assert popular.min() > others.max()


def test_a_pick_is_never_put_down_to_its_own_title(film_model):
    renamed = pl.lit("Film").alias("title")
    model = film_model.with_items(Catalogue(film_model.events.items.with_columns(renamed)))
    reason = model.recommend("u0", 1, explain=True)["reason"].item()
    assert reason == "Because you liked another item of this name"


def test_an_item_of_another_kind_is_never_named_however_much_it_raised_the_score(film_model):
    horror = film_model.items.filter(pl.col("genres").list.contains("Horror"))["item"]
    picks = film_model.recommend(ratings={"i0": 5, "i2": 5}, among=horror, explain=True)
    assert picks["watched"].list.len().max() == 0


def test_what_is_named_is_close_and_is_the_same_alone_as_in_a_batch(film_model):
    users = ["u0", "u1", "u2"]
    picks = film_model.recommend_each(users, explain=True)
    alone = pl.concat(film_model.recommend(user, explain=True) for user in users)
    assert picks["watched"].equals(alone["watched"])
    assert picks["watched"].list.len().sum() > 30
    for pick, named in picks["item", "watched"].rows():
        close = film_model.similar(pick, 90).filter(pl.col("similarity") >= 0.3)["item"]
        assert {source["item"] for source in named} <= {*close}


def test_a_far_item_is_not_named_beside_a_near_one(film_model):
    pairs = 0
    for user in ("u0", "u1", "u2"):
        for pick, named in film_model.recommend(user, explain=True)["item", "watched"].rows():
            ids = [source["item"] for source in named]
            rows = film_model.similar(pick, 90).filter(pl.col("item").is_in(ids))
            if len(rows) > 1:
                pairs += 1
                assert rows["similarity"].min() >= 0.8 * rows["similarity"].max()
    assert pairs


@pytest.mark.parametrize(
    ("ratings", "is_named"),
    [
        ({"i0": 5, "i2": 5}, True),
        ({"i0": 5}, False),
        ({"i0": 5, "i2": 1}, False),
        ({f"i{j}": 5 for j in (0, 2, *range(20, 60))}, False),
    ],
)
def test_a_genre_is_named_only_if_the_person_leans_to_it(
    film_model, monkeypatch, ratings, is_named
):
    monkeypatch.setattr(reasons, "CLOSE", 9)
    monkeypatch.setattr(reasons, "CLOSE_IN_GENRE", 9)
    western = pl.col("item").is_in(["i0", "i2", "i4"])
    genres = pl.when(western).then(pl.col("genres").list.concat(pl.lit("Western")))
    items = film_model.events.items.with_columns(genres.otherwise("genres"))
    model = film_model.with_items(Catalogue(items))
    reason = model.recommend(ratings=ratings, among=["i4"], explain=True)["reason"].item()
    assert (reason == "Suits your taste for Western") == is_named


@pytest.mark.parametrize(
    ("years", "reason"),
    [
        ([1991, 1999], "Suits your taste for 1990s Comedy"),
        ([1991, 1989], "Suits your history as a whole"),
        ([1991, 1999, *[1950] * 9], "Suits your history as a whole"),
        ([None, None], "Suits your history as a whole"),
    ],
)
def test_a_common_genre_is_named_with_a_decade_that_the_person_leans_to(
    film_model, monkeypatch, years, reason
):
    for name, value in ("CLOSE", 9), ("CLOSE_IN_GENRE", 9), ("WELL_KNOWN", 9):
        monkeypatch.setattr(reasons, name, value)
    rows = [{"item": f"i{2 + 2 * at}", "year": year} for at, year in enumerate(years)]
    pick = {"item": "i0", "year": years[0] and 1995}
    model = film_model.with_items(film_model.events.catalogue.patched([pick, *rows]))
    people = model.taste(), model.taste()
    people[1].rate_many({row["item"]: 5 for row in rows})
    found = model.recommend_each(people, among=["i0"], explain=True)
    assert found["reason"].to_list() == ["Chosen by other people", reason]


def test_a_genre_that_half_the_catalogue_has_is_never_named_alone(film_model, monkeypatch):
    monkeypatch.setattr(reasons, "CLOSE", 9)
    picks = film_model.recommend(ratings={"i0": 5, "i2": 5}, n=3, explain=True)
    assert {*picks["reason"]} <= {
        "Suits your history as a whole",
        "Suits your taste for 1980s Comedy",
    }


def test_someone_who_likes_nothing_has_no_item_named(film_model):
    picks = film_model.recommend(ratings={"i0": 1}, explain=True)
    assert picks["watched"].list.len().max() == 0


@pytest.mark.parametrize(("kind", "verb"), [(None, "chose"), ("view", "showed interest in")])
def test_an_item_that_was_only_viewed_is_not_said_to_be_chosen(shop_model, kind, verb):
    taste = shop_model.taste()
    taste.add_events([{"item": "p1", "event": kind}])
    assert f"Because you {verb} Product 1" in taste.recommend(explain=True)["reason"]
