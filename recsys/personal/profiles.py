"""A person's entries and the changes that made them, in a private SQLite file."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from weakref import finalize

import polars as pl

from recsys.errors import RecsysError
from recsys.personal.entries import frame_of
from recsys.personal.store import SCHEMA, Change, Store
from recsys.storage.home import home_folder
from recsys.storage.sqlite import Database, ForeignFile, NewerFile

_NAME = re.compile(r"\w([\w .-]{0,58}\w)?")


@dataclass(frozen=True)
class Profile:
    """A person's entries, saved under a `name` or, with none, kept in memory.

    A `Ledger` edits it under a model.
    Every change is one transaction, and a change to a missing profile creates it.
    """

    name: str | None = None

    def __post_init__(self) -> None:
        if self.name is not None and not (
            isinstance(self.name, str) and _NAME.fullmatch(self.name)
        ):
            raise RecsysError(
                f"{self.name!r} cannot name a profile. Use up to 60 letters and digits, with "
                "spaces, dots or hyphens between them."
            )

    @property
    def path(self) -> Path:
        if self.name is None:
            raise RecsysError("A profile without a name has no file.")
        return _folder() / f"{self.name}.sqlite"

    def exists(self) -> bool:
        return self.name is None or os.access(self.path, os.F_OK)

    def films(self) -> pl.DataFrame:
        """Return the entries (`FILM_SCHEMA`) in the order they were stored, the latest last."""
        self.require()
        with self.opened() as store:
            return frame_of(store.entries().values())

    def changes(self, n: int = 20, *, imports: bool = False) -> list[Change]:
        """Return the last `n` changes in any catalogue, or only the `imports`, the latest first."""
        with self.opened() as store:
            return [change for change, _ in islice(store.changes(imports), n)]

    def report(self, change: int | None = None) -> pl.DataFrame:
        """Return the rows (`REPORT_SCHEMA`) of the import with the id `change`, or the latest."""
        from recsys.personal.importing import REPORT_SCHEMA

        with self.opened() as store:
            return pl.DataFrame(store.report(change), REPORT_SCHEMA)

    def undo(self, change: int | None = None) -> Change:
        """Take back the `change` with this id, or else the latest.

        An import takes its settled titles with it. What has been changed again since is left.
        """
        self.require()
        with self.opened(write=True) as store:
            return store.undo(change)

    def delete(self) -> None:
        self.require()
        try:
            self.path.unlink()
            Path(f"{self.path}-journal").unlink(missing_ok=True)
        except OSError as error:
            raise _unusable(str(self.path), error) from error

    def require(self) -> None:
        if not self.exists():
            others = f"Choose from {', '.join(_names())}, or create" if _names() else "Create"
            raise RecsysError(
                f"There is no profile {self.name!r}. {others} it by rating or importing a film."
            )

    @contextmanager
    def opened(self, *, write: bool = False) -> Iterator[Store]:
        """Open one transaction, which may `write`. Reading neither creates nor upgrades a file."""
        if self.name is None:
            database = self._memory
        else:
            database = Database(self.path, SCHEMA, partial(_unusable, str(self.path)))
            if write:
                with suppress(OSError):  # creating the file then names the cause
                    self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with database.writing() if write else database.reading() as connection:
            yield Store(connection)

    @cached_property
    def _memory(self) -> Database:
        database = Database(None, SCHEMA, partial(_unusable, "the profile"))
        finalize(self, database.close)
        return database


def _unusable(place: str, error: Exception) -> RecsysError:
    if isinstance(error, NewerFile):
        return RecsysError(f"Could not use {place}: {error}. Upgrade recsys to use it.")
    wrong_content = isinstance(error, ForeignFile) or type(error) is sqlite3.DatabaseError
    if wrong_content or "no such" in str(error):
        return RecsysError(
            f"{place} is damaged or is not a profile: {error}. Restore it from a backup, "
            "or move it away and import your ratings again."
        )
    return RecsysError(
        f"Could not use {place}: {error}. It is unchanged. Check permissions and free "
        "space, or set RECSYS_HOME to another folder."
    )


def list_profiles() -> pl.DataFrame:
    """List each profile's `name` and counts, or the `problem` that keeps it from being read."""
    kinds = ("rated", "watched", "watchlist", "disliked")
    rows: list[dict[str, object]] = []
    for name in _names():
        try:
            stored = Profile(name).films()["kind"].to_list()
            rows.append({"name": name, **{kind: stored.count(kind) for kind in kinds}})
        except RecsysError as error:
            rows.append({"name": name, "problem": str(error)})
    return pl.DataFrame(rows, {"name": str, **dict.fromkeys(kinds, int), "problem": str})


def _folder() -> Path:
    return home_folder() / "profiles"


def _names() -> list[str]:
    return sorted(path.stem for path in _folder().glob("*.sqlite") if _NAME.fullmatch(path.stem))
