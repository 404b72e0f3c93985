"""The profile format: a table of entries, and a log of the changes that can be undone."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from secrets import randbits
from typing import Any, NamedTuple

from recsys.errors import RecsysError
from recsys.personal.entries import FILM_SCHEMA, Entry
from recsys.storage.sqlite import Schema

UNDOABLE = 1000
"""How many changes back an undo reaches. What they replaced is kept for that long."""
_ROOM = 10**7  # a change's entries are numbered from its id times this, so no number comes twice

_FILMS = """CREATE TABLE films (
    position INTEGER PRIMARY KEY, title TEXT, year INTEGER, imdb INTEGER, id TEXT,
    kind TEXT NOT NULL CHECK (kind IN ('rated', 'watched', 'watchlist', 'disliked')),
    rating REAL, low REAL, high REAL, original TEXT, series INTEGER, tmdb INTEGER, isbn TEXT,
    author TEXT, date TEXT, origin TEXT, asked TEXT, rejected TEXT
)"""
_CHANGES = """CREATE TABLE changes (
    id INTEGER PRIMARY KEY, stamp INTEGER NOT NULL, date TEXT NOT NULL, summary TEXT NOT NULL,
    steps TEXT, report TEXT{}
)"""
_TO_FORMAT_2 = f"""
ALTER TABLE films ADD COLUMN tmdb INTEGER;
ALTER TABLE films ADD COLUMN isbn TEXT;
ALTER TABLE films ADD COLUMN author TEXT;
ALTER TABLE films ADD COLUMN date TEXT;
ALTER TABLE films ADD COLUMN origin TEXT;
ALTER TABLE films ADD COLUMN asked TEXT;
ALTER TABLE films ADD COLUMN rejected TEXT;
UPDATE films
SET origin = CASE WHEN imdb THEN 'film' WHEN coalesce(year, id) IS NOT NULL THEN 'other' END;
DROP INDEX IF EXISTS identity;
{_CHANGES.format("")}"""
# SQLite cannot alter a CHECK, so the table is made again, with room for the kind `disliked`.
# The last entry that a settlement replaced is the imported one.
_TO_FORMAT_3 = f"""
ALTER TABLE films RENAME TO earlier;
{_FILMS};
INSERT INTO films SELECT * FROM earlier;
DROP TABLE earlier;
ALTER TABLE changes ADD COLUMN part_of INTEGER;
UPDATE changes SET part_of = json_extract(steps, '$[0][1][#-1][0]') / {_ROOM}
WHERE summary LIKE '%: settled as item %' OR summary LIKE '%: not in this catalogue'"""
# A change was made in the catalogue of the entries that it added, or else of those it removed.
# An imported title takes the id that its report gave it, to tell it from namesakes that come later.
_TO_FORMAT_4 = f"""
CREATE TEMP TABLE reported (change INTEGER, title TEXT, year INTEGER, item TEXT);
INSERT INTO reported
SELECT changes.id, json_extract(value, '$.title'), json_extract(value, '$.year'),
    max(json_extract(value, '$.item'))
FROM changes, json_each(report) GROUP BY 1, 2, 3 HAVING count(*) = 1;
CREATE INDEX by_title ON reported (title);
UPDATE films SET id = (
    SELECT item FROM reported
    WHERE title = films.title AND year IS films.year AND change = position / {_ROOM}
) WHERE id IS NULL AND origin LIKE '%:names:%';
DROP TABLE reported;
ALTER TABLE changes ADD COLUMN origin TEXT;
ALTER TABLE changes ADD COLUMN undone INTEGER;
UPDATE changes SET origin = coalesce(
    (SELECT max(films.origin) FROM films WHERE position BETWEEN changes.id * {_ROOM}
        AND (changes.id + 1) * {_ROOM} - 1 AND films.origin LIKE '%:%'),
    json_extract(steps, '$[0][1][0][{1 + Entry._fields.index("origin")}]')
);
UPDATE changes SET undone = 1 WHERE id IN (
    SELECT max(done.id) FROM changes AS undoing JOIN changes AS done
    ON done.summary = substr(undoing.summary, instr(undoing.summary, ': ') + 2)
    WHERE undoing.summary LIKE 'Undone%' AND done.id < undoing.id
        AND (done.steps IS NULL OR undoing.summary LIKE 'Undone, except%')
    GROUP BY undoing.id
)"""
SCHEMA = Schema(
    int.from_bytes(b"RSYS"),
    f"{_FILMS}; {_CHANGES.format(', part_of INTEGER, origin TEXT, undone INTEGER')}",
    (_TO_FORMAT_2, _TO_FORMAT_3, _TO_FORMAT_4),
)
_INSERT = f"INSERT INTO films VALUES (?{', ?' * len(Entry._fields)})"
_DELETE = "DELETE FROM films WHERE position = ?"
_PYTHON_TYPES = [(kind.to_python(), type(None)) for kind in FILM_SCHEMA.values()]


@dataclass(frozen=True)
class Change:
    """A line of a profile's log."""

    id: int
    date: str
    summary: str
    can_undo: bool
    undone: bool = False
    """Whether it has been taken back, but for anything that was changed again."""


