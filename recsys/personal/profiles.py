"""A person's films, kept between runs in a private SQLite file."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from platformdirs import user_data_path

from recsys.errors import RecsysError
from recsys.personal.films import FILM_SCHEMA, KINDS
from recsys.personal.titles import split_year

VERSION = 1
APPLICATION_ID = int.from_bytes(b"RSYS")
_NAME = re.compile(r"\w([\w .-]{0,58}\w)?")
_COLUMNS = ", ".join(FILM_SCHEMA)
_INSERT = f"INSERT INTO films ({_COLUMNS}) VALUES ({', '.join(f':{name}' for name in FILM_SCHEMA)})"
_DELETE = "DELETE FROM films WHERE position = :position"
_TABLE = """CREATE TABLE films (
    position INTEGER PRIMARY KEY, title TEXT, year INTEGER, imdb INTEGER, id TEXT,
    kind TEXT NOT NULL CHECK (kind IN ('rated', 'watched', 'watchlist')),
    rating REAL, low REAL, high REAL, original TEXT, series INTEGER
)"""
_SCHEMA = (
    _TABLE,
    "CREATE INDEX identity ON films (imdb, year, id)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)


@dataclass(frozen=True)
class Profile:
    """Every change is one transaction, and a change to a missing profile creates it."""

    name: str

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise RecsysError(
                f"{self.name!r} cannot name a profile. Use up to 60 letters and digits, with "
                "spaces, dots or hyphens between them."
            )

    @property
    def path(self) -> Path:
        return _folder() / f"{self.name}.sqlite"

    def exists(self) -> bool:
        return os.access(self.path, os.F_OK)

    def films(self) -> pl.DataFrame:
        """The films (`FILM_SCHEMA`) in the order they were stored, the latest last."""
        self._require()
        with self._transaction("DEFERRED") as database:
            return self._read(database)

    def add(self, films: pl.DataFrame) -> None:
        """Store films over their earlier rows, unless those say more: a rating is never lost."""
        self.replace(films.clear(), films)

    def remove(self, films: pl.DataFrame) -> None:
        self._require()
        self.replace(films, films.clear())

    def replace(self, old_films: pl.DataFrame, new_films: pl.DataFrame) -> None:
        """Remove some films and add others, all or nothing."""
        with self._transaction("IMMEDIATE") as database:
            if self._is_new(database):
                for statement in _SCHEMA:
                    database.execute(statement)
            for film in old_films.iter_rows(named=True):
                database.executemany(_DELETE, _stored_as(film, database))
            for film in new_films.iter_rows(named=True):
                earlier = _stored_as(film, database)
                if all(KINDS.index(row["kind"]) <= KINDS.index(film["kind"]) for row in earlier):
                    database.executemany(_DELETE, earlier)
                    database.execute(_INSERT, film)

    def delete(self) -> None:
        self._require()
        try:
            self.path.unlink()
            Path(f"{self.path}-journal").unlink(missing_ok=True)
        except OSError as error:
            raise self._unusable(error) from error

    def _require(self) -> None:
        if not self.exists():
            others = f"Choose from {', '.join(_names())}, or create" if _names() else "Create"
            raise RecsysError(
                f"There is no profile {self.name!r}. {others} it with "
                f"`recsys import FILE --profile NAME`."
            )

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[sqlite3.Connection]:
        try:
            if not self.exists():
                self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
                # Not `touch`: closing a file drops the locks that other threads hold on it.
                with closing(sqlite3.connect(self.path)):
                    self.path.chmod(0o600)
            with closing(sqlite3.connect(self.path, 60, isolation_level=None)) as database:
                database.execute(f"BEGIN {mode}")
                yield database
                database.execute("COMMIT")
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(error) from error

    def _is_new(self, database: sqlite3.Connection) -> bool:
        """Whether its first write has yet to finish. A foreign or newer file is refused."""
        application, version, tables = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not (application or version or tables):
            return True
        if application != APPLICATION_ID:
            raise sqlite3.DatabaseError("it belongs to another program")
        if version > VERSION:
            raise RecsysError(
                f"{self.path} is from a newer recsys (format {version}; this one reads "
                f"{VERSION}). Upgrade recsys to use it."
            )
        return False

    def _read(self, database: sqlite3.Connection) -> pl.DataFrame:
        if self._is_new(database):
            return FILM_SCHEMA.to_frame()
        rows = database.execute(f"SELECT {_COLUMNS} FROM films ORDER BY position").fetchall()
        try:
            return pl.DataFrame(rows, FILM_SCHEMA, orient="row")
        except (TypeError, pl.exceptions.PolarsError) as error:
            raise sqlite3.DatabaseError("a value has the wrong type") from error

    def _unusable(self, error: Exception) -> RecsysError:
        if type(error) is sqlite3.DatabaseError or "no such" in str(error):
            return RecsysError(
                f"{self.path} is damaged or is not a profile: {error}. Restore it from a backup, "
                "or move it away and import your ratings again."
            )
        return RecsysError(
            f"Could not use {self.path}: {error}. It is unchanged. Check permissions and free "
            "space, or set RECSYS_HOME to another folder."
        )


def list_profiles() -> pl.DataFrame:
    """Each profile's `name` and counts, or the `problem` that keeps it from being read."""
    kinds = ("rated", "watched", "watchlist")
    rows: list[dict[str, object]] = []
    for name in _names():
        try:
            stored = Profile(name).films()["kind"].to_list()
            rows.append({"name": name, **{kind: stored.count(kind) for kind in kinds}})
        except RecsysError as error:
            rows.append({"name": name, "problem": str(error)})
    return pl.DataFrame(rows, {"name": str, **dict.fromkeys(kinds, int), "problem": str})


def _stored_as(film: dict[str, Any], database: sqlite3.Connection) -> list[dict[str, Any]]:
    """The rows with this film's IMDb id or, if it has none, with its title, year and id."""
    same = "imdb = :imdb" if film["imdb"] else "imdb IS NULL AND year IS :year AND id IS :id"
    rows = database.execute(f"SELECT position, kind, title FROM films WHERE {same}", film)
    return [
        {"position": position, "kind": kind}
        for position, kind, title in rows
        if film["imdb"] or _name(title) == _name(film["title"])
    ]


def _name(title: str | None) -> str:
    return split_year(title or "")[0].lower()


def _folder() -> Path:
    home = os.environ.get("RECSYS_HOME") or user_data_path("recsys", appauthor=False)
    return Path(home).expanduser() / "profiles"


def _names() -> list[str]:
    return sorted(path.stem for path in _folder().glob("*.sqlite") if _NAME.fullmatch(path.stem))
