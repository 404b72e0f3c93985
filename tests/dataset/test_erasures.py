import time

import polars as pl

from recsys import load_ratings
from recsys.dataset.erasures import Erasures
from recsys.storage.event_entries import entries_of_events, events_of


def test_an_old_export_brings_nobody_back_and_later_events_count():
    now = int(time.time())
    times = [now - 500, now + 3600, now - 300, None]  # one of Ann's clocks runs ahead
    export = pl.DataFrame({"user": ["ann", "ann", "bob", "cat"], "item": [*"abca"], "time": times})
    events = load_ratings(export)
    erased = events.without_erased(Erasures.of(["ann", "cat", "dan"], events))
    erased = events_of(entries_of_events(erased))
    again = erased.merged(load_ratings(export, like=erased))
    assert again.users.to_list() == ["bob"]
    assert again.histories is erased.histories

    later = {
        "user": ["ann", "cat", "dan"],
        "item": [*"ccc"],
        "time": [now + 3601, now + 60, now - 9],
    }
    merged = again.merged(load_ratings(pl.DataFrame(later), like=again))
    assert merged.frame()["user"].to_list() == ["bob", "ann", "cat"]
