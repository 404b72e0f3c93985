"""The profile format: a table of entries, and a log of the changes that can be undone."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain, count
from secrets import randbits
from typing import Any, NamedTuple

from recsys.errors import RecsysError
from recsys.personal.films import FILM_SCHEMA, Entry

VERSION = 3
APPLICATION_ID = int.from_bytes(b"RSYS")
UNDOABLE = 1000
"""How many changes back an undo reaches. What they replaced is kept for that long."""
_LOGGED = 2  # the first format that has a log of changes
_ROOM = 10**7  # a change's entries are numbered from its id times this, so no number comes twice

_FORMAT_1 = """CREATE TABLE films (
    position INTEGER PRIMARY KEY, title TEXT, year INTEGER, imdb INTEGER, id TEXT,
    kind TEXT NOT NULL CHECK (kind IN ('rated', 'watched', 'watchlist')),
    rating REAL, low REAL, high REAL, original TEXT, series INTEGER
)"""
_ADDED = {"tmdb": "INTEGER"} | dict.fromkeys(Entry._fields[11:], "TEXT")
_OLD_ORIGIN = "CASE WHEN imdb THEN 'film' WHEN coalesce(year, id) IS NOT NULL THEN 'other' END"
_ADD_COLUMNS = [f"ALTER TABLE films ADD COLUMN {name} {kind}" for name, kind in _ADDED.items()]
_TO_FORMAT_2 = (
    *_ADD_COLUMNS,
    f"UPDATE films SET origin = {_OLD_ORIGIN}",
    "DROP INDEX IF EXISTS identity",
    """CREATE TABLE changes (
        id INTEGER PRIMARY KEY, stamp INTEGER NOT NULL, date TEXT NOT NULL, summary TEXT NOT NULL,
        steps TEXT, report TEXT
    )""",
    f"PRAGMA application_id = {APPLICATION_ID}",
)
_TO_FORMAT_3 = (
    # SQLite cannot alter a CHECK, so the table is made again, with room for the kind `disliked`.
    "ALTER TABLE films RENAME TO earlier",
    _FORMAT_1.replace("'watchlist'", "'watchlist', 'disliked'"),
    *_ADD_COLUMNS,
    "INSERT INTO films SELECT * FROM earlier",
    "DROP TABLE earlier",
    "ALTER TABLE changes ADD COLUMN part_of INTEGER",
    # The last entry that a settlement replaced is the imported one.
    f"""UPDATE changes SET part_of = json_extract(steps, '$[0][1][#-1][0]') / {_ROOM}
    WHERE summary LIKE '%: settled as item %' OR summary LIKE '%: not in this catalogue'""",
)
_UPGRADES = ((_FORMAT_1,), _TO_FORMAT_2, _TO_FORMAT_3)
"""The statements that take a file from each format to the next. An empty file is format 0."""
_INSERT = f"INSERT INTO films VALUES (?{', ?' * len(Entry._fields)})"
_DELETE = "DELETE FROM films WHERE position = ?"
_PYTHON_TYPES = [(kind.to_python(), type(None)) for kind in FILM_SCHEMA.values()]


@dataclass(frozen=True)
class Change:
    id: int
    date: str
    summary: str
    can_undo: bool


class Step(NamedTuple):
    """What a change does about one thing."""

    before: dict[int, Entry]
    """The entries that go, by position."""
    after: list[Entry]
    item: Entry | None = None
    """The catalogue's own description of that thing."""


def now() -> str:
    return datetime.now(UTC).isoformat(" ", "milliseconds").removesuffix("+00:00")


