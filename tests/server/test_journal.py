import shutil
import sqlite3
import stat
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys import Journal, RecsysError

EVENT = {"user": "u1", "item": "i1"}
events = st.fixed_dictionaries(
    {
        "user": st.sampled_from(["u1", " u1", "new", "e\u0301", "é", 7, 7.0]),
        "item": st.sampled_from(["i1", "i10", "i2", "unheard"]),
    },
    optional={
        "rating": st.sampled_from([1, 3.3, 5.0]),
        "time": st.sampled_from([5, 1_600_000_000.1234567, "2024-05-31T18:30:00.1+02:00"]),
        "weight": st.sampled_from([0.1, 1, 16_777_217]),
        "event": st.sampled_from(["view", "buy"]),
    },
)


def history_of(events, user):
    return events.histories[events.user_ids.row(user)]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.lists(events, min_size=1, max_size=6), st.booleans()), max_size=4))
def test_each_event_counts_once_through_any_updates_and_trims(shop_model, tmp_path_factory, days):
    def fields(event):
        user = {" u1": "u1", "e\u0301": "é"}.get(event["user"], event["user"])
        return frozenset(({"weight": 1} | event | {"user": user}).items())

    held, stamped, dated = shop_model.events, 0, Counter()
    with Journal(tmp_path_factory.mktemp("journal") / "model") as journal:
        for posted, trim in days * 2:
            journal.add(posted, like=held)
            stamped += sum("time" not in event for event in posted)
            dated |= Counter(fields(event) for event in posted if "time" in event)
            if trim:
                journal.trim(like=held)
            if new := journal.events(like=held):
                held = held.merged(new)
            assert len(held) == len(shop_model.events) + stamped + dated.total()
        journal.trim(like=held)
        assert journal.events(like=held) is None


