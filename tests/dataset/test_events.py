"""The core types, against plain Python on the same rows."""

import unicodedata
from collections import Counter

import numpy as np
import polars as pl
from hypothesis import assume, given
from hypothesis import strategies as st

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.events import Events
from recsys.dataset.facts import Delivery
from recsys.dataset.history import Histories, History
from recsys.dataset.ids import IdMap, as_id

ROW = st.tuples(
    st.sampled_from("abcd"),
    st.sampled_from("wxyz"),
    st.sampled_from([None, 0.0, 1.0, 3.5]),
    st.sampled_from([None, 1.0, 2.0, 3.0]),
)
ROWS = st.lists(ROW, min_size=1, max_size=12)


def events_of(rows):
    users, items, ratings, times = zip(*rows, strict=True)
    user_ids, item_ids = IdMap.of(users), IdMap.of(items)
    history = History.of(item_ids.rows(items), np.array(ratings, float), np.array(times, float))
    catalogue = Catalogue.of(item_ids.ids.to_frame("item"))
    return Events.of(user_ids, catalogue, user_ids.rows(users), history)


def rows_of(events):
    values = (pl.Series(v, nan_to_null=True) for v in (events.rows.ratings, events.rows.times))
    return list(zip(*events.frame().select("user", "item"), *values, strict=True))


def cells_of(events, matrix):
    cells = matrix.tocoo()
    pairs = zip(events.users.gather(cells.row), events.items["item"].gather(cells.col), strict=True)
    return dict(zip(pairs, cells.data, strict=True))


@given(ROWS)
def test_every_row_is_kept_and_the_matrices_follow(rows):
    events = events_of(rows)
    assert Counter(rows_of(events)) == Counter(rows)
    in_time = sorted(rows, key=lambda row: row[3] or 0)
    latest = {(user, item): rating for user, item, rating, _ in in_time if rating is not None}
    assert cells_of(events, events.matrix) == latest
    assert cells_of(events, events.interactions) == {row[:2]: 1 for row in rows}


@given(ROWS, st.randoms())
def test_some_events_are_as_if_read_alone(rows, random):
    events = events_of(rows)
    keep = np.array([True] + [random.random() < 0.5 for _ in rows[1:]])
    taken = events.take(keep)
    alone = events_of([row for row, kept in zip(rows_of(events), keep, strict=True) if kept])
    assert (rows_of(taken), taken.shape, taken.scale) == (rows_of(alone), alone.shape, alone.scale)


@given(ROWS, ROWS)
def test_merging_counts_nothing_twice_and_moves_no_row(old_rows, new_rows):
    old, new = events_of(old_rows), events_of(new_rows)
    both = old.merged(new)
    assume(old.dated or not new.dated)
    assert Counter(rows_of(both)) == Counter(old_rows) | Counter(new_rows)
    assert both.users.head(len(old.users)).equals(old.users)
    assert both.items["item"].head(len(old.items)).equals(old.items["item"])
    assert both.merged(new).histories is both.histories
    for person in range(len(both.users)):
        times = both.histories[person].times
        assert (np.diff(times[~np.isnan(times)]) >= 0).all()


@given(ROWS, ROWS)
def test_one_history_grows_as_many_do(old_rows, new_rows):
    def columns(rows):
        _, items, ratings, times = zip(*rows, strict=True)
        return History.of([*map(ord, items)], np.array(ratings, float), np.array(times, float))

    old, new = columns(sorted(old_rows, key=lambda row: row[3] or 0)), columns(new_rows[:2])
    many = Histories.of([old]).plus(np.zeros(len(new), np.int32), new, 1)
    assert np.array_equal(old.plus(new).columns, many.events.columns, equal_nan=True)


def test_a_later_rating_wins_whether_or_not_either_has_a_date():
    events = events_of([("a", "x", 1.0, None), ("a", "y", 1.0, 5.0)])
    for rating, time in ((2.0, 6.0), (3.0, None), (1.0, None), (4.0, 7.0)):
        events = events.merged(events_of([("a", "x", rating, time)]))
        assert events.matrix[0, 0] == rating
    assert events.merged(events_of([("a", "x", 5.0, 6.5)])).matrix[0, 0] == 4


def test_a_table_that_comes_again_with_its_dates_is_not_counted_twice():
    dated = [("a", "x", 1.0, 1.0), ("a", "y", 3.5, 2.0), ("b", "x", 0.0, 3.0)]
    undated = events_of([(*row[:3], None) for row in dated])
    assert rows_of(undated.merged(events_of(dated))) == dated
    assert len(undated.merged(events_of(dated[:1]))) == 4


def test_newer_details_replace_only_what_they_state():
    def listed(**columns):
        return Catalogue.of(pl.DataFrame(columns).with_columns(listed=True))

    old = listed(item=["b", "c"], title=["Bread", "Cheese"], price=[1, 2], in_stock=[True, True])
    merged = old.merged(listed(item=["c", "a"], price=[2.5, 9.0], aisle=["x", "y"]))
    assert merged.frame.select("item", "title", "price", "in_stock", "aisle").rows() == [
        ("b", "Bread", 1, True, None),
        ("c", "Cheese", 2.5, True, "x"),
        ("a", None, 9, None, "y"),
    ]
    assert merged.merged(Catalogue.of(pl.DataFrame({"item": ["c"]}))).frame.equals(merged.frame)


def test_an_id_has_one_spelling():
    ids = IdMap.of(["318", "007", "1.5", "Amélie"])
    same = [318, 318.0, np.float32(318), np.int64(318), "318", " 318", "318.0"]
    assert {ids.row(value) for value in same} == {ids.row("318")} != {-1}
    assert ids[ids.row(unicodedata.normalize("NFD", "Amélie"))] == "Amélie"
    assert ids.rows([7, 1.5, None]).tolist() == [-1, ids.row("1.5"), -1]
    assert ids.rows("318").tolist() == [ids.row(318)]
    assert ids.rows(pl.Series([318.0, 2.0] * 9)).tolist() == [ids.row(318), -1] * 9
    assert as_id(2**63 + 1) == "9223372036854775809"


def test_appending_at_once_gives_what_reconciling_would():
    chance, day = np.random.default_rng(0), 86_400

    def drawn(count, days, routes):
        choices = {"items": [0, 1], "weights": [1, 1, 1, 0], "meanings": [0, 0, 1, 4, 10]}
        choices |= {"times": np.array(days) * day, "baskets": [-1, 7, 8], "routes": routes}
        rows = History.of(**{name: chance.choice(of, count) for name, of in choices.items()})
        return rows.take(np.argsort(rows.times))

    for _ in range(200):
        old, new = drawn(2, [1, 2.5, 3], [0, 1, 2]), drawn(chance.integers(1, 3), [3, 5], [1, 2])
        delivery = Delivery(arrivals=np.arange(len(new)) + 1.0, known_as_of=chance.integers(3))
        many = Histories.of([old]).plus(np.zeros(len(new), np.int32), new, 1, delivery).events
        assert np.array_equal(old.plus(new, delivery).all_columns, many.all_columns, equal_nan=True)
