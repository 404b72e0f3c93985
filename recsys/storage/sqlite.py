"""The one way in which recsys opens its SQLite files: journals, measurements and profiles.

Before 3.51.3, SQLite can lose committed transactions if one connection copies the write-ahead log
into the main file while another begins to write (sqlite.org/wal.html, "The WAL-Reset Bug"). So
automatic checkpoints are off, and ours run while the write lock is held.
"""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any, Literal

import polars as pl
from filelock import FileLock

from recsys.errors import RecsysError
from recsys.storage.atomic import replacing

TIMEOUT_SECONDS = 60
BLOCK_ROWS = 10_000
"""Rows are read and packed in blocks of this many, so that no wait grows with the file."""
_LOG_BYTES = 4_000_000
"""A write-ahead log that has grown past this is copied into the main file."""

Purpose = Literal["read", "write"]


class ForeignFile(sqlite3.DatabaseError):
    """The file is a database of another program."""


class NewerFile(sqlite3.DatabaseError):
    """The file was written by a later release."""


@dataclass(frozen=True)
class Schema:
    """One kind of file. Its scripts are statements with semicolons between them."""

    application_id: int
    tables: str
    """The script that makes the newest version from nothing."""
    upgrades: Sequence[str] = ()
    """The scripts that take version 1 to 2, version 2 to 3, and so on."""
    served: bool = False
    """Whether a service keeps it open. It then has a write-ahead log, so that readers never wait,
    and is made or upgraded when it is opened. Any other file is open for one use at a time, and
    changes only when it is written to."""
    durable: bool = True
    """Whether a commit waits for the disk."""

    @property
    def version(self) -> int:
        return len(self.upgrades) + 1

    def version_of(self, connection: sqlite3.Connection) -> int:
        """Return the version of a database, which is 0 if it is empty."""
        [(application, version, tables)] = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        )
        if (application or version or tables) and not (
            application == self.application_id and version > 0
        ):
            raise ForeignFile("it belongs to another program")
        if version > self.version:
            raise NewerFile(
                f"it is from a newer recsys (format {version}; this one reads {self.version})"
            )
        return version

    def upgrade(self, connection: sqlite3.Connection) -> None:
        """Bring a database to the newest version, in one transaction."""
        if self.version_of(connection) == self.version:
            return
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            version = self.version_of(connection)  # another process may just have done it
            for script in self.upgrades[version - 1 :] if version else [self.tables]:
                run_script(connection, script)
            connection.execute(f"PRAGMA application_id = {self.application_id}")
            connection.execute(f"PRAGMA user_version = {self.version}")


class Database:
    """A private file of one `schema`, or with no `path` a database in memory. Threads may share it.

    `failure` turns whatever SQLite or the system raises into the error that a user sees.
    """

    def __init__(
        self, path: Path | None, schema: Schema, failure: Callable[[Exception], Exception]
    ) -> None:
        self._path, self._schema, self._failure = path, schema, failure
        # Reading has its own connection, so that it never waits for a write to reach the disk.
        self._locks: dict[Purpose, Lock] = {"write": Lock(), "read": Lock()}
        self._connections: dict[Purpose, sqlite3.Connection] = {}

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection in a transaction, which sees the database as of one moment."""
        with self.using("read") as connection, connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection in a transaction, which is committed unless the block raises."""
        with self.using("write") as connection:
            if self._schema.served and _log_size(path := _file_of(connection)) > _LOG_BYTES:
                _checkpoint(path, TIMEOUT_SECONDS)
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection

    def query(self, sql: str, *values: object) -> list[Any]:
        with self.using("read") as connection:
            return connection.execute(sql, values).fetchall()

    def blocks(
        self, sql: str, schema: Mapping[str, Any], *values: object
    ) -> Iterator[pl.DataFrame]:
        """Yield a query's rows as frames, the first of which is empty."""
        with self.using("read") as connection:
            cursor = connection.execute(sql, values)
            yield pl.DataFrame(schema=schema)
            while rows := cursor.fetchmany(BLOCK_ROWS):
                yield pl.DataFrame(rows, schema, orient="row")

    def checkpoint(self) -> bool:
        """Copy the write-ahead log into the main file, and say whether all of it could be.

        It gives way at once to anyone who is writing.
        """
        with self.using("read") as connection:
            path = _file_of(connection)
        try:
            return _checkpoint(path, timeout=0)
        except sqlite3.Error as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise self._failure(error) from error
            return False

    def rewrite(self) -> None:
        """Leave nothing that was deleted in the file's free pages, or in its log."""
        with self.using("write") as connection:
            connection.execute("VACUUM")
            # This kind of checkpoint takes the write lock itself.
            [(busy, _, _)] = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if busy:
                raise sqlite3.OperationalError("another program is reading it")

    def close(self) -> None:
        """Close the connections. Any later use opens them again."""
        for purpose, lock in self._locks.items():
            with lock:
                if purpose in self._connections:
                    self._connections.pop(purpose).close()

    @contextmanager
    def using(self, purpose: Purpose) -> Iterator[sqlite3.Connection]:
        """Yield a connection outside any transaction."""
        if self._path is None:
            purpose = "write"  # a database in memory has one connection
        with self._locks[purpose]:
            try:
                if purpose not in self._connections:
                    self._connections[purpose] = self._connect(purpose)
                yield self._connections[purpose]
            except (OSError, sqlite3.Error) as error:
                raise self._failure(error) from error
            finally:
                if self._path and not self._schema.served and purpose in self._connections:
                    self._connections.pop(purpose).close()

    def _connect(self, purpose: Purpose) -> sqlite3.Connection:
        return connect(self._path, self._schema, write=purpose == "write" or self._schema.served)


