"""What has happened since training: events, changes to items, and erasures.

Every event here has an `id`, which a model keeps when it takes the event in. So the journal needs
no record of what any model has seen, and a model that lacks an event can always be given it.
"""

import hashlib
import io
import json
import secrets
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.erasures import Erasures, mark
from recsys.dataset.events import Events, routes_of
from recsys.dataset.history import History
from recsys.dataset.ids import IdMap, label
from recsys.dataset.meanings import posted_meanings
from recsys.errors import RecsysError
from recsys.production import journal_file
from recsys.production.entries import (
    LONGEST_ID,
    PostedEvent,
    entries_of,
    on_scale,
    spelling,
    users_of,
)
from recsys.production.journal_file import DELETE_ERASED, FIELDS, JournalFile
from recsys.storage.atomic import is_private
from recsys.storage.sqlite import BLOCK_ROWS

_TYPES = int, int, str, str, float, float, float, str, int, float, float
_SCHEMA = dict(zip(["number", *FIELDS.split(", ")], _TYPES, strict=True))
_INSERT = f"INSERT INTO events ({FIELDS}) VALUES (?{', ?' * FIELDS.count(',')})"


class JournalState(NamedTuple):
    """Four numbers, each of which rises when a part of the journal changes."""

    file: int
    erasures: int
    items: int
    events: int


