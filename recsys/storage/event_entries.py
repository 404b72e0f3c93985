"""The entries of a model file that hold its events."""

import io
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.erasures import Erasures
from recsys.dataset.events import Events
from recsys.dataset.history import COLUMNS, Histories, History, is_blank
from recsys.dataset.ids import IdMap
from recsys.dataset.meanings import Meaning


def entries_of_events(events: Events) -> dict[str, Any]:
    """Arrays and plain JSON values, by name. A column in which nothing was given is left out."""
    entries = {
        "users": _as_bytes(events.users.to_frame()),
        "items": _as_bytes(events.items),
        "kinds": events.kinds.ids.to_list(),
        "scale": events.scale,
        "conventions": events.conventions,
        "erased": [*events.erased.cutoffs.items()],
        "events.starts": events.histories.starts,
    }
    for name, column in zip(COLUMNS, events.rows.compacted().all_columns, strict=True):
        if name == "items" or not is_blank(column):
            entries[f"events.{name}"] = column
    return entries


def events_of(entries: dict[str, Any]) -> Events:
    """Raises ValueError unless the entries fit together, as the compiled code trusts that they do.

    Where the file holds no meanings, as before format 3, its kinds take their usual ones.
    """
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
    scale = entries["scale"] and tuple(entries["scale"])
    facts = {"conventions": entries["conventions"]}
    facts["erased"] = Erasures(dict(entries.get("erased", ())))
    events = Events(users, catalogue, histories, scale, kinds, **facts)
    return events if "events.meanings" in entries else events.settled()


def _as_bytes(frame: pl.DataFrame) -> np.ndarray:
    buffer = io.BytesIO()
    frame.rechunk().write_parquet(buffer)
    return np.frombuffer(buffer.getvalue(), np.uint8)