@settings(max_examples=25)
@given(st.lists(events, min_size=1, max_size=12))
def test_a_history_is_the_same_from_the_journal_as_from_an_update(
    shop_model, tmp_path_factory, posted
):
    posted = [{k: v for k, v in event.items() if k != "event"} for event in posted]
    known = shop_model.events
    with Journal(tmp_path_factory.mktemp("journal") / "model") as journal:
        assert journal.add(posted, like=known) == len(posted)
        merged = known.merged(journal.events(like=known))
        taste = shop_model.taste("u1")
        taste.add_events(journal.of_user("u1", like=known))
    assert len(merged) == len(known) + len(posted)
    updated = history_of(merged, "u1")
    updated = updated.take(updated.items < len(known.catalogue))
    for ours, theirs in zip(taste.history.columns, updated.columns, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_only_an_event_with_an_id_or_a_time_can_be_sent_again(journal, shop_model):
    def add(*events):
        return journal.add(events, like=shop_model.events)

    assert [add(EVENT), add(EVENT), add()] == [1, 1, 0]
    assert [add(EVENT | {"id": 1}), add(EVENT | {"id": "1"}), add(EVENT | {"id": 2})] == [1, 0, 1]
    assert add(EVENT | {"id": 1, "item": "i2"}) == 1  # an order's id on each of its lines
    dated = EVENT | {"time": 86_400}
    assert [add(dated, dated), add(dated, dated), add(EVENT | {"time": "1970-01-02"})] == [2, 0, 0]


def test_an_id_counts_once_whatever_its_time_and_after_a_trim(journal, shop_model):
    day, held = EVENT | {"time": "2024-05-31"}, shop_model.events
    for new in (day | {"id": "a"}, day | {"id": "b"}, day | {"id": "b", "basket": 2}):
        assert journal.add([new], like=held) == 1
        held = held.merged(journal.events(like=held))
        assert journal.trim(like=held) == 1
        for when in (None, "2024-05-31", "2024-06-01"):
            assert journal.add([new | {"time": when}], like=held) == 0
    assert len(held) == len(shop_model.events) + 3


def test_numbers_are_times_as_in_files(journal, shop_model):
    spellings = ["2024-01-31", 20240131, "20240131", 1706659200, 1706659200000, "1706659200000"]
    journal.add([EVENT | {"time": when} for when in spellings], like=shop_model.events)
    assert journal.events(like=shop_model.events).rows.times.tolist() == [1706659200] * 6


def test_a_journal_of_version_1_opens_whole(journal, shop_model):
    shutil.copy(Path(__file__).parents[1] / "storage" / "journal-v1.sqlite", journal.path)
    twice = {"user": "é", "item": "i3", "time": 1700000001.5, "weight": 2}
    posted = [EVENT | {"rating": 4, "time": 1700000000, "id": "a"}, twice, twice]
    posted.append({"user": "u1", "item": "i2", "id": "b", "event": "view"})
    assert journal.add(posted, like=shop_model.events) == 0
    events = journal.events(like=shop_model.events)
    assert events.frame().drop("time").rows() == [
        ("u1", "i1", 4, 1, None),
        ("u1", "i2", None, 1, "view"),
        ("u2", "unheard", None, 1, None),
        *[("é", "i3", None, 2, None)] * 2,
    ]
    assert events.rows.times[[0, -1]].tolist() == [1700000000, 1700000001.5]
    assert journal.trim(like=shop_model.events.merged(events)) == 5


def test_undated_events_are_stamped_in_their_order(journal, shop_model):
    began, items = time.time(), ["i9", "i1", "i5"]
    journal.add([{"user": "u1", "item": item} for item in items], like=shop_model.events)
    rows = journal.of_user("u1", like=shop_model.events)
    assert [row["item"] for row in rows] == items
    assert began - 1e-6 <= rows[0]["time"] < rows[2]["time"] < time.time() + 1


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("rating", [0, 5.5, float("nan"), float("inf"), "5", True, 10**400]),
        ("time", [-1, 9.7e12, float("nan"), "31/05/2024", "9999-01-01", "0001-01-01", [], True]),
        ("weight", [-1e13, 1e39, float("nan")]),
        ("value", [1e13, float("nan"), "5"]),
        ("user", [None, "", "  ", "x" * 501, "\ud800", ["u1"], float("nan")]),
        ("item", [None, ""]),
        ("event", [""]),
    ],
)
def test_what_an_update_could_not_take_is_refused_whole(journal, shop_model, field, values):
    for value in values:
        with pytest.raises(RecsysError, match=f"Event 2: the {field} must"):
            journal.add([EVENT, EVENT | {field: value}], like=shop_model.events)
    assert journal.events(like=shop_model.events) is None


def test_no_number_of_kinds_keeps_a_purchase_out(journal, shop_model):
    held = shop_model.events
    for kinds in ([f"view_page_{n}" for n in range(1100)], ["purchase"]):
        new = [{"user": "new", "item": "i1", "event": kind} for kind in kinds]
        assert journal.add(new, like=held) == len(kinds)
        held = held.merged(journal.events(like=held))
    assert len(held.kinds) == 1000
    assert history_of(held, "new").meanings.tolist() == [1] * 1100 + [0]


def test_an_events_value_is_kept(journal, shop_model):
    journal.add([EVENT | {"value": 12.5}, EVENT | {"value": -3}, EVENT], like=shop_model.events)
    journal.trim(like=shop_model.events.merged(journal.events(like=shop_model.events)))
    journal.restore(like=shop_model.events)
    rows = journal.of_user("u1", like=shop_model.events)
    assert [row["value"] for row in rows] == [12.5, -3, None]


