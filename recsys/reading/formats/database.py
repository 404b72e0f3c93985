"""The rows of a query on a database, through each one's own driver.

Every connection is read-only in the database's own eyes, Ctrl-C stops a query, and no message holds
a password.
"""

import os
import re
import shutil
import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import polars as pl

from recsys.errors import RecsysError
from recsys.reading.formats.database_servers import SERVERS, fetched, unended
from recsys.reading.formats.frames import distinct
from recsys.reading.formats.unpack import name_of, paths_of

FILE = re.compile(rb"SQLite format 3\0|.{8}DUCK..\0{6}", re.DOTALL)
"""How a database's file starts."""
_BLANK = r"(?:\s|(?:--|#)[^\n]*+|/\*(?!M?!)(?>.*?\*/))"  # MySQL runs what is inside /*! */
_SELECT = re.compile(rf"(?is)(?:{_BLANK}|\()*+(?:select|with|values|table|from)\b")
_DUCKDB_FORMS = {"INTERVAL": "epoch({})"}
_DUCKDB_FORMS |= dict.fromkeys(("TIME WITH TIME ZONE", "HUGEINT", "BIGNUM", "BIT"), "{}::VARCHAR")
_DUCKDB_FORMS |= dict.fromkeys(
    ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", *(f"TIMESTAMP_{n}S" for n in ("", "M", "N"))),
    "CASE WHEN isfinite({0}::TIMESTAMP) THEN {0} END",
)
"""Casts for the types that would be lost or rounded on the way to polars."""


def read_file(name: str, file: Path | bytes, query: str | None) -> pl.DataFrame:
    """Read a SQLite or DuckDB `file`, or its bytes. One with a single table needs no `query`."""
    _require_select(query)
    with TemporaryDirectory() as folder:
        if isinstance(file, bytes):
            (copy := Path(folder) / "upload").write_bytes(file)
            file = copy
        if _start(file)[8:12] == b"DUCK":
            return _from_duckdb(name, file, query)
        return _from_sqlite(name, file.resolve(), query, Path(folder))


def is_file(path: Path) -> bool:
    """Say whether a database is at a `path`. A pipe, which can be read only once, is not opened."""
    return bool(FILE.match(_start(path)))


def read_uri(uri: str, query: str | None) -> pl.DataFrame:
    """Read the rows of a `query` on the database at a `uri`."""
    name, scheme = name_of(uri), re.split("[+:]", uri.lower())[0]
    if scheme in ("http", "https", "ftp", "s3", "gs", "file"):
        raise RecsysError(f"{name} is no database. Fetch the file, and give its path.")
    if files := paths_of(uri):
        return read_file(name, files[0], query)
    if scheme not in SERVERS:
        raise RecsysError(
            f"Cannot read {name}: an address starts with postgresql://, mysql:// or sqlite://. "
            "From another database, export the rows as Parquet or CSV, or pass a data frame."
        )
    if not query:
        raise RecsysError(f"{name} is a database.", query="Say what to read")
    _require_select(query)
    driver, read = SERVERS[scheme]
    failures = (_driver(driver, name).Error, ValueError, OSError)
    try:
        return read(re.split(r":[/\\]{1,2}", uri, maxsplit=1)[1], query)
    except failures as error:
        reason = _without_secrets(str(error.args[-1]), uri)
    # Raised out here, so as not to chain the driver's error, which may quote the address.
    raise RecsysError(f"Cannot read {name}: {reason}. Check the address and the query.")


def _from_sqlite(name: str, path: Path, query: str | None, scratch: Path) -> pl.DataFrame:
    try:
        with closing(sqlite3.connect(_sqlite_address(path, scratch), uri=True)) as connection:
            connection.set_progress_handler(lambda: 0, 100_000)  # where Python can notice Ctrl-C
            tables = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
            tables += " AND name NOT GLOB 'sqlite_*'"
            query = query or _whole_table(name, connection.execute(tables).fetchall())
            cursor = connection.execute(query)
            return fetched(cursor.description, cursor.fetchmany)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        raise _unreadable(name, error) from error


def _sqlite_address(path: Path, scratch: Path) -> str:
    """SQLite reads a write-ahead log through a -shm file, which it cannot make in every folder."""
    logged = _start(path)[18:20] == b"\2\2"
    if not logged or os.access(path.parent, os.W_OK) or Path(f"{path}-shm").exists():
        return f"{path.as_uri()}?mode=ro"
    if not Path(f"{path}-wal").exists():  # so nobody has it open, and the main file holds all
        return f"{path.as_uri()}?immutable=1"
    for ending in ("", "-wal"):
        shutil.copyfile(f"{path}{ending}", scratch / f"copy{ending}")
    return f"{(scratch / 'copy').as_uri()}?mode=ro"


def _from_duckdb(name: str, path: Path, query: str | None) -> pl.DataFrame:
    duckdb = _driver("duckdb", name)
    confined = {"enable_external_access": False}
    try:
        with duckdb.connect(path, read_only=True, config=confined) as connection:
            query = query or _whole_table(name, connection.execute("SHOW TABLES").fetchall())
            statements = [one.type.name for one in connection.extract_statements(query)]
            if statements != ["SELECT"]:
                raise _not_a_select()
            rows = connection.sql(unended(query))
            cells = (
                _DUCKDB_FORMS.get(str(kind), "{}").format(f"#{at}") + f" AS c{at}"
                for at, kind in enumerate(rows.types, 1)
            )
            # On the main thread, DuckDB would take Ctrl-C itself, and may then wait for ever.
            with ThreadPoolExecutor(1) as pool:
                running = pool.submit(rows.project(", ".join(cells)).pl)
                try:
                    frame = running.result()
                finally:
                    while wait([running], 0.01).not_done:
                        connection.interrupt()
            frame.columns = distinct(rows.columns)
            return frame
    except duckdb.Error as error:
        raise _unreadable(name, error) from error


def _whole_table(name: str, rows: Sequence[Sequence[str]]) -> str:
    if len(tables := [row[0] for row in rows]) != 1:
        raise RecsysError(
            f"{name} has {len(tables)} tables ({', '.join(tables[:20])}).",
            query="Say what to read, as in SELECT * FROM name,",
        )
    return 'SELECT * FROM "{}"'.format(tables[0].replace('"', '""'))


def _require_select(query: str | None) -> None:
    """Even on a read-only connection, statements such as VACUUM INTO or SET could write."""
    if query and not _SELECT.match(query):
        raise _not_a_select()


def _not_a_select() -> RecsysError:
    return RecsysError("A database is only ever read.", query="Give one SELECT")


def _unreadable(name: str, error: Exception) -> RecsysError:
    reason = str(error).splitlines()[0].rstrip(".!")
    return RecsysError(f"Cannot read {name}: {reason}.", query="Give one SELECT")


def _start(path: Path) -> bytes:
    if not os.access(path, os.R_OK) or not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(32)


def _driver(module: str, name: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise RecsysError(
            f"Reading {name} needs a driver. In the checkout, run: pip install '.[database]'"
        ) from None


def _without_secrets(message: str, uri: str) -> str:
    """A password with a stray / or @ is cut up by whoever parses it, so its pieces go too."""
    secrets = re.findall(r"//?[^:]*:(.*)@", uri) + re.findall(r"(?i)(?:password|pwd)=([^&;]*)", uri)
    pieces = [
        piece for secret in secrets for piece in re.split("[/@?#:]", secret) if len(piece) > 2
    ]
    for secret in filter(None, (uri, *secrets, *pieces)):
        message = message.replace(secret, "***").replace(unquote(secret), "***")
    return message.strip().partition("\n")[0].rstrip(".")