class Store:
    """A profile, for the length of one transaction. A foreign or newer file is refused."""

    def __init__(self, database: sqlite3.Connection, place: str, write: bool) -> None:
        self._run, self._run_many = database.execute, database.executemany
        application, self._version, tables = self._run(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != APPLICATION_ID and (application or self._version or tables):
            raise sqlite3.DatabaseError("it belongs to another program")
        if self._version > VERSION:
            raise RecsysError(
                f"{place} is from a newer recsys (format {self._version}; this one reads "
                f"{VERSION}). Upgrade recsys to use it."
            )
        if write and self._version < VERSION:
            for statement in chain(*_UPGRADES[self._version :]):
                self._run(statement)
            self._run(f"PRAGMA user_version = {VERSION}")
            self._version = VERSION

    def revision(self) -> int:
        """Another number after every change, even if the profile was deleted and begun again."""
        if self._version < _LOGGED:
            return self._version
        last = self._run("SELECT stamp FROM changes ORDER BY id DESC LIMIT 1").fetchone()
        return last[0] if last else 1

    def entries(self) -> dict[int, Entry]:
        """By position, which is the order of storing."""
        if not self._version:
            return {}
        missing = dict.fromkeys(_ADDED, "NULL") | {"origin": _OLD_ORIGIN}
        columns = [missing.get(n, n) if self._version < _LOGGED else n for n in Entry._fields]
        rows = self._run(f"SELECT position, {', '.join(columns)} FROM films ORDER BY position")
        return {position: _entry(values) for position, *values in rows}

    def record(
        self, summary: str, steps: Sequence[Step], report: object = None, settles: int | None = None
    ) -> tuple[Change, dict[int, Entry]]:
        """Make a change, and give the entries that it added.

        One that `settles` the entry at a position is undone with the change that added that entry.
        """
        (change,) = self._run("SELECT coalesce(max(id), 0) + 1 FROM changes").fetchone()
        positions, log = count(change * _ROOM), []
        added: dict[int, Entry] = {}
        for before, after, item in steps:
            new = {next(positions): entry for entry in after}
            things = (*before.values(), *after, *([item] if item else []))
            about = sorted({identity for entry in things for identity in entry.identities})
            log.append((about, [(at, *entry) for at, entry in before.items()], [*new]))
            added |= new
        self._run_many(_DELETE, [(at,) for step in steps for at in step.before])
        self._run_many(_INSERT, [(at, *entry) for at, entry in added.items()])
        made = Change(change, now(), summary, bool(log))
        part_of = settles and settles // _ROOM
        self._run(
            "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?)",
            (change, randbits(52), made.date, summary, _text(log or None), _text(report), part_of),
        )
        self._run("UPDATE changes SET steps = NULL WHERE id = ?", (change - UNDOABLE,))
        return made, added

    def undo(self, change: int | None) -> Change:
        found = self._run(
            "SELECT id, summary, steps FROM changes WHERE steps IS NOT NULL "
            "AND id = coalesce(?, id) ORDER BY id DESC LIMIT 1",
            (change,),
        ).fetchone()
        if not found:
            which = "There is nothing to undo." if change is None else ""
            raise RecsysError(which or f"Change {change} is undone already, or is not on record.")
        change, summary, steps = found[0], found[1], json.loads(found[2])
        if (left := self._take_back(change, steps)) == len(steps):
            raise RecsysError(f"This has been changed again since, so it stays: {summary}")
        kept = f", except for {left:,} changed since" if left else ""
        return self.record(f"Undone{kept}: {summary}", [])[0]

    def _take_back(self, change: int, steps: list[Any]) -> int:
        """Undo a change's parts and then its steps, and count those that later changes hold."""
        parts = "SELECT id, steps FROM changes WHERE part_of = ? AND steps NOT NULL ORDER BY -id"
        for part, text in self._run(parts, (change,)).fetchall():
            self._take_back(part, json.loads(text))
        later = self._run("SELECT steps FROM changes WHERE id > ? AND steps NOT NULL", (change,))
        touched = {name for (text,) in later for step in json.loads(text) for name in step[0]}
        left = []
        for about, before, after in steps:
            if touched.isdisjoint(about):
                self._run_many(_DELETE, [(at,) for at in after])
                self._run_many(_INSERT, before)
            else:
                left.append((about, before, after))
        self._run("UPDATE changes SET steps = ? WHERE id = ?", (_text(left or None), change))
        return len(left)

    def changes(self, n: int, imports: bool) -> list[Change]:
        if self._version < _LOGGED:
            return []
        rows = self._run(
            "SELECT id, date, summary, steps IS NOT NULL FROM changes "
            "WHERE report IS NOT NULL OR NOT ? ORDER BY id DESC LIMIT ?",
            (imports, n),
        )
        return [Change(change, date, text, bool(steps)) for change, date, text, steps in rows]

    def report(self, change: int | None) -> Any:
        found = (
            self._version >= _LOGGED
            and self._run(
                "SELECT report FROM changes WHERE report IS NOT NULL AND id = coalesce(?, id) "
                "ORDER BY id DESC LIMIT 1",
                (change,),
            ).fetchone()
        )
        if not found:
            raise RecsysError("No such import is on record.")
        return json.loads(found[0])


def _entry(values: list[Any]) -> Entry:
    entry = Entry(*values)
    if entry.series is not None:
        entry = entry._replace(series=bool(entry.series))
    if not all(map(isinstance, entry, _PYTHON_TYPES)):
        raise sqlite3.DatabaseError("a value has the wrong type")
    return entry


def _text(document: object) -> str | None:
    return None if document is None else json.dumps(document, separators=(",", ":"))