class Replacement(NamedTuple):
    """What a change does about one thing."""

    before: dict[int, Entry]
    """The entries that go, by position."""
    after: list[Entry]
    item: Entry | None = None
    """The catalogue's own description of that thing."""


def now() -> str:
    return datetime.now(UTC).isoformat(" ", "milliseconds").removesuffix("+00:00")


class Store:
    """A profile's tables, for the length of one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run, self._run_many = connection.execute, connection.executemany

    def revision(self) -> int:
        """Return a number that every change alters, even if the profile was begun again."""
        last = self._run("SELECT stamp FROM changes ORDER BY id DESC LIMIT 1").fetchone()
        return (last or self._run("SELECT count(*) FROM films").fetchone())[0]

    def entries(self) -> dict[int, Entry]:
        """Return the entries by position, which is the order of storing."""
        rows = self._run(f"SELECT position, {', '.join(Entry._fields)} FROM films ORDER BY 1")
        return {position: _entry(values) for position, *values in rows}

    def record(
        self,
        summary: str,
        steps: Sequence[Replacement],
        origin: str | None = None,
        report: object = None,
        settles: int | None = None,
    ) -> tuple[Change, dict[int, Entry]]:
        """Make a change in the catalogue of an `origin`, and return the entries that it added.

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
        texts, part_of = (_text(log or None), _text(report)), settles and settles // _ROOM
        self._run(
            "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            (change, randbits(52), made.date, summary, *texts, part_of, origin),
        )
        self._run("UPDATE changes SET steps = NULL WHERE id = ?", (change - UNDOABLE,))
        return made, added

    def undo(self, change: int | None) -> Change:
        found = self._run(
            "SELECT id, summary, origin, steps FROM changes WHERE steps IS NOT NULL "
            "AND id = coalesce(?, id) ORDER BY id DESC LIMIT 1",
            (change,),
        ).fetchone()
        if not found:
            which = "There is nothing to undo." if change is None else ""
            raise RecsysError(which or f"Change {change} is undone already, or is not on record.")
        number, summary, origin, text = found
        steps = json.loads(text)
        if (left := self._take_back(number, steps)) == len(steps):
            raise RecsysError(f"This has been changed again since, so it stays: {summary}")
        kept = f", except for {left:,} changed since" if left else ""
        return self.record(f"Undone{kept}: {summary}", [], origin)[0]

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
        if len(left) < len(steps):
            undone = "UPDATE changes SET steps = ?, undone = 1 WHERE id = ?"
            self._run(undone, (_text(left or None), change))
        return len(left)

    def changes(self, imports: bool) -> Iterator[tuple[Change, str | None]]:
        """Yield each change, or each import, with the origin of its catalogue, the latest first."""
        rows = self._run(
            "SELECT id, date, summary, steps IS NOT NULL, undone, origin FROM changes "
            "WHERE report IS NOT NULL OR NOT ? ORDER BY id DESC",
            (imports,),
        )
        for change, date, summary, steps, undone, origin in rows:
            yield Change(change, date, summary, bool(steps), bool(undone)), origin

    def report(self, change: int | None) -> Any:
        found = self._run(
            "SELECT report FROM changes WHERE report IS NOT NULL AND id = coalesce(?, id) "
            "ORDER BY id DESC LIMIT 1",
            (change,),
        ).fetchone()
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
