"""What the service showed and what people then did, in a SQLite file beside the model.

A note waits in memory until `flush`, so that no request waits for the disk. A crash may lose the
last few notes, which are only measurements: the events themselves are in the journal.
"""

import hashlib
import json
import os
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import polars as pl
from cachetools import LRUCache

from recsys.compute.threads import spans
from recsys.dataset.erasures import Erasures, mark
from recsys.dataset.events import Events
from recsys.dataset.ids import label
from recsys.dataset.meanings import DAY, FIRST_REAL_TIME
from recsys.errors import RecsysError
from recsys.options.serving import POPULAR, ServingOptions
from recsys.production.entries import PostedEvent
from recsys.production.journal import Journal
from recsys.production.journal_file import beside
from recsys.production.outcomes import PURCHASE, RATING, REVENUE, outcome_of, usual_outcome
from recsys.storage.sqlite import TIMEOUT_SECONDS, Database, Schema

_SINCE_VERSION_2 = """
    CREATE TABLE tests (
        id INTEGER PRIMARY KEY AUTOINCREMENT, against TEXT NOT NULL, share REAL NOT NULL,
        outcome TEXT, started REAL NOT NULL, until REAL NOT NULL, ended INTEGER NOT NULL);
    CREATE TABLE often_shown (user INTEGER PRIMARY KEY, time REAL NOT NULL, counts TEXT NOT NULL);
    ALTER TABLE lists ADD COLUMN test INTEGER;
    ALTER TABLE events ADD COLUMN happened REAL;
    ALTER TABLE events ADD COLUMN rating REAL;
    ALTER TABLE events ADD COLUMN weight REAL NOT NULL DEFAULT 1;
    ALTER TABLE events ADD COLUMN value REAL;
    ALTER TABLE events ADD COLUMN basket INTEGER"""
_TABLES = f"""
    CREATE TABLE lists (
        time REAL NOT NULL, user INTEGER, id TEXT NOT NULL, kind TEXT NOT NULL, arm TEXT NOT NULL,
        skipped INTEGER NOT NULL, length INTEGER NOT NULL, items TEXT NOT NULL);
    CREATE INDEX lists_by_user ON lists (user);
    CREATE TABLE events (
        time REAL NOT NULL, user INTEGER NOT NULL, item TEXT NOT NULL, event TEXT, list TEXT);
    CREATE INDEX events_by_user ON events (user);
    {_SINCE_VERSION_2}"""
# Version 1 kept no record of tests. One began wherever a person's list had new settings, and ran
# until the next such list. Its events had no values, so its empty outcome never becomes revenue.
_FROM_VERSION_1 = f"""
    {_SINCE_VERSION_2};
    INSERT INTO tests SELECT NULL, against, share, '', time, ifnull(next, (
        SELECT max(time) FROM (SELECT time FROM lists UNION ALL SELECT time FROM events)
    )), next NOT NULL FROM (
        SELECT *, lead(time) OVER (ORDER BY time) AS next FROM (
            SELECT time, against, share, lag(against || share) OVER (ORDER BY time) AS previous
            FROM lists
            WHERE against NOT NULL OR (user NOT NULL AND kind NOT IN ('similar', 'goes-with'))
        ) WHERE against || share IS NOT previous
    ) WHERE against NOT NULL ORDER BY time;
    UPDATE lists SET test = (SELECT max(id) FROM tests WHERE started <= lists.time)
        WHERE against NOT NULL;
    UPDATE events SET happened = time;
    ALTER TABLE lists DROP COLUMN against;
    ALTER TABLE lists DROP COLUMN share"""
SCHEMA = Schema(0, _TABLES, [_FROM_VERSION_1], served=True, durable=False)
_LISTS = {"time": float, "user": int, "id": str, "kind": str, "arm": str, "test": int}
_LISTS |= {"skipped": int, "length": int}
_EVENTS = {"time": float, "user": int, "item": str, "event": str, "list": str, "happened": float}
_EVENTS |= {"rating": float, "weight": float, "value": float, "basket": int}
_BETWEEN = "\x1f"
"""What stands between the ids of a list's items."""
_MOST_WAITING = 50_000
_AT_ONCE = 64
"""Rows in one statement. Each statement takes the interpreter from the requests once."""
_RECENT_LISTS = 20
"""Only these count as having shown an item, so that one that gave way comes back in time."""
_OFTEN = 6
"""Up to this many showings change no list. They are counted again after as many first pages."""
MAIN_ARM = "model"
"""The arm of the lists that come from the served model itself."""


class Experiment(NamedTuple):
    """The record of one test of the model against another, or against the popular list."""

    id: int
    against: str
    """`POPULAR`, or the other model's path from this one's folder."""
    share: float
    """The share of the users who get that."""
    outcome: str | None
    """What decides the test. While it is None, the first purchase has yet to say."""
    started: float
    until: float
    """When a service was last known to run it."""
    ended: bool

    @property
    def arm(self) -> str:
        """The name of the other arm, which is never the main one's."""
        name = Path(self.against).name
        taken = self.against != POPULAR and name in (MAIN_ARM, POPULAR)
        return f"./{name}" if taken else name

    def arm_of(self, user: str) -> str:
        """Return the same arm on every machine. A larger share moves nobody out of the other."""
        digest = hashlib.blake2b(ascii([self.against, user]).encode(), digest_size=8).digest()
        return self.arm if int.from_bytes(digest) < self.share * 2**64 else MAIN_ARM


