import time
from dataclasses import replace
from datetime import UTC, datetime

import polars as pl
import pytest

from recsys import load_ratings
from recsys.dataset.erasures import Erasures
from recsys.storage.event_entries import entries_of_events, events_of


def without(events, users):
    gone = Erasures.of(users, events)
    fewer = replace(events.without_users(gone.rows(events.user_ids)), erased=gone)
    return events_of(entries_of_events(fewer))


def test_an_old_export_brings_nobody_back_and_later_events_count():
    now = int(time.time())
    times = [now - 500, now + 3600, now - 300, None]  # one of Ann's clocks runs ahead
    export = pl.DataFrame({"user": ["ann", "ann", "bob", "cat"], "item": [*"abca"], "time": times})
    events = load_ratings(export)
    erased = without(events, ["ann", "cat", "dan"])
    again = erased.merged(load_ratings(export, like=erased))
    assert again.users.to_list() == ["bob"]
    assert again.histories is erased.histories

    later = {
        "user": ["ann", "cat", "dan"],
        "item": [*"ccc"],
        "time": [now + 60, now + 60, now - 9],
    }
    merged = again.merged(load_ratings(pl.DataFrame(later), like=again))
    assert merged.frame()["user"].to_list() == ["bob", "ann", "cat"]


@pytest.mark.parametrize(
    ("zone", "hours", "counts"), [("", 7, False), ("", 15, True), ("Z", 1, True), ("Z", 99, False)]
)
def test_a_row_must_be_clearly_later_than_the_erasure(zone, hours, counts):
    """Without a zone, seven hours ahead may be an hour ago in Singapore."""
    table = {"user": ["ann", "bob"], "item": ["a", "a"], "time": ["2099-01-01", "2024-01-31"]}
    erased = without(load_ratings(pl.DataFrame(table)), "ann")
    when = datetime.fromtimestamp(time.time() + hours * 3600, UTC).strftime("%Y-%m-%d %H:%M:%S")
    export = pl.DataFrame({"user": ["ann"], "item": ["b"], "time": [when + zone]})
    assert ("ann" in erased.merged(load_ratings(export, like=erased)).users) == counts
