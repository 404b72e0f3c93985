"""Variety, gems, boosts, pins, pages and fatigue, through the public object."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys import Recommender, RecsysError
from recsys.dataset.catalogue import Catalogue
from recsys.lists import rerank
from recsys.lists.rerank import Scored, Variety

ITEMS, GENRES = 900, ("Cartoon", "Slasher", "Musical")


@pytest.fixture(scope="module")
def model():
    """Each user keeps to one of three genres. Cartoons are best known. Titles come in pairs."""
    rng, items = np.random.default_rng(0), np.arange(ITEMS)
    rows = []
    for user, genre in enumerate(rng.choice(3, 900, p=[0.7, 0.15, 0.15])):
        odds = np.where(items % 3 == genre, 30, 1) / (items + 20)
        rows += [(user, item) for item in rng.choice(ITEMS, 20, False, odds / odds.sum())]
    details = {
        "item": items,
        "title": [f"{GENRES[j % 3]} no. {j // 6}x" for j in items],
        "genres": [GENRES[j % 3] for j in items],
        "price": items % 10,
    }
    events = pl.DataFrame(rows, ["user", "item"], orient="row")
    return Recommender.fit(events, items=pl.DataFrame(details))


def ids(picks):
    return picks["item"].to_list()


def test_no_title_comes_twice_unless_variety_is_off(model):
    def repeating(**options):
        lists = pl.concat(model.recommend_all(**options)).group_by("user")
        return lists.agg(pl.col("title").is_duplicated().any())["title"].mean()

    assert repeating() == 0 < 0.5 < repeating(variety=0)


def test_few_of_a_type():
    rng, items = np.random.default_rng(0), np.arange(300)
    odds = np.where(items < 20, 2.0, 1.0) / (items + 200)
    bought = [rng.choice(300, 15, False, odds / odds.sum()) for _ in range(600)]
    events = pl.DataFrame({"user": np.arange(600).repeat(15), "item": np.ravel(bought)})
    products = pl.DataFrame({"item": items, "category": [f"type {j // 20}" for j in items]})
    shop = Recommender.fit(events, items=products)

    def of_the_first_type(**options):
        return (pl.concat(shop.recommend_all(**options))["item"].cast(int) < 20).mean()

    assert of_the_first_type(variety=0) > of_the_first_type() >= of_the_first_type(variety=1) > 0
    assert of_the_first_type(variety=1) <= 0.2


@given(st.lists(st.integers(0, 19), min_size=6, max_size=6, unique=True))
@settings(max_examples=15)
def test_each_taste_gets_its_share(model, numbers):
    taste = model.taste()
    taste.mark_seen(*(str(3 * number + at % 3) for at, number in enumerate(numbers)))
    counts = taste.recommend()["genres"].explode().value_counts()["count"]
    assert len(counts) == 3 and counts.min() >= 2


def test_the_strongest_gems_leave_out_the_head_and_still_fit(model):
    ordered = model.items.sort("users", descending=True)
    head = ordered.filter(pl.col("users").cum_sum() <= len(model.events) / 2)["item"]
    picks = model.recommend("0", gems=1)
    assert len(picks) == 10 and not {*head} & {*picks["item"]}
    assert picks["genres"].explode().mode()[0] == model.recommend("0")["genres"][0][0]


def test_a_boost_multiplies_the_scores_of_its_items(model):
    plain = model.recommend("0", ITEMS, variety=0)
    score = pl.col("score") * pl.when(pl.col("item").str.ends_with("7")).then(50).otherwise(1)
    wanted = plain.with_columns(score).sort("score", descending=True).head(10)
    found = model.recommend("0", variety=0, boost="50: price = 7")
    assert ids(found) == ids(wanted) != ids(plain.head(10))
    assert found["score"].to_list() == pytest.approx(wanted["score"].to_list(), rel=1e-4)


@pytest.mark.parametrize("boost", ["price = 7", "0: price = 7", "nan: price = 7", "2:", "2: x = 1"])
def test_a_boost_that_makes_no_sense_is_refused(model, boost):
    with pytest.raises(RecsysError):
        model.recommend("0", boost=boost)


def test_pins_lead_unless_a_filter_or_a_dislike_rules_them_out(model):
    taste, pins = model.taste("0"), ["899", "881", "899"]
    assert ids(taste.recommend(pin=pins)) == ["899", "881", *ids(taste.recommend(8))]
    assert ids(taste.recommend(1, pin=pins, where="price < 5")) == ["881"]
    taste.dislike("881")
    assert "881" not in ids(taste.recommend(ITEMS, pin=pins, again=True))
    taste.undislike("881")
    assert ids(taste.recommend(2, pin=pins)) == ["899", "881"]


@given(
    st.lists(st.integers(1, ITEMS), min_size=1, max_size=4, unique=True),
    st.sampled_from([0, 0.5, 1]),
    st.sampled_from([{}, {"pin": "500"}, {"where": "price > 6"}, {"boost": "9: price = 1"}]),
)
@settings(max_examples=25)
def test_pages_never_overlap_or_skip(model, cuts, variety, options):
    whole = model.recommend("1", ITEMS, variety=variety, **options)
    pages = [
        model.recommend("1", stop - start, offset=start, variety=variety, **options)
        for start, stop in pairwise([0, *sorted(cuts)])
    ]
    assert pl.concat(pages)["rank", "item"].equals(whole["rank", "item"].head(max(cuts)))
    assert whole["item"].is_unique().all()


def test_a_narrow_filter_gets_its_best_items_from_beyond_the_candidates(model):
    last = ids(model.recommend("0", ITEMS, variety=0))[-200::10]
    assert ids(model.recommend("0", among=last, variety=0)) == last[:10]


def test_what_was_shown_many_times_in_vain_gives_way(model):
    first = ids(model.recommend("0"))[0]
    few, many = model.taste("0", name="few"), model.taste("0", name="many")
    few.shown, many.shown = {first: 3}, {first: 40}
    lists = model.recommend_each([few, many])
    assert ids(lists.filter(user="few"))[0] == first
    assert first not in ids(lists.filter(user="many"))
    taste = model.taste("0")
    taste.add_events({"item": first, "event": "impression", "time": t} for t in range(40))
    assert first not in ids(taste.recommend())


def test_each_step_of_variety_makes_lists_less_alike(film_model):
    space, rows = film_model._model.space, film_model._model.item_rows

    def likeness(variety):
        picks = rows(pl.concat(film_model.recommend_all(5, variety=variety))["item"]).reshape(-1, 5)
        return np.square(space.paired(picks[:, :, None], picks[:, None])).mean()

    assert np.diff([*map(likeness, (0, 0.5, 0.75, 1))]).max() < 0


@pytest.mark.parametrize("level", [0.5, 1])
def test_the_lazy_choice_is_the_plain_greedy_one(film_model, level):
    model, rng = film_model._model, np.random.default_rng(0)
    items, scores = rng.permutation(90)[None], rng.random((1, 90), np.float32) + 1
    variety = Variety(model.space, model.groups, level)
    alike = np.maximum(model.space.similarity(items[0], items[0]), 0)
    left, wanted = scores[0].copy(), []
    for _ in range(20):
        wanted.append(best := left.argmax())
        left *= np.exp(-variety.penalty * alike[:, best] ** 2)
        left[best] = 0
    assert variety.chosen(Scored(items, scores), 20).items[0].tolist() == [*items[0, wanted]]


def test_a_taste_with_many_genres_is_owed_no_more_than_one_with_few(model):
    """Nine genres that two cartoons share would otherwise take all eight places for tastes."""
    many = pl.lit(["Cartoon", *(f"Kind {k}" for k in range(8))])
    rare = pl.col("item").cast(int).is_in([0, 3, *range(300, 600, 3)])
    frame = model.events.items.with_columns(genres=pl.when(rare).then(many).otherwise("genres"))
    taste = model.with_items(Catalogue(frame)).taste()
    taste.mark_seen(0, 3, 1, 4, 2, 5)
    genres = taste.recommend()["genres"].explode().to_list()
    assert min(map(genres.count, GENRES)) >= 2


def test_one_item_brings_more_than_the_bestsellers(model, monkeypatch):
    def users():
        picks = model.recommend(basket=["300"]).join(model.items, on="item")
        return picks["users"].mean()

    discounted = users()
    monkeypatch.setattr(rerank, "POPULARITY_POWER", 0)
    assert discounted < 0.8 * users()
