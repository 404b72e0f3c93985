"""Events that arrived after training, kept in a SQLite file beside the model.

A history never takes in the same event twice, so the journal needs no record of what a model has
seen: the service adds all of a person's rows to their history, and an update adds all the rows to
the model. Both read them by the one query here, so that they are equal bit for bit.
"""

import hashlib
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.events import Events
from recsys.dataset.history import History
from recsys.dataset.ids import IdMap
from recsys.errors import RecsysError
from recsys.storage.atomic import is_private
from recsys.storage.entries import MOST_KINDS, Entry, entries_of, spelling

APPLICATION_ID = 0x5253594A  # "RSYJ"
VERSION = 1
_TABLES = (
    """CREATE TABLE events (
        number INTEGER PRIMARY KEY AUTOINCREMENT, fingerprint BLOB UNIQUE, user TEXT NOT NULL,
        item TEXT NOT NULL, rating REAL, time REAL NOT NULL, weight REAL NOT NULL, event TEXT)""",
    "CREATE INDEX by_user ON events (user)",
    "CREATE TABLE kinds (name TEXT PRIMARY KEY)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)
_SCHEMA = {"number": int, "user": str, "item": str, "rating": float, "time": float}
_SCHEMA |= {"weight": float, "event": str}
# A model that was trained later may have another scale. The event then counts without its rating.
_SELECT = (
    "SELECT number, user, item, iif(rating BETWEEN ? AND ?, rating, NULL), time, weight, event "
    "FROM events"
)
_BLOCK = 10_000
"""Rows read or deleted at once, so that neither memory nor a writer's wait grows with the file."""


class Journal:
    """The journal of the model at a path. Any number of threads and processes may use it.

    `like` is always the `events` of the model that the journal is used with.
    """

    class Unusable(RecsysError):
        """The file is at fault, and not the events."""

    def __init__(self, model: str | Path = "model.recsys") -> None:
        self.path = Path(f"{model}.journal").absolute()
        # Reading has its own connection, so that it never waits for a write to reach the disk.
        self._locks = {"read": Lock(), "write": Lock()}
        self._connections: dict[str, tuple[sqlite3.Connection, int]] = {}
        self._stamp = 0

    def __repr__(self) -> str:
        return f"Journal({self.path.name})"

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, *error: object) -> None:
        while self._connections:
            self._connections.popitem()[1][0].close()

    def create(self) -> None:
        """Make the file unless it is there, and refuse one that cannot be used."""
        with self._using("write"), self._using("read"):
            pass

    def add(self, events: Iterable[Mapping[str, Any]], *, like: Events) -> int:
        """Put all of these on disk, or none, and say how many were new.

        Each has `user` and `item`, and perhaps `rating`, `time`, `weight`, `event` and `id`. One
        with an `id` or a `time` can be added again, as it was, and still counts once.
        """
        entries = entries_of(events, like)
        kinds = {(entry.event,) for entry in entries if entry.event is not None}
        with self._using("write") as database, database:
            if not self.path.exists() or self.path.stat().st_ino != self._connections["write"][1]:
                raise sqlite3.OperationalError("it was moved or deleted while in use")
            database.execute("BEGIN IMMEDIATE")
            if database.executemany("INSERT OR IGNORE INTO kinds VALUES (?)", kinds).rowcount > 0:
                (count,) = database.execute("SELECT count(*) FROM kinds").fetchone()
                if count > MOST_KINDS:
                    raise RecsysError(
                        f"There would be over {MOST_KINDS} kinds of event. A kind is a word such "
                        "as 'view' or 'purchase'."
                    )
            rows = [
                (mark, e.user, e.item, e.rating, self._time(e), e.weight, e.event)
                for mark, e in zip(_fingerprints(entries), entries, strict=True)
            ]
            insert = "INSERT OR IGNORE INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
            return database.executemany(insert, rows).rowcount

    def latest(self, user: object, *, like: Events) -> int:
        """A number that rises with each of a person's events; 0 while they have none here."""
        with self._using("read") as database:
            query = "SELECT ifnull(max(number), 0) FROM events WHERE user = ?"
            return database.execute(query, [spelling(user, like.user_ids)]).fetchall()[0][0]

    def of_user(self, user: object, *, like: Events) -> list[dict[str, Any]]:
        """One person's events, for `Taste.add_events`."""
        query = f"{_SELECT} WHERE user = ? ORDER BY time, item, number"
        with self._using("read") as database:
            rows = database.execute(query, [*_scale(like), spelling(user, like.user_ids)])
            return [dict(zip(_SCHEMA, row, strict=True)) for row in rows]

    def events(self, *, like: Events) -> Events | None:
        """All the events, for `Recommender.update`; None if there are none."""
        if not self.path.exists() or (rows := self._frame(like)).is_empty():
            return None
        users, items, kinds = (IdMap.of(rows[name]) for name in ("user", "item", "event"))
        catalogue = Catalogue.of(items.ids.to_frame("item"))
        rows = _coded(rows, users, items, kinds)
        history = History.of(*rows.select("item", "rating", "time", "weight", "event"))
        events = Events.of(users, catalogue, rows["user"].to_numpy(), history)
        off = len(self._off_scale(like))
        notice = f"{off:,} of the journal's ratings are off the model's scale, and are left out."
        notices, private = (notice,) if off else (), is_private(self.path)
        return replace(events, scale=like.scale, kinds=kinds, notices=notices, private=private)

    def trim(self, *, like: Events) -> int:
        """Delete the events that the model holds, and say how many."""
        if not self.path.exists():
            return 0
        ours = _coded(self._frame(like), like.user_ids, like.catalogue.ids, like.kinds)
        near = np.flatnonzero(pl.Series(like.rows.times).is_in(ours["time"].implode()))
        columns = like.histories.owners[near], *like.rows.take(near).columns
        keys = [*_SCHEMA][1:]
        theirs = pl.DataFrame(dict(zip(keys, columns, strict=True))).group_by(keys).len("held")
        # Equal events go all together or not at all: one that stayed would seem to be held.
        held = ours.join(theirs, keys).filter(pl.len().over(keys) <= pl.col("held"))
        held = held.remove(pl.col("number").is_in(self._off_scale(like))).select("number")
        for block in held.iter_slices(_BLOCK):
            with self._using("write") as database, database:
                database.execute("BEGIN IMMEDIATE")
                database.executemany("DELETE FROM events WHERE number = ?", block.rows())
        return len(held)

    def _frame(self, like: Events) -> pl.DataFrame:
        blocks = [pl.DataFrame(schema=_SCHEMA)]
        with self._using("read") as database:
            cursor = database.execute(f"{_SELECT} ORDER BY number", _scale(like))
            while rows := cursor.fetchmany(_BLOCK):
                blocks.append(pl.DataFrame(rows, _SCHEMA, orient="row"))
        return pl.concat(blocks)

    def _off_scale(self, like: Events) -> list[int]:
        query = "SELECT number FROM events WHERE NOT ifnull(rating BETWEEN ? AND ?, rating IS NULL)"
        with self._using("read") as database:
            return [number for (number,) in database.execute(query, _scale(like))]

    def _time(self, entry: Entry) -> float:
        """Its own, or a microsecond that no other has, so that events keep their order."""
        if entry.time is not None:
            return entry.time
        self._stamp = max(self._stamp + 1, time.time_ns() // 1000)
        return self._stamp / 1e6

    @contextmanager
    def _using(self, purpose: str) -> Iterator[sqlite3.Connection]:
        try:
            with self._locks[purpose]:
                if purpose not in self._connections:
                    self._connections[purpose] = _opened(self.path), self.path.stat().st_ino
                yield self._connections[purpose][0]
        except (OSError, sqlite3.Error) as error:
            raise self.Unusable(
                f"Cannot use the journal {self.path}: {error}. Check the file, its folder's "
                "permissions and the free space."
            ) from error


def _opened(path: Path) -> sqlite3.Connection:
    new = not path.exists()
    database = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
    try:
        if new:
            path.chmod(0o600)
        with database:
            database.execute("BEGIN IMMEDIATE")
            [marks] = database.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master) "
                "FROM pragma_application_id, pragma_user_version"
            )
            if not any(marks):
                for statement in _TABLES:
                    database.execute(statement)
            elif marks[:2] != (APPLICATION_ID, VERSION):
                raise sqlite3.DatabaseError("it belongs to another program, or a newer recsys")
        for setting in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON"):
            database.execute(f"PRAGMA {setting}")
    except BaseException:
        database.close()
        raise
    return database


def _scale(like: Events) -> tuple[float | None, float | None]:
    return like.scale or (None, None)


def _fingerprints(entries: list[Entry]) -> Iterator[bytes | None]:
    """What tells an event that is sent again. Equal ones that come together are each an event."""
    copies: Counter[Entry] = Counter()
    for entry in entries:
        copies[entry] += 1
        digest = hashlib.blake2b(ascii([*entry, copies[entry]]).encode(), digest_size=16).digest()
        yield None if entry.id is None and entry.time is None else digest


def _coded(rows: pl.DataFrame, users: IdMap, items: IdMap, kinds: IdMap) -> pl.DataFrame:
    """As a `History` has them. A kind that `kinds` lacks is null, since -1 stands for none."""
    named = pl.Series(kinds.rows(rows["event"].fill_null("")), dtype=pl.Int16)
    return rows.with_columns(
        user=users.rows(rows["user"]),
        item=items.rows(rows["item"]),
        rating=pl.col("rating").fill_null(np.nan),
        weight=pl.col("weight").cast(pl.Float32),
        event=pl.when(pl.col("event").is_null() | (named >= 0)).then(named),
    )
