"""What the service showed and what people then did, in a SQLite file beside the model.

A note waits in memory until `flush`, so that no request waits for the disk. A crash may lose the
last few notes, which are only measurements: the events themselves are in the journal.
"""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import polars as pl

from recsys.compute.threads import spans
from recsys.dataset.erasures import Erasures, mark
from recsys.errors import RecsysError
from recsys.production.entries import PostedEvent
from recsys.production.journal_file import beside
from recsys.storage.sqlite import Database, Schema

_TABLES = """
    CREATE TABLE lists (
        time REAL NOT NULL, user INTEGER, id TEXT NOT NULL, kind TEXT NOT NULL, arm TEXT NOT NULL,
        against TEXT, share REAL, skipped INTEGER NOT NULL, length INTEGER NOT NULL,
        items TEXT NOT NULL);
    CREATE INDEX lists_by_user ON lists (user);
    CREATE TABLE events (
        time REAL NOT NULL, user INTEGER NOT NULL, item TEXT NOT NULL, event TEXT, list TEXT);
    CREATE INDEX events_by_user ON events (user)"""
SCHEMA = Schema(0, _TABLES, served=True, durable=False)
_LISTS = {"time": float, "user": int, "id": str, "kind": str, "arm": str, "against": str}
_LISTS |= {"share": float, "skipped": int, "length": int}
_EVENTS = {"time": float, "user": int, "item": str, "event": str, "list": str}
_BETWEEN = "\x1f"
"""What stands between the ids of a list's items."""
_MOST_WAITING = 50_000
_AT_ONCE = 64
"""Rows in one statement. Each statement takes the interpreter from the requests once."""
_DAY = 86_400


class Showing(NamedTuple):
    """To whom a list is shown, and as what."""

    user: str | None
    kind: str
    arm: str
    against: str | None = None
    """The other arm of the test that the list is part of, if it is part of one."""
    share: float | None = None
    """The share of the users that are meant for that other arm."""
    skipped: int = 0
    """Its `offset`."""


class Measurements:
    """The measurements of the `model` at a path. They hold only a hash of each user's id."""

    Showing = Showing
    MAIN_ARM = "model"
    """The arm of the lists that come from this model itself."""

    def __init__(self, model: str | Path = "model.recsys") -> None:
        self.path = beside(Path(model).absolute(), "measurements")
        self._lists: deque[tuple] = deque(maxlen=_MOST_WAITING)
        self._events: deque[tuple] = deque(maxlen=_MOST_WAITING)
        self._file = Database(self.path, SCHEMA, self._failed)

    def note_list(self, name: str, showing: tuple, items: list[str]) -> None:
        """Note that a list of `items`, whose id is `name`, was shown as a `showing` describes."""
        user, *facts = showing
        row = time.time(), user and mark(user), name, *facts, len(items), _BETWEEN.join(items)
        self._lists.append(row)

    def note_events(self, events: Iterable[PostedEvent]) -> None:
        """Note some `events` that the journal has recorded."""
        now = time.time()
        self._events.extend((now, mark(e.user), e.item, e.event, e.list_id) for e in events)

    def flush(self) -> None:
        """Write the notes that wait. It makes the file if there is none."""
        if not self.path.exists():
            self.close()
        with self._file.writing() as database:
            for table, waiting in (("lists", self._lists), ("events", self._events)):
                rows = [waiting.popleft() for _ in range(len(waiting))]
                for some in (rows[span] for span in spans(len(rows), _AT_ONCE)):
                    blanks = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
                    database.execute(f"INSERT INTO {table} VALUES {blanks}", [*chain(*some)])

    def recent_items(self, user: str, kind: str, lists: int) -> list[str]:
        """The items of the last so many `lists` of one `kind` for a `user`, with repeats."""
        who = mark(user)
        query = "SELECT items FROM lists WHERE user = ? AND kind = ? ORDER BY rowid DESC LIMIT ?"
        found = [
            row[-1] for row in reversed(self._lists.copy()) if row[1] == who and row[3] == kind
        ]
        found += [items for (items,) in self._file.query(query, who, kind, lists)]
        return _BETWEEN.join(found[:lists]).split(_BETWEEN)

    def expire(self, days: float) -> None:
        """Delete what is older than so many `days`."""
        with self._file.writing() as database:
            for table in ("lists", "events"):
                database.execute(f"DELETE FROM {table} WHERE time < ?", [time.time() - days * _DAY])

    def erase(self, gone: Erasures, *, scrub: bool = False) -> None:
        """Delete what was noted of the people who are `gone`. `scrub` also rewrites the file."""
        if not self.path.exists():
            return
        self.flush()
        # A cutoff is the start of the second in which the person was erased.
        ends = [(who, cutoff + 1.001) for who, cutoff in gone.cutoffs.items()]
        with self._file.writing() as database:
            for table in ("lists", "events"):
                database.executemany(f"DELETE FROM {table} WHERE user = ? AND time <= ?", ends)
        if scrub:
            self._file.rewrite()

    def read(self, days: float | None = None) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The lists, and the events with each one's `position` in the list that it names.

        With `days`, only the last so many are read.
        """
        since = 0 if days is None else time.time() - days * _DAY

        def blocks(table: str, schema: dict[str, type]) -> Iterator[pl.DataFrame]:
            query = f"SELECT {', '.join(schema)} FROM {table} WHERE time >= ? ORDER BY rowid"
            return self._file.blocks(query, schema, since)

        events = pl.concat(blocks("events", _EVENTS))
        named, lists, places = events["list"].drop_nulls().unique(), [], []
        for block in blocks("lists", _LISTS | {"items": str}):
            lists.append(block.drop("items"))
            places.append(_positions(block.filter(pl.col("id").is_in(named.implode()))))
        return pl.concat(lists), events.join(pl.concat(places), ["list", "item"], "left")

    def close(self) -> None:
        self._file.close()

    def _failed(self, error: Exception) -> RecsysError:
        return RecsysError(
            f"Cannot use the measurements {self.path}: {error}. Check the free space, or "
            "delete the file to measure afresh."
        )


def _positions(lists: pl.DataFrame) -> pl.DataFrame:
    items = pl.col("items").str.split(_BETWEEN)
    positions = pl.int_ranges(pl.col("skipped") + 1, pl.col("skipped") + 1 + items.list.len())
    return lists.select(list="id", item=items, position=positions).explode("item", "position")
