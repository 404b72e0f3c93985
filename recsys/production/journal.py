"""What has happened since training: events, changes to items, and erasures.

Every event here has an `id`, which a model keeps when it takes the event in. So the journal needs
no record of what any model has seen, and a model that lacks an event can always be given it.
"""

import hashlib
import io
import json
import math
import secrets
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.erasures import Erasures, mark
from recsys.dataset.events import Events
from recsys.dataset.history import History, is_blank
from recsys.dataset.ids import IdMap, label
from recsys.errors import RecsysError
from recsys.production import journal_file
from recsys.production.entries import LONGEST_ID, MOST_KINDS, Entry, entries_of, spelling, users_of
from recsys.production.journal_file import DELETE_ERASED, FIELDS, JournalFile
from recsys.storage.atomic import is_private
from recsys.storage.sqlite import BLOCK_ROWS

_TYPES = int, int, str, str, float, float, float, str, int
_SCHEMA = dict(zip(["number", *FIELDS.split(", ")], _TYPES, strict=True))
_INSERT = f"INSERT INTO events ({FIELDS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"


class State(NamedTuple):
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

    def state(self) -> State:
        [row] = self.file.query(
            "SELECT erasures, ifnull((SELECT max(number) FROM items), 0), "
            "ifnull((SELECT max(number) FROM events), 0) FROM about"
        )
        return State(self.file.openings, *row)

    def loss(self) -> str | None:
        """What is known to have been lost, in a sentence, until `forget_loss`."""
        return self.file.query("SELECT loss FROM about")[0][0]

    def forget_loss(self) -> None:
        with self.file.writing() as database:
            database.execute("UPDATE about SET loss = NULL")

    # Events

    def add(self, events: Iterable[Mapping[str, Any]], *, like: Events) -> int:
        """Put all of these `events` on disk, or none, and say how many were new.

        Each has `user` and `item`, and perhaps `rating`, `time`, `weight`, `event`, `basket` and
        `id`. One with an `id` or a `time` can be added again, and still counts once.
        """
        return len(self.record(events, like=like))

    def record(self, events: Iterable[Mapping[str, Any]], *, like: Events) -> list[Entry]:
        """As `add`, but it returns those of the `events` that are new."""
        entries, new = entries_of(events, like), []
        with self.file.writing() as database:
            _add_kinds(database, {entry.event for entry in entries} - {None})
            cutoffs = {user: _cutoff(database, user, like) for user in {e.user for e in entries}}
            for entry, fingerprints in zip(entries, _fingerprints(entries), strict=True):
                when = self._time(entry, after=cutoffs[entry.user])
                if when > cutoffs[entry.user] and _is_new(database, fingerprints):
                    # The same event has the same id in any journal, so two journals can be merged.
                    unique = fingerprints[0] if fingerprints else secrets.token_bytes(16)
                    basket = None if entry.basket is None else label(entry.basket)
                    fields = *entry[:3], when, entry.weight, entry.event, basket
                    database.execute(_INSERT, (int.from_bytes(unique) % 10**18, *fields))
                    new.append(entry)
        return new

    @staticmethod
    def spelling(user: object, *, like: Events) -> str:
        """The id of a `user` as the journal and the measurements have it."""
        return spelling(user, like.user_ids)

    def latest(self, user: object, *, like: Events) -> int:
        """The `number` of the last event of a `user`; 0 while they have none here."""
        query = "SELECT ifnull(max(number), 0) FROM events WHERE user = ?"
        return self.file.query(query, spelling(user, like.user_ids))[0][0]

    def of_user(self, user: object, *, like: Events, after: int = 0) -> list[dict[str, Any]]:
        """The events of one `user` with a `number` above `after`, for `Taste.add_events`."""
        query = "SELECT * FROM events WHERE user = ? AND number > ? ORDER BY time, item, number"
        found = self.file.query(query, spelling(user, like.user_ids), after)
        rows, (low, high) = [dict(zip(_SCHEMA, row, strict=True)) for row in found], _scale(like)
        for row in rows:
            if row["rating"] is not None and not low <= row["rating"] <= high:
                row["rating"] = None
        return rows

    def events(self, *, like: Events) -> Events | None:
        """The events for `Recommender.update`: all but the trimmed ones that the model holds.

        None if there are none.
        """
        if not self.file.exists():
            return None
        self.restore(like=like)
        if (rows := self._frame()).is_empty():
            return None
        users, items, kinds = (IdMap.of(rows[name]) for name in ("user", "item", "event"))
        # A model that was trained later may have another scale. The event then counts unrated.
        ratings = rows["rating"].set(~rows["rating"].is_between(*_scale(like)), None)
        history = History.of(
            items.rows(rows["item"]),
            *(ratings, rows["time"], rows["weight"], kinds.rows(rows["event"].fill_null(""))),
            baskets=rows["basket"].fill_null(-1) if rows["basket"].count() else None,
            ids=rows["id"],
        )
        off = ratings.null_count() - rows["rating"].null_count()
        notice = f"{off:,} of the journal's ratings are off the model's scale, and are left out."
        return Events.of(
            users,
            Catalogue.of(items.ids.to_frame("item")),
            users.rows(rows["user"]),
            history,
            scale=like.scale,
            kinds=kinds,
            notices=(notice,) if off else (),
            private=is_private(self.path),
        )

    def held_until(self, *, like: Events) -> int:
        """The `number` up to which the model holds every event."""
        rows = self._frame("number", "id")
        lacking = rows["number"].filter(~_held(rows["id"], like))
        return lacking[0] - 1 if len(lacking) else rows["number"][-1] if len(rows) else 0

    def count(self, after: int = 0) -> int:
        """How many events have a `number` above `after`."""
        return self.file.query("SELECT count(*) FROM events WHERE number > ?", after)[0][0]

    def trim(self, *, like: Events) -> int:
        """Pack away the events that the model holds, and say how many.

        Nothing reads them again, unless a later model lacks them.
        """
        if not self.file.exists():
            return 0
        rows = self._frame()
        held = rows.filter(_held(rows["id"], like))
        for block in held.iter_slices(BLOCK_ROWS):
            with self.file.writing() as database:
                database.executemany("DELETE FROM events WHERE number = ?", block[:, :1].rows())
                _pack(database, block.drop("number"))
        return len(held)

    def restore(self, *, like: Events) -> int:
        """Unpack the trimmed events if the model lacks them, and say how many."""
        blocks = pl.Series(
            [b for (b,) in self.file.query("SELECT last_id FROM packed")], dtype=pl.Int64
        )
        restored, present = 0, None
        for last_id in blocks.filter(~_held(blocks, like)):
            present = self._frame("id")["id"] if present is None else present
            with self.file.writing() as database:
                query = "DELETE FROM packed WHERE last_id = ? RETURNING parquet"
                for (parquet,) in database.execute(query, [last_id]).fetchall():
                    # After a link was swapped and swapped back, an event may be here twice.
                    rows = _unerased(pl.read_parquet(parquet), _erasures(database))
                    rows = rows.remove(pl.col("id").is_in(present.implode()))
                    restored += database.executemany(_INSERT, rows.iter_rows()).rowcount
                    present = pl.concat([present, rows["id"]])
        return restored

    # Items

    def change_items(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """Put `rows` from `check_items` on disk, all or none. A cell keeps its last value."""
        now, rows = time.time(), [*rows]
        for place, row in enumerate(rows, 1):
            if len(row["item"]) > LONGEST_ID:
                raise RecsysError(f"Row {place}: the item's id has over {LONGEST_ID} characters.")
        cells = [(row["item"], name, json.dumps(row[name]), now) for row in rows for name in row]
        with self.file.writing() as database:
            database.executemany("REPLACE INTO items VALUES (NULL, ?, ?, ?, ?)", cells)

    def item_rows(self, *, after: int = 0, since: float = 0) -> list[dict[str, Any]]:
        """The changed cells as rows: those with a `number` above `after`, and `since` a time."""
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
        ids = users_of(users, like)
        with self.file.writing() as database:
            query = "DELETE FROM events WHERE user = ? RETURNING time"
            times = {mark(user): [t for (t,) in database.execute(query, [user])] for user in ids}
            cutoffs = Erasures.of(ids, like).cutoffs
            _note_erasures(database, Erasures({m: max([cutoffs[m], *times[m]]) for m in times}))
        return {user: bool(times[mark(user)]) or like.user_ids.row(user) >= 0 for user in ids}

    def erasures(self, *, adding: Erasures | None = None) -> Erasures:
        """Who has been erased. `adding` notes those of a model, which may know of more."""
        with self.file.using("read") as database:
            known = _erasures(database)
        if adding and (more := adding - known):
            with self.file.writing() as database:
                _note_erasures(database, more)
            return known | more
        return known

    def needs_scrub(self) -> bool:
        return bool(self.file.query("SELECT erasures > scrubbed FROM about")[0][0])

    def scrub(self) -> None:
        """Rewrite the file, so that it has no byte of anyone who has been erased."""
        done, gone = self.state().erasures, self.erasures()
        for (last_id,) in self.file.query("SELECT last_id FROM packed"):
            with self.file.writing() as database:
                query = "SELECT parquet FROM packed WHERE last_id = ?"
                for (parquet,) in database.execute(query, [last_id]).fetchall():
                    if len(kept := _unerased(rows := pl.read_parquet(parquet), gone)) < len(rows):
                        database.execute("DELETE FROM packed WHERE last_id = ?", [last_id])
                        _pack(database, kept)
        with self.file.writing() as database:
            database.execute(DELETE_ERASED)
        self.file.rewrite()
        with self.file.writing() as database:
            database.execute("UPDATE about SET scrubbed = ?", [done])

    def _frame(self, *names: str) -> pl.DataFrame:
        schema = {name: _SCHEMA[name] for name in names or _SCHEMA}
        query = f"SELECT {', '.join(schema)} FROM events ORDER BY number"
        return pl.concat(self.file.blocks(query, schema))

    def _time(self, entry: Entry, after: float) -> float:
        """Its own, or a microsecond that no other has, so that events keep their order."""
        if entry.time is not None:
            return entry.time
        self._stamp = max(self._stamp + 1, time.time_ns() // 1000)
        return max(self._stamp / 1e6, after + 1e-6)


def _scale(like: Events) -> tuple[float, float]:
    return like.scale or (math.inf, -math.inf)


def _held(ids: pl.Series, like: Events) -> pl.Series:
    """Whether the model holds each of these events."""
    own = like.rows.ids[:0] if is_blank(like.rows.ids) or ids.is_empty() else like.rows.ids
    return ids.is_in(pl.Series(own[own >= 0], dtype=pl.Int64).implode())


def _add_kinds(database: sqlite3.Connection, kinds: set[str | None]) -> None:
    added = database.executemany("INSERT OR IGNORE INTO kinds VALUES (?)", zip(kinds)).rowcount
    if added > 0 and database.execute("SELECT count(*) FROM kinds").fetchone()[0] > MOST_KINDS:
        raise RecsysError(
            f"There would be over {MOST_KINDS} kinds of event. A kind is a word such as 'view' or "
            "'purchase'."
        )


def _fingerprints(entries: list[Entry]) -> Iterator[list[bytes]]:
    """What tells an event that is sent again. Equal ones that come together are each an event.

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
    """It also notes the event as seen."""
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


def _erasures(database: sqlite3.Connection) -> Erasures:
    return Erasures(dict(database.execute("SELECT * FROM erased")))


def _note_erasures(database: sqlite3.Connection, gone: Erasures) -> None:
    database.executemany(
        "INSERT INTO erased VALUES (?, ?) "
        "ON CONFLICT (mark) DO UPDATE SET cutoff = max(cutoff, excluded.cutoff)",
        gone.cutoffs.items(),
    )
    database.execute("UPDATE about SET erasures = erasures + 1")


def _unerased(rows: pl.DataFrame, gone: Erasures) -> pl.DataFrame:
    return rows.filter(rows["time"].to_numpy() > np.array([*map(gone.cutoff, rows["user"])]))


def _pack(database: sqlite3.Connection, rows: pl.DataFrame) -> None:
    """An update takes in all events or none, so a model that holds the last one holds them all."""
    if len(rows := _unerased(rows, _erasures(database))):  # someone may just have been erased
        rows.write_parquet(parquet := io.BytesIO())
        database.execute("REPLACE INTO packed VALUES (?, ?)", (rows["id"][-1], parquet.getvalue()))