def connect(path: Path | None, schema: Schema, *, write: bool = True) -> sqlite3.Connection:
    """Connect to a database of the newest version.

    Unless it may `write`, a file that is missing or older is left so, and a copy in memory is read.
    """
    if path and write and not path.exists():
        _create(path, schema)
    connection = _open(path if path and (write or path.exists()) else None)
    try:
        if schema.version_of(connection) < schema.version and not write:
            with closing(connection) as older:
                older.backup(connection := _open(None))
        if schema.served:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
        connection.execute(f"PRAGMA synchronous = {'FULL' if schema.durable else 'NORMAL'}")
        schema.upgrade(connection)
    except BaseException:
        connection.close()
        raise
    return connection


def run_script(connection: sqlite3.Connection, script: str) -> None:
    """Run some statements inside the current transaction, which `executescript` would end."""
    for statement in script.split(";"):
        connection.execute(statement)


def folder_lock(path: Path) -> FileLock:
    """Return the lock that is held while a database in the folder of `path` is made or moved."""
    return FileLock(path.with_name(".recsys.lock"))


def _open(path: Path | None, timeout: float = TIMEOUT_SECONDS) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode=rw" if path else ":memory:"
    connection = sqlite3.connect(
        address, timeout, isolation_level=None, check_same_thread=False, uri=True
    )
    connection.execute("PRAGMA wal_autocheckpoint = 0")
    connection.execute("PRAGMA fullfsync = ON")
    return connection


def _create(path: Path, schema: Schema) -> None:
    """Make a private database unless it is there. It appears whole, so it is never empty."""
    with folder_lock(path), closing(_open(None)) as new:
        if path.exists():
            return
        for ending in ("-wal", "-shm", "-journal"):  # a deleted file's would be applied to this one
            Path(f"{path}{ending}").unlink(missing_ok=True)
        schema.upgrade(new)
        content = bytearray(new.serialize())
        if schema.served:
            content[18:20] = b"\2\2"  # write-ahead logging, which a database in memory cannot set
        try:
            with replacing(path, private=True) as file:
                file.write(content)
        except RecsysError as error:
            raise OSError(str(error.__cause__ or "its folder is missing or read-only")) from error


def _file_of(connection: sqlite3.Connection) -> Path:
    return Path(connection.execute("PRAGMA database_list").fetchall()[0][2])


def _checkpoint(path: Path, timeout: float) -> bool:
    """One connection holds the write lock while another copies, as neither can do both."""
    with closing(_open(path, timeout)) as holder, closing(_open(path)) as copier:
        holder.execute("BEGIN IMMEDIATE")
        [(busy, pages, copied)] = copier.execute("PRAGMA wal_checkpoint(PASSIVE)")
    return not busy and copied == pages


def _log_size(path: Path) -> int:
    try:
        return Path(f"{path}-wal").stat().st_size
    except OSError:
        return 0