class Journal:
    """The journal of the `model` at a path. Any number of threads and processes may use it.

    `like` is always the `events` of the model that the journal is used with.
    """

    Unusable = journal_file.Unusable
    Damaged = journal_file.Damaged

    def __init__(self, model: str | Path = "model.recsys") -> None:
        self.file = JournalFile(Path(model))
        self._stamp = 0
        self._checkpointed: JournalState | None = None

    def __repr__(self) -> str:
        return f"Journal({self.path.name})"

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, *error: object) -> None:
        self.file.finish()

    @property
    def path(self) -> Path:
        return self.file.path

    def create(self) -> None:
        """Make the file unless it is there, and refuse one that cannot be used."""
        self.file.mend()

    def state(self) -> JournalState:
        [row] = self.file.query(
            "SELECT erasures, ifnull((SELECT max(number) FROM items), 0), "
            "ifnull((SELECT max(number) FROM events), 0) FROM about"
        )
        return JournalState(self.file.openings, *row)

    def loss(self) -> str | None:
        """Say in a sentence what is known to have been lost, until `forget_loss`."""
        return self.file.query("SELECT loss FROM about")[0][0]

    def forget_loss(self) -> None:
        with self.file.writing() as database:
            database.execute("UPDATE about SET loss = NULL")

    def problem(self) -> str | None:
        """Read the file afresh, and say what is wrong with it, if anything."""
        try:
            self.file.check()
            shortage = self.file.shortage()
            return self.file.failure.cause if self.file.failure else self.loss() or shortage
        except Journal.Unusable as error:
            return error.cause

    def tend(self) -> str | None:
        """Do the upkeep that a service repeats, and return the `problem` that remains."""
        if self.file.failure:
            with suppress(Journal.Unusable):
                self.file.mend()
        problem = self.problem()
        with suppress(Journal.Unusable):
            # The main file then has every event, even if its log is lost.
            if (state := self.state()) != self._checkpointed and self.file.checkpoint():
                self._checkpointed = state
        return problem

    # Events

    def add(self, events: Iterable[Mapping[str, Any]], *, like: Events) -> int:
        """Put all of these `events` on disk, or none, and say how many were new.

        Each has `user` and `item`, and perhaps `rating`, `time`, `weight`, `event`, `basket`,
        `value` and `id`. One with an `id` or a `time` can be added again, and still counts once.
        """
        return len(self.record(events, like=like))

    def record(self, events: Iterable[Mapping[str, Any]], *, like: Events) -> list[PostedEvent]:
        """Do as `add` does, and return those of the `events` that are new."""
        entries, new = entries_of(events, like), []
        with self.file.writing() as database:
            arrived = self._now()
            cutoffs = {user: _cutoff(database, user, like) for user in {e.user for e in entries}}
            for entry, fingerprints in zip(entries, _fingerprints(entries), strict=True):
                cutoff = cutoffs[entry.user]
                when = max(self._now(), cutoff + 1e-6) if entry.time is None else entry.time
                if when > cutoff and _is_new(database, fingerprints):
                    # The same event has the same id in any journal, so two journals can be merged.
                    unique = fingerprints[0] if fingerprints else secrets.token_bytes(16)
                    basket = None if entry.basket is None else label(entry.basket)
                    fields = *entry[:3], when, entry.weight, entry.event, basket, arrived
                    values = int.from_bytes(unique) % 10**18, *fields, entry.value
                    database.execute(_INSERT, values)
                    new.append(entry)
        return new

    def arrivals(self, after: int, until: int) -> list[tuple[str, int]]:
        """Return the user and the `number` of each event in a range of numbers."""
        query = "SELECT user, number FROM events WHERE number > ? AND number <= ? ORDER BY number"
        return self.file.query(query, after, until) if until > after else []

    def of_user(self, user: object, *, like: Events, after: int = 0) -> list[dict[str, Any]]:
        """Return the events of one `user` that the model lacks, for `Taste.add_events`.

        Only those with a `number` above `after` are read.
        """
        query = "SELECT * FROM events WHERE user = ? AND number > ? ORDER BY time, item, number"
        user = spelling(user, like.user_ids)
        rows = [dict(zip(_SCHEMA, row, strict=True)) for row in self.file.query(query, user, after)]
        held = like.holds(np.array([row["id"] for row in rows], np.int64))
        ratings = on_scale(np.array([row["rating"] for row in rows], np.float64), like)
        return [
            row | {"rating": None} if np.isnan(rating) else row
            for row, rating, is_held in zip(rows, ratings, held, strict=True)
            if not is_held and not like.erased.covers(user, row["time"])
        ]

    def events(self, *, like: Events, after: int = 0) -> Events | None:
        """Return the events that the model lacks, for `Recommender.update`; None if it has all.

        Only those with a `number` above `after` are read.
        """
        if not self.file.exists():
            return None
        self.restore(like=like)
        rows = self._frame(after=after)
        if (rows := rows.filter(~like.holds(rows["id"].to_numpy()))).is_empty():
            return None
        return replace(_as_events(rows, like), private=is_private(self.path))

    def held_until(self, *, like: Events) -> int:
        """Return the `number` up to which the model holds every event."""
        rows = self._frame("number", "id")
        lacking = rows["number"].filter(~like.holds(rows["id"].to_numpy()))
        return lacking[0] - 1 if len(lacking) else rows["number"][-1] if len(rows) else 0

    def count(self, after: int = 0) -> int:
        """Count the events that have a `number` above `after`."""
        return self.file.query("SELECT count(*) FROM events WHERE number > ?", after)[0][0]

    def trim(self, *, like: Events) -> int:
        """Pack away the events that the model holds, and say how many.

        Nothing reads them again, unless a later model lacks them.
        """
        if not self.file.exists():
            return 0
        rows = self._frame()
        held = rows.filter(like.holds(rows["id"].to_numpy()))
        for block in held.iter_slices(BLOCK_ROWS):
            with self.file.writing() as database:
                database.executemany("DELETE FROM events WHERE number = ?", block[:, :1].rows())
                _pack(database, block.drop("number"))
        return len(held)

    def restore(self, *, like: Events) -> int:
        """Unpack the trimmed events if the model lacks them, and say how many."""
        blocks = np.array([b for (b,) in self.file.query("SELECT last_id FROM packed")], np.int64)
        restored, present = 0, None
        for last_id in blocks[~like.holds(blocks)].tolist():
            present = self._frame("id")["id"] if present is None else present
            with self.file.writing() as database:
                query = "DELETE FROM packed WHERE last_id = ? RETURNING parquet"
                for (parquet,) in database.execute(query, [last_id]).fetchall():
                    # After a link was swapped and swapped back, an event may be here twice.
                    rows = _unerased(database, _unpacked(parquet))
                    rows = rows.remove(pl.col("id").is_in(present.implode()))
                    restored += database.executemany(_INSERT, rows.iter_rows()).rowcount
                    present = pl.concat([present, rows["id"]])
        return restored

    # Items

    def change_items(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        """Put `rows` from `check_items` on disk, all or none. A cell keeps its last value.

        Return the items that the journal had no row for until now.
        """
        now, rows = time.time(), [*rows]
        for place, row in enumerate(rows, 1):
            if len(row["item"]) > LONGEST_ID:
                raise RecsysError(f"Row {place}: the item's id has over {LONGEST_ID} characters.")
        cells = [(row["item"], name, json.dumps(row[name]), now) for row in rows for name in row]
        with self.file.writing() as database:
            query, items = "SELECT 1 FROM items WHERE item = ?", {row["item"] for row in rows}
            first = [item for item in items if not database.execute(query, [item]).fetchall()]
            database.executemany("REPLACE INTO items VALUES (NULL, ?, ?, ?, ?)", cells)
        return first

    def item_rows(self, *, after: int = 0, since: float = 0) -> list[dict[str, Any]]:
        """Return as rows the cells changed with a `number` above `after`, `since` a time."""
        rows: dict[str, dict[str, Any]] = {}
        query = "SELECT item, name, json FROM items WHERE number > ? AND time >= ? ORDER BY number"
        for item, name, value in self.file.query(query, after, since):
            rows.setdefault(item, {"item": item})[name] = json.loads(value)
        return [*rows.values()]

    def drop_items(self, items: Iterable[str], *, before: float) -> None:
        """Forget the changes to these `items` that were made `before` a time."""
        changed = {item for (item,) in self.file.query("SELECT DISTINCT item FROM items")}
        if changed and (outdated := [(item, before) for item in changed.intersection(items)]):
            with self.file.writing() as database:
                database.executemany("DELETE FROM items WHERE item = ? AND time < ?", outdated)

    # Erasures

    def erase(self, users: object, *, like: Events) -> dict[str, bool]:
        """Delete the events of some `users`, and note that their earlier ones never count.

        It returns, for each id, whether the journal or the model knew it. The events' bytes stay
        in the file until `scrub`.
        """
        known, gone = {}, Erasures()
        ids = users_of(users, like)
        with self.file.writing() as database:
            for user in ids:
                query = "DELETE FROM events WHERE user = ? RETURNING time"
                times = [when for (when,) in database.execute(query, [user])]
                if (row := like.user_ids.row(user)) >= 0:
                    times += like.histories[row].times.tolist()
                known[user] = bool(times)
                gone.cutoffs.update(Erasures.of_one(user, times).cutoffs)
            _note_erasures(database, gone, arrived=self._now())
        return known

    def erasures(self, *, adding: Erasures | None = None) -> Erasures:
        """Return who has been erased. `adding` notes those of a model, which may know of more."""
        known = Erasures(dict(self.file.query("SELECT mark, cutoff FROM erased")))
        if adding and (more := adding - known):
            with self.file.writing() as database:
                _note_erasures(database, more, arrived=0)
            return known | more
        return known

    def needs_scrub(self) -> bool:
        return bool(self.file.query("SELECT erasures > scrubbed FROM about")[0][0])

    def scrub(self) -> None:
        """Rewrite the file, so that it has no byte of anyone who has been erased."""
        done = self.state().erasures
        for (last_id,) in self.file.query("SELECT last_id FROM packed"):
            with self.file.writing() as database:
                query = "SELECT parquet FROM packed WHERE last_id = ?"
                for (parquet,) in database.execute(query, [last_id]).fetchall():
                    if len(kept := _unerased(database, rows := _unpacked(parquet))) < len(rows):
                        database.execute("DELETE FROM packed WHERE last_id = ?", [last_id])
                        _pack(database, kept)
        with self.file.writing() as database:
            database.execute(DELETE_ERASED)
        self.file.rewrite()
        with self.file.writing() as database:
            database.execute("UPDATE about SET scrubbed = ?", [done])

    def _frame(self, *names: str, after: int = 0) -> pl.DataFrame:
        schema = {name: _SCHEMA[name] for name in names or _SCHEMA}
        query = f"SELECT {', '.join(schema)} FROM events WHERE number > ? ORDER BY number"
        return pl.concat(self.file.blocks(query, schema, after))

    def _now(self) -> float:
        """Return a microsecond that nothing earlier has, so that events keep their order."""
        self._stamp = max(self._stamp + 1, time.time_ns() // 1000)
        return self._stamp / 1e6


def _as_events(rows: pl.DataFrame, like: Events) -> Events:
    rows = rows.sort("user", "time", "item", "number")  # the order that `Events` keeps
    users, items, names = (IdMap.of(rows[name]) for name in ("user", "item", "event"))
    kinds, named = like.kinds_with(names), names.rows(rows["event"].fill_null(""))
    ratings = on_scale(rows["rating"].to_numpy(), like)
    times, weights, arrivals = (rows[name].to_numpy() for name in ("time", "weight", "arrived"))
    history = History.of(
        items.rows(rows["item"]),
        *(ratings, times, weights, np.append(kinds.rows(names.ids), -1)[named]),
        meanings=posted_meanings([*names.ids, None], named, ratings, weights, like.conventions),
        baskets=rows["basket"].fill_null(-1),
        routes=routes_of(times, arrivals),
    )
    off = np.isnan(ratings).sum() - rows["rating"].null_count()
    notice = f"{off:,} of the journal's ratings are off the model's scale, and are left out."
    return Events.of(
        users,
        Catalogue.of(items.ids.to_frame("item")),
        users.rows(rows["user"]),
        history,
        scale=like.scale,
        kinds=kinds,
        conventions={"assumed": []} | like.conventions,
        notices=(notice,) if off else (),
        posted=rows["id"].to_numpy(),
        arrivals=arrivals,
    )


def _fingerprints(entries: list[PostedEvent]) -> Iterator[list[bytes]]:
    """Yield the hashes by which a retry is known. Equal events of one request are each an event.

    An event with an id is known by the first, which leaves its time out. The second has the time
    too, as the fingerprints from a journal of version 1 do.
    """
    copies: Counter[tuple] = Counter()
    for entry in entries:
        copies[fields := entry[:8]] += 1
        rest = [copies[fields], *filter(None, [entry.basket])]
        times = [None] * (entry.id is not None) + [entry.time] * (entry.time is not None)
        texts = (ascii([*entry._replace(time=when)[:7], *rest]) for when in times)
        yield [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]


def _is_new(database: sqlite3.Connection, fingerprints: list[bytes]) -> bool:
    """Say whether an event has not been seen, and note that it now has."""
    if not fingerprints:
        return True
    first, *others = fingerprints
    return bool(database.execute("INSERT OR IGNORE INTO seen VALUES (?)", [first]).rowcount) and (
        not others
        or not database.execute("SELECT 1 FROM seen WHERE fingerprint = ?", others).fetchall()
    )


def _cutoff(database: sqlite3.Connection, user: str, like: Events) -> float:
    found = database.execute("SELECT cutoff FROM erased WHERE mark = ?", [mark(user)]).fetchall()
    return max([like.erased.cutoff(user), *(cutoff for (cutoff,) in found)])


def _note_erasures(database: sqlite3.Connection, gone: Erasures, arrived: float) -> None:
    """Whatever these people posted before the erasure `arrived` is erased, whatever its date."""
    database.executemany(
        "INSERT INTO erased VALUES (?, ?, ?) ON CONFLICT (mark) DO UPDATE "
        "SET cutoff = max(cutoff, excluded.cutoff), arrived = max(arrived, excluded.arrived)",
        [(*pair, arrived) for pair in gone.cutoffs.items()],
    )
    database.execute("UPDATE about SET erasures = erasures + 1")


def _unerased(database: sqlite3.Connection, rows: pl.DataFrame) -> pl.DataFrame:
    erased = {who: ends for who, *ends in database.execute("SELECT * FROM erased")}
    ends = np.array([erased.get(mark(user), [-np.inf] * 2) for user in rows["user"]])
    return rows.filter(np.asarray((rows.select("time", "arrived").to_numpy() > ends).all(axis=1)))


def _pack(database: sqlite3.Connection, rows: pl.DataFrame) -> None:
    """An update takes in all events or none, so a model that holds the last one holds them all."""
    if len(rows) and len(rows := _unerased(database, rows)):  # someone may just have been erased
        rows.write_parquet(parquet := io.BytesIO())
        database.execute("REPLACE INTO packed VALUES (?, ?)", (rows["id"][-1], parquet.getvalue()))


def _unpacked(parquet: bytes) -> pl.DataFrame:
    """Read a packed block, and add the columns that one of version 2 lacks."""
    rows = pl.read_parquet(parquet)
    if "arrived" in rows.columns:
        return rows
    return rows.with_columns(arrived=pl.col("time").round(), value=pl.lit(None, pl.Float64))
