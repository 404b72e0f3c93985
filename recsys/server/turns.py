"""Several processes at one model file: taking turns, and noticing that it was replaced."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from recsys.errors import RecsysError


def version_of(path: Path) -> tuple[int, ...] | None:
    """What changes whenever the file is replaced or written to; None while there is none."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def lock_of(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name}.lock")


@contextmanager
def turn_at(path: Path, waiting: Callable[[], None]) -> Iterator[None]:
    """Hold the path's lock. `waiting` is called once if another process has it.

    The lock is SQLite's, on an empty file: it works on every system, and ends with its process.
    """
    lock = lock_of(path)
    try:
        database = sqlite3.connect(lock, timeout=0.2, isolation_level=None)
        if not _locked(database):
            waiting()
            while not _locked(database):  # short waits, as Ctrl-C cannot interrupt one
                pass
    except sqlite3.Error as error:
        raise RecsysError(f"Cannot lock {lock}: {error}. Check its folder.") from error
    with closing(database):
        yield


def _locked(database: sqlite3.Connection) -> bool:
    try:
        database.execute("PRAGMA journal_mode = OFF")
        database.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return False
        raise
    return True