class Showing(NamedTuple):
    """To whom a list is shown, and as what."""

    user: str | None
    kind: str
    arm: str = MAIN_ARM
    test: int | None = None
    """The id of the test that the list is part of, if any."""
    skipped: int = 0
    """The list's `offset`."""


class Measurements:
    """The measurements of the `model` at a path. They hold only a hash of each user's id."""

    Showing = Showing

    def __init__(self, model: str | Path = "model.recsys") -> None:
        self._model = Path(model).absolute()
        self.path = beside(self._model, "measurements")
        self.test: Experiment | None = None
        """The test that this process runs, once it has called `start`."""
        self.problem: str | None = None
        """Why the notes could not be written, until they have been."""
        self._lists: deque[tuple] = deque(maxlen=_MOST_WAITING)
        self._events: deque[tuple] = deque(maxlen=_MOST_WAITING)
        self._file = Database(self.path, SCHEMA, self._failed)
        self._first_pages: LRUCache = LRUCache(10_000)
        self._lock, self._erasures, self._next_expiry = Lock(), 0, 0.0

    def start(self, options: ServingOptions, like: Events) -> list[int]:
        """Go on with the running test if the `options` are its own. Else end it, and start theirs.

        `like` is the `events` of the served model. It returns the id of any test that it ended.
        """
        against, share, now = options.against, options.share or 0.5, time.time()
        if against and against != POPULAR:
            against = self._name_of(against)
        asked = options.outcome and outcome_of(options.outcome, like.conventions)
        with self._file.writing() as database:
            ended = database.execute(
                "UPDATE tests SET ended = 1 WHERE NOT ended AND NOT "
                "(against IS ? AND share = ? AND outcome IS ifnull(?, outcome)) RETURNING id",
                [against, share, asked],
            ).fetchall()
            running = database.execute("SELECT * FROM tests WHERE NOT ended").fetchall()
            if against and not running:
                running = database.execute(
                    "INSERT INTO tests VALUES (NULL, ?, ?, ?, ?, ?, 0) RETURNING *",
                    [against, share, asked or usual_outcome(like), now, now],
                ).fetchall()
        self.test = Experiment(*running[0]) if running else None
        return [test for (test,) in ended]

    def note_list(self, name: str, showing: tuple, items: list[str]) -> None:
        """Note that a list of `items`, whose id is `name`, was shown as a `showing` describes."""
        user, *facts = showing
        row = time.time(), user and mark(user), name, *facts, len(items), _BETWEEN.join(items)
        self._lists.append(row)

    def note_events(self, events: Iterable[PostedEvent], like: Events) -> None:
        """Note some `events` that the journal has recorded. None happened after it arrived."""
        now = time.time()
        for e in events:
            happened = min(now, e.time) if e.time and e.time > FIRST_REAL_TIME else now
            basket = None if e.basket is None else label(e.basket)
            said = e.item, e.event, e.list_id, happened, e.rating, e.weight, e.value, basket
            self._events.append((now, mark(e.user), *said))
            undecided = (test := self.test) and test.outcome is None and happened > test.started - 1
            if test and undecided and outcome_of(e.event, like.conventions) == PURCHASE:
                plain = PURCHASE if e.event or e.rating is None else RATING
                self.test = test._replace(outcome=plain if e.value is None else REVENUE)

    def flush(self) -> None:
        """Write the notes that wait. If that fails they go on waiting, and `problem` says why."""
        if not self.path.exists():
            self.close()
        queues = {"lists": self._lists, "events": self._events}
        taken = {table: [q.popleft() for _ in range(len(q))] for table, q in queues.items()}
        try:
            with self._file.writing() as database:
                for table, columns in (("lists", [*_LISTS, "items"]), ("events", [*_EVENTS])):
                    for some in (taken[table][at] for at in spans(len(taken[table]), _AT_ONCE)):
                        blanks = ", ".join([f"({', '.join('?' * len(columns))})"] * len(some))
                        insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES {blanks}"
                        database.execute(insert, [*chain(*some)])
                if self.test:
                    database.execute(
                        "INSERT INTO tests VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
                        "SET until = excluded.until, outcome = ifnull(outcome, excluded.outcome)",
                        self.test._replace(until=time.time()),
                    )
            self.problem = None
        except RecsysError as error:
            self.problem = error.cause
            for table, waiting in queues.items():
                waiting.extendleft(reversed(taken[table]))
        with suppress(RecsysError):  # a log that is used again takes no more of a full disk
            self._file.checkpoint()

    def tend(self, journal: Journal, keep_days: float) -> None:
        """Write the notes, and delete those that are too old or of someone who has been erased."""
        if self._lists or self._events or self.problem or not self.path.exists():
            self.flush()
        try:
            if time.time() > self._next_expiry:
                self.expire(keep_days)
                self._next_expiry = time.time() + 3600
            with suppress(Journal.Unusable):
                if (erasures := journal.state().erasures) != self._erasures:
                    self.erase(journal.erasures())
                    self._erasures = erasures
        except RecsysError as error:
            self.problem = error.cause

    def often_shown(self, user: str, first_page: bool) -> dict[str, int]:
        """Count how often a person was lately shown each item, where that is often.

        Only a first page counts afresh, and it uses no count that it could not save. So the later
        pages are cut from the same order, whichever process is asked for them.
        """
        who = mark(user)
        saved: dict[str, int] = {}
        with self._lock:
            pages = self._first_pages.get(who, 0)
            self._first_pages[who] = pages + first_page
        with suppress(RecsysError):
            rows = self._file.query("SELECT counts FROM often_shown WHERE user = ?", who)
            saved = json.loads(rows[0][0]) if rows else {}
            if first_page and not pages % _OFTEN and (counts := self._showings(who)) != saved:
                with self._file.using("read") as database:  # a request waits for no other writer
                    try:
                        database.execute("PRAGMA busy_timeout = 0")
                        row = who, time.time(), json.dumps(counts)
                        database.execute("REPLACE INTO often_shown VALUES (?, ?, ?)", row)
                    finally:
                        database.execute(f"PRAGMA busy_timeout = {1000 * TIMEOUT_SECONDS}")
                return counts
        return saved

    def expire(self, days: float) -> None:
        """Delete what is older than so many `days`. A test is kept whole, until its end is."""
        cutoff = time.time() - days * DAY
        with self._file.writing() as database:
            database.execute("DELETE FROM tests WHERE ended AND until < ?", [cutoff])
            [(earliest,)] = database.execute("SELECT ifnull(min(started), ?) FROM tests", [cutoff])
            for table in ("lists", "events", "often_shown"):
                database.execute(f"DELETE FROM {table} WHERE time < ?", [min(cutoff, earliest)])

    def erase(self, gone: Erasures, *, scrub: bool = False) -> None:
        """Delete what was noted of the people who are `gone`. `scrub` also rewrites the file."""
        if not self.path.exists():
            return
        self.flush()
        if self.problem:  # their notes may still be waiting
            raise RecsysError(self.problem)
        # A cutoff is the start of the second in which the person was erased.
        ends = [(who, cutoff + 1.001) for who, cutoff in gone.cutoffs.items()]
        with self._file.writing() as database:
            for table in ("lists", "events", "often_shown"):
                database.executemany(f"DELETE FROM {table} WHERE user = ? AND time <= ?", ends)
        if scrub:
            self._file.rewrite()

    def tests(self) -> list[Experiment]:
        """Return the tests that are on record, the earliest first."""
        return [Experiment(*row) for row in self._file.query("SELECT * FROM tests ORDER BY id")]

    def read(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the lists, and the events with each one's `position` in the list that it names."""

        def blocks(table: str, schema: dict[str, Any]) -> Iterator[pl.DataFrame]:
            query = f"SELECT {', '.join(schema)} FROM {table} ORDER BY rowid"
            return self._file.blocks(query, schema)

        events = pl.concat(blocks("events", _EVENTS)).sort("time", maintain_order=True)
        named, lists, places = events["list"].drop_nulls().unique(), [], []
        for block in blocks("lists", _LISTS | {"items": str}):
            lists.append(block.drop("items"))
            places.append(_positions(block.filter(pl.col("id").is_in(named.implode()))))
        placed = events.join(pl.concat(places), ["list", "item"], "left", maintain_order="left")
        return pl.concat(lists), placed

    def close(self) -> None:
        self._file.close()

    def _name_of(self, model: str) -> str:
        """Name another model by its path from this one's folder, wherever the service is run."""
        with suppress(ValueError):  # on Windows it may be on another drive
            model = Path(os.path.relpath(model, self._model.parent)).as_posix()
        return f"./{model}" if model == POPULAR else model

    def _showings(self, who: int) -> dict[str, int]:
        query = "SELECT items FROM lists WHERE user = ? AND kind = ? ORDER BY rowid DESC LIMIT ?"
        waiting = reversed(self._lists.copy())
        lists = [row[-1] for row in waiting if row[1] == who and row[3] == "recommend"]
        lists += [items for (items,) in self._file.query(query, who, "recommend", _RECENT_LISTS)]
        counts = Counter(_BETWEEN.join(lists[:_RECENT_LISTS]).split(_BETWEEN))
        return {item: count for item, count in counts.items() if count > _OFTEN}

    def _failed(self, error: Exception) -> RecsysError:
        return RecsysError(
            f"Cannot use the measurements {self.path}: {error}. Check the free space, or "
            "delete the file to measure afresh."
        )


def _positions(lists: pl.DataFrame) -> pl.DataFrame:
    items = pl.col("items").str.split(_BETWEEN)
    positions = pl.int_ranges(pl.col("skipped") + 1, pl.col("skipped") + 1 + items.list.len())
    return lists.select(list="id", item=items, position=positions).explode("item", "position")
