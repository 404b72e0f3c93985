"""After any change to items or events, a warm model answers as a freshly opened one does."""

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from recsys import Recommender, load_ratings
from tests.lists.baskets.conftest import TYPES, orders, products

ITEM = "tea-1"
CELLS = {
    "title": st.sampled_from(["Tea No. 2", "Green Tea", "Paint Pot"]),
    "product_type": st.sampled_from([*TYPES[:4], None]),
    "tags": st.sampled_from([["hot"], ["hot", "cheap"], []]),
    "genres": st.sampled_from([["Drink"], ["Food"]]),
    "price": st.sampled_from([1.0, 9.5, None]),
    "in_stock": st.booleans(),
}
ROWS = st.fixed_dictionaries(
    {"item": st.sampled_from([ITEM, "tea-2", "milk-1", "new-b", "new-a"])}, optional=CELLS
)
EVENTS = st.tuples(st.sampled_from(["c1", "c2", "someone"]), st.sampled_from([ITEM, "brush-3"]))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """A shop with baskets, ratings, types, genres and prices, so that it has every cache."""
    at = pl.int_range(pl.len())
    lines = orders(40).with_columns(rating=1 + at % 5, order_id=pl.col("timestamp"))
    items = products().with_columns(
        genres=pl.when(at % 3 == 0).then(pl.lit("Drink")).otherwise(pl.lit("Food")), price=at / 4
    )
    path = tmp_path_factory.mktemp("changes") / "model.recsys"
    Recommender.fit(load_ratings(lines, items=items), rank=2).save(path)
    return path


def answers(model):
    return [
        model.recommend("c1", again=True, explain=True, variety=1),
        model.recommend("c2", again=True, where="in_stock and price < 5", genres="Food"),
        model.recommend(ratings={ITEM: 5, "milk-1": 5}, gems=0.3),
        model.recommend(basket=[ITEM], explain=True),
        model.recommend(about="tea"),
        model.similar(ITEM, 40),
        model.goes_with(ITEM),
        model.search("green tea"),
        model.factors("principal"),
        model.taste("c1").genres(),
        model.items,
    ]


def assert_same_answers(warm, fresh):
    for found, wanted in zip(answers(warm), answers(fresh), strict=True):
        assert_frame_equal(found, wanted)


def patched(model, rows):
    return model.with_items(model.events.catalogue.patched(rows))


@given(st.lists(ROWS, min_size=1, max_size=3))
@example([{"item": ITEM, "product_type": "pasta"}])
@example([{"item": ITEM, "in_stock": False}, {"item": "milk-1", "price": 9.5}])
@example([{"item": "new-b", "title": "Tea"}, {"item": "new-a", "title": "Tea"}, {"item": ITEM}])
@example([{"item": "new-a", "tags": ["hot"]}, {"item": ITEM, "tags": ["hot"]}])
@settings(max_examples=8)
def test_items_changed_one_by_one_are_as_if_changed_at_once_before_any_use(path, rows):
    warm = Recommender.load(path)
    for row in rows:
        answers(warm)
        warm = patched(warm, [row])
    assert_same_answers(warm, patched(Recommender.load(path), rows))


@given(st.lists(st.one_of(ROWS, EVENTS, st.just("c5")), min_size=1, max_size=3))
@example([("c1", ITEM), {"item": ITEM, "price": 1.0}, "c5"])
@settings(max_examples=4)
def test_a_changed_model_answers_as_its_saved_file_does(path, changes):
    warm = Recommender.load(path)
    for change in changes:
        answers(warm)
        if isinstance(change, dict):
            warm = patched(warm, [change])
        elif isinstance(change, str):
            warm = warm.erase(change)
        else:
            event = (*change, 5, 1_730_000_000)
            names = ["user", "item", "rating", "timestamp"]
            warm = warm.update(pl.DataFrame([event], names, orient="row"))
    warm.save(changed := path.with_name("changed.recsys"))
    assert_same_answers(warm, Recommender.load(changed))


@pytest.mark.parametrize(
    ("row", "kept"),
    [
        ({"price": 3.0, "in_stock": False}, True),
        ({"title": "Tea No. 1", "product_type": "tea", "availability": "sold out"}, True),
        ({"product_type": "milk"}, False),
        ({"maker_id": 7}, False),
    ],
)
def test_only_a_change_of_what_an_item_is_makes_the_slow_parts_again(path, row, kept):
    before = Recommender.load(path)
    after = patched(before, [{"item": ITEM, **row}])
    assert (after._model.space is before._model.space) == kept
    assert (after._summary() is before._summary()) == kept