def test_a_journal_of_version_2_opens_whole(journal, shop_model):
    """It has a trimmed event, a change to an item, and the erasure of someone dated 2099."""
    shutil.copy(Path(__file__).parents[1] / "storage" / "journal-v2.sqlite", journal.path)
    like, line = shop_model.events, {"user": "u2", "item": "i2", "event": "purchase", "id": "b"}
    retries = [EVENT | {"rating": 4, "id": "a"}, *[line | {"basket": "order-1"}] * 2]
    assert journal.add([*retries, {"user": "gone", "item": "i2", "time": 17e8}], like=like) == 0
    events = journal.events(like=like)
    assert events.frame().drop("time", "basket").rows() == [
        ("u1", "i1", 4, 1, None),
        *[("u2", "i2", None, 1, "purchase")] * 2,
        ("é", "i3", None, 2, "view"),
    ]
    assert len(like.merged(events)) == len(like) + 4
    assert journal.item_rows() == [{"item": "i4", "price": 99}]
    assert journal.add([{"user": "gone", "item": "i1", "time": time.time() + 1}], like=like) == 1


@pytest.mark.parametrize("scale", [(0.0, 1.0), None])
def test_a_later_model_with_another_scale_takes_the_event_unrated(journal, shop_model, scale):
    journal.add([EVENT | {"rating": 5}], like=shop_model.events)
    later = replace(shop_model.events, scale=scale)
    assert journal.of_user("u1", like=later)[0]["rating"] is None
    events = journal.events(like=later)
    assert events.matrix.nnz == 0
    assert "1 of the journal's ratings" in events.notices[0]
    assert journal.trim(like=later.merged(events)) == 1
    assert journal.events(like=shop_model.events).rows.ratings.tolist() == [5]


def test_trimming_keeps_what_the_model_lacks(journal, shop_model):
    held, dated = shop_model.events, EVENT | {"time": 5}
    journal.add([EVENT, dated | {"id": "a"}, dated | {"item": "i2"}], like=held)
    assert journal.trim(like=held) == 0
    held = held.merged(journal.events(like=held))
    journal.add([EVENT, dated | {"id": "b"}, dated | {"item": "i2", "event": "view"}], like=held)
    assert journal.trim(like=held) == 3
    assert len(held.merged(journal.events(like=held))) == len(shop_model.events) + 6


def test_the_files_are_private(journal, shop_model):
    journal.add([EVENT], like=shop_model.events)
    files = [*journal.path.parent.glob("*.journal*")]
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


def test_nothing_is_acknowledged_into_a_deleted_file(journal, shop_model):
    journal.create()
    journal.path.unlink()
    with pytest.raises(Journal.Unusable, match="deleted"):
        journal.add([EVENT], like=shop_model.events)


def test_another_programs_file_is_left_alone(journal):
    with closing(sqlite3.connect(journal.path)) as database:
        database.execute("CREATE TABLE orders (id)")
    content = journal.path.read_bytes()
    with pytest.raises(RecsysError, match="another program"):
        journal.create()
    assert journal.path.read_bytes() == content


def test_the_service_never_checkpoints_while_another_could_write(connect, monkeypatch):
    """Before 3.51.3, SQLite can lose commits in that race."""
    real, blocked, connections = sqlite3.connect, [], []

    def try_to_write(path, statement):
        if "wal_checkpoint" in statement:
            with closing(real(path, timeout=0)) as rival:
                try:
                    rival.execute("BEGIN IMMEDIATE")
                    blocked.append(False)
                except sqlite3.OperationalError:
                    blocked.append(True)

    def traced(*given, **named):
        connections.append(real(*given, **named))
        path = connections[-1].execute("PRAGMA database_list").fetchall()[0][2]
        connections[-1].set_trace_callback(lambda statement: try_to_write(path, statement))
        return connections[-1]

    monkeypatch.setattr(sqlite3, "connect", traced)
    client = connect(measure=True)
    client.post("/events", json=[{"user": "u1", "item": "i1"}]).raise_for_status()
    client.service.tend()
    assert blocked == [True, True]  # the journal, and the measurements
    automatic = set()
    for connection in connections:
        with suppress(sqlite3.ProgrammingError):  # it has been closed
            automatic |= {*connection.execute("PRAGMA wal_autocheckpoint").fetchone()}
    assert automatic == {0}
