"""A person's entries and the changes that made them, in a private SQLite file."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import RLock
from weakref import finalize

import polars as pl

from recsys.errors import RecsysError
from recsys.personal.films import frame_of
from recsys.personal.store import Change, Store
from recsys.storage.home import home_folder

_NAME = re.compile(r"\w([\w .-]{0,58}\w)?")


@dataclass(frozen=True)
class Profile:
    """Saved under a `name` or, with none, kept in memory. A `Ledger` edits it under a model.

    Every change is one transaction, and a change to a missing profile creates it.
    """

    name: str | None = None
    _lock: RLock = field(default_factory=RLock, init=False, repr=False, compare=False)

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
        """The entries (`FILM_SCHEMA`) in the order they were stored, the latest last."""
        self.require()
        with self.opened() as store:
            return frame_of(store.entries().values())

    def changes(self, n: int = 20, *, imports: bool = False) -> list[Change]:
        """The last `n` changes, or with `imports` only those; the latest first."""
        with self.opened() as store:
            return store.changes(n, imports)

    def report(self, change: int | None = None) -> pl.DataFrame:
        """The rows (`REPORT_SCHEMA`) of the import with the id `change`, or of the latest."""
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
            raise self._unusable(error) from error

    def require(self) -> None:
        if not self.exists():
            others = f"Choose from {', '.join(_names())}, or create" if _names() else "Create"
            raise RecsysError(
                f"There is no profile {self.name!r}. {others} it by rating or importing a film."
            )

    @contextmanager
    def opened(self, *, write: bool = False) -> Iterator[Store]:
        """One transaction, which may `write`. Reading neither creates a file nor upgrades one."""
        try:
            with self._lock, ExitStack() as stack:
                if self.name is None or not (write or self.exists()):
                    database = self._memory
                else:
                    database = stack.enter_context(closing(self._connect()))
                with database:
                    database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    yield Store(database, self._place, write)
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(error) from error

    def _connect(self) -> sqlite3.Connection:
        if not self.exists():
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # Not `touch`: closing a file drops the locks that other threads hold on it.
            with closing(sqlite3.connect(self.path)):
                self.path.chmod(0o600)
        return sqlite3.connect(self.path, timeout=60, isolation_level=None)

    @cached_property
    def _memory(self) -> sqlite3.Connection:
        database = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        finalize(self, database.close)
        return database

    @property
    def _place(self) -> str:
        return "the profile" if self.name is None else str(self.path)

    def _unusable(self, error: Exception) -> RecsysError:
        if type(error) is sqlite3.DatabaseError or "no such" in str(error):
            return RecsysError(
                f"{self._place} is damaged or is not a profile: {error}. Restore it from a backup, "
                "or move it away and import your ratings again."
            )
        return RecsysError(
            f"Could not use {self._place}: {error}. It is unchanged. Check permissions and free "
            "space, or set RECSYS_HOME to another folder."
        )


def list_profiles() -> pl.DataFrame:
    """Each profile's `name` and counts, or the `problem` that keeps it from being read."""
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
