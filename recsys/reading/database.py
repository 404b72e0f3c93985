"""The rows of a query on a SQLite file or a database server. No message holds a password."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from recsys.errors import RecsysError
from recsys.reading.frames import distinct
from recsys.reading.unpack import name_of, paths_of

SQLITE = b"SQLite format 3\0"
_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_TABLES = (
    "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
)
_BATCH_ROWS = 100_000


def read_sqlite(name: str, file: Path | bytes, query: str | None) -> pl.DataFrame:
    """Opened for reading only. A file with one table needs no query."""
    address = ":memory:" if isinstance(file, bytes) else f"{file.resolve().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True)) as connection:
            if isinstance(file, bytes):  # bytes 18 and 19 would ask for a write-ahead log
                connection.deserialize(file[:18] + b"\1\1" + file[20:])
            # Even on a read-only file, ATTACH and VACUUM INTO would write others.
            connection.set_authorizer(lambda action, *_: int(action not in _READING))
            cursor = connection.execute(query or _whole_table(name, connection))
            names = distinct([column[0] for column in cursor.description or ()])
            batches = [pl.DataFrame(schema=names)]
            while rows := cursor.fetchmany(_BATCH_ROWS):
                columns = dict(zip(names, zip(*rows, strict=True), strict=True))
                batches.append(pl.DataFrame(columns, strict=False))
    except sqlite3.Error as error:
        raise RecsysError(f"Cannot read {name}: {error}.", query="Give one SELECT") from error
    return pl.concat(batches, how="vertical_relaxed")


def read_uri(uri: str, query: str | None) -> pl.DataFrame:
    name = name_of(uri)
    if re.match("(?i)(https?|ftp|s3|gs|file):", uri):
        raise RecsysError(f"{name} is no database. Fetch the file, and give its path.")
    if files := paths_of(uri):
        return read_sqlite(name, files[0], query)
    if not query:
        raise RecsysError(f"{name} is a database.", query="Say what to read")
    try:
        import connectorx
    except ImportError:
        raise RecsysError(
            f"Reading {name} needs connectorx. In the checkout, run: pip install '.[database]'"
        ) from None
    try:
        return pl.DataFrame(
            connectorx.read_sql(uri, query.strip().rstrip(";"), return_type="arrow")
        )
    except (KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        reason = _without_secrets(str(error), uri)
    # Raised out here, so as not to chain the connector's error, which may quote the address.
    raise RecsysError(f"Cannot read {name}: {reason}. Check the address and the query.")


def _whole_table(name: str, connection: sqlite3.Connection) -> str:
    tables = [table for (table,) in connection.execute(_TABLES)]
    if len(tables) != 1:
        raise RecsysError(
            f"{name} has {len(tables)} tables ({', '.join(tables[:20])}).",
            query="Say what to read, as in SELECT * FROM name,",
        )
    return 'SELECT * FROM "{}"'.format(tables[0].replace('"', '""'))


def _without_secrets(message: str, uri: str) -> str:
    """A password with a stray / or @ is cut up by whoever parses it, so its pieces go too."""
    secrets = re.findall(r"//[^:]*:(.*)@", uri) + re.findall(r"(?i)(?:password|pwd)=([^&;]*)", uri)
    pieces = [
        piece for secret in secrets for piece in re.split("[/@?#:]", secret) if len(piece) > 2
    ]
    for secret in filter(None, (uri, *secrets, *pieces)):
        message = message.replace(secret, "***").replace(unquote(secret), "***")
    return message.strip().rstrip(".")
