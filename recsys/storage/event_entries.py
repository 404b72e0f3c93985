"""The entries of a model file that hold its events."""

import io
import time
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.erasures import Erasures
from recsys.dataset.events import Events
from recsys.dataset.facts import Route
from recsys.dataset.history import COLUMNS, Histories, History, is_blank
from recsys.dataset.ids import IdMap
from recsys.dataset.meanings import DAY, FIRST_REAL_TIME, Meaning


def entries_of_events(events: Events) -> dict[str, Any]:
    """Return arrays and plain JSON values, by name. A blank column is left out."""
    entries = {
        "users": _as_bytes(events.users.to_frame()),
        "items": _as_bytes(events.items),
        "kinds": events.kinds.ids.to_list(),
        "scale": events.scale,
        "conventions": events.conventions,
        "erased": [*events.erased.cutoffs.items()],
        "stated_at": events.stated_at,
        "posted": events.posted,
        "events.starts": events.histories.starts,
        "rating_counts": events.rating_counts,
    }
    for name, column in zip(COLUMNS, events.rows.compacted().all_columns, strict=True):
        if name == "items" or not is_blank(column):
            entries[f"events.{name}"] = column
    return entries


def events_of(entries: dict[str, Any]) -> Events:
    """Raises ValueError unless the entries fit together, as compiled code trusts that they do."""
    users = IdMap(pl.read_parquet(entries["users"].tobytes())["user"])
    catalogue = Catalogue.of(pl.read_parquet(entries["items"].tobytes()))
    kinds = IdMap(pl.Series(entries["kinds"], dtype=pl.String))
    starts, items = entries["events.starts"], entries["events.items"]
    rows = History.of(items, **{name: entries.get(f"events.{name}") for name in [*COLUMNS][1:]})
    csr_array((rows.weights, items, starts), (len(users), len(catalogue))).check_format()
    if (
        {column.shape for column in rows.all_columns} != {(starts[-1],)}
        or np.max(entries.get("events.kinds", -1)) >= len(kinds)
        or np.max(entries.get("events.meanings", 0)) >= len(Meaning)
    ):
        raise ValueError("its events' columns do not fit together")
    histories = Histories.of_users(starts, rows)
    if "rating_counts" in entries:
        histories.knowing(entries["rating_counts"])
    scale = entries["scale"] and tuple(entries["scale"])
    erased = Erasures(dict(entries.get("erased", ())))
    events = Events(
        users, catalogue, histories, scale, kinds, conventions=entries["conventions"], erased=erased
    )
    if "posted" not in entries:
        return _from_earlier_format(events, entries)
    return replace(events, stated_at=entries["stated_at"], posted=entries["posted"])


def _from_earlier_format(events: Events, entries: dict[str, Any]) -> Events:
    """Up to format 3, a posted event has its id beside it, and fewer conventions are saved."""
    if (ids := entries.get("events.ids")) is not None:
        rows = replace(
            events.rows, routes=np.where(ids < 0, Route.FILE, Route.POST).astype(np.uint8)
        )
        events = replace(
            events, histories=replace(events.histories, events=rows), posted=ids[ids >= 0]
        )
    if abs(np.fmax.reduce(events.rows.times, initial=-np.inf)) < FIRST_REAL_TIME:
        events = replace(events, conventions=events.conventions | {"time_unit": "count"})
    # An erasure then reached as far as the person's last date, however far ahead that was.
    now = time.time()
    cutoffs = {who: now if t > now + DAY else t for who, t in events.erased.cutoffs.items()}
    events = replace(events, erased=Erasures(cutoffs)).with_assumptions()
    return events if "events.meanings" in entries else events.settled()


def _as_bytes(frame: pl.DataFrame) -> np.ndarray:
    buffer = io.BytesIO()
    frame.rechunk().write_parquet(buffer)
    return np.frombuffer(buffer.getvalue(), np.uint8)
