"""A query's rows from PostgreSQL or MySQL, in a transaction that cannot write."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import polars as pl

from recsys.reading.formats.frames import distinct

_BEFORE_SEMICOLON = re.compile(
    r"""(?s)(?:(?<!\w)[eE]'(?:\\.|[^'])*'|'[^']*'|"[^"]*"|(\$\w*\$).*?\1|--[^\n]*|/\*.*?\*/|[^;])*"""
)
_BATCH_ROWS = 100_000
_CONNECT_TIMEOUT_SECONDS = 10
_POSTGRES_FORMS = {"interval": "extract(epoch FROM {})", "money": "{}::numeric"}
_POSTGRES_FORMS |= dict.fromkeys(("text[]", "varchar[]", "uuid[]"), "to_json({})")
_MYSQL_KINDS = dict.fromkeys((1, 2, 3, 8, 9, 13), "int8") | {246: "numeric", 10: "date"}
_MYSQL_KINDS |= {4: "float8", 5: "float8", 7: "utc", 12: "timestamp"}
"""The protocol's codes for types, as PostgreSQL's names."""
_MYSQL_BIT = 16
_MYSQL_SETTING = re.compile(
    r"""(?:loose[-_])?([\w-]+)\s*(?:=\s*(?:"(.*?)"|'(.*?)'|([^#]*?)))?\s*(?:#.*)?"""
)
_SSL_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")
_MYSQL_OPTIONS = ("ssl_mode", "ssl_ca", "ssl_cert", "ssl_key", "unix_socket")


def _from_postgres(place: str, query: str) -> pl.DataFrame:
    """Read through COPY, which is much quicker than fetching rows and spells every type."""
    import psycopg

    uri = f"postgresql://{place}"
    stated = "connect_timeout" in uri or "PGCONNECT_TIMEOUT" in os.environ
    settings = {"client_encoding": "utf8"} | (
        {} if stated else {"connect_timeout": _CONNECT_TIMEOUT_SECONDS}
    )
    with closing(psycopg.connect(uri, **settings)) as connection:  # type: ignore[arg-type]
        connection.read_only = True  # and it is closed with nothing committed
        connection.execute("SET LOCAL DateStyle = ISO")
        with connection.cursor("recsys") as cursor:  # the server declares one only for one SELECT
            columns = cursor.execute(query.encode()).description or []
            names = [column.name for column in columns]
            kinds = [re.sub(r"\(.*\)", "", column.type_display) for column in columns]
        aliases = [f"c{at}" for at in range(len(names))]
        forms = (_POSTGRES_FORMS.get(kind, "{}") for kind in kinds)
        cells = ", ".join(map(str.format, forms, aliases))
        whole = f"SELECT {cells} FROM ({unended(query)}) q({', '.join(aliases)})"
        text = BytesIO()
        with connection.cursor().copy(f"COPY ({whole}) TO STDOUT CSV HEADER".encode()) as rows:
            text.writelines(rows)
    frame = pl.read_csv(text.getvalue(), infer_schema=False)
    return pl.DataFrame(dict(zip(distinct(names), map(_typed, frame, kinds), strict=True)))


def _from_mysql(place: str, query: str) -> pl.DataFrame:
    """Read by asyncmy, as the drivers in pure Python take ten times as long over the rows."""
    from anyio.from_thread import start_blocking_portal
    from asyncmy import Connection
    from asyncmy.cursors import SSCursor
    from asyncmy.errors import MySQLError

    if re.search(r"(?is)\binto\b.*\b(outfile|dumpfile)\b", query):  # read-only allows these
        raise ValueError("a database is only ever read, and the query would write a file")
    login, opened = _mysql_login(place), []

    async def run(*statements: str) -> Any:
        opened.append(connection := Connection(**login))
        await connection.connect()
        cursor = connection.cursor(SSCursor)
        for statement in statements:
            await cursor.execute(statement)
        return cursor

    # The driver would run several statements at once, but the server prepares only one.
    prepare = f"SET @q = _utf8mb4 x'{query.encode().hex()}'", "PREPARE q FROM @q"
    session = "SET SESSION TRANSACTION READ ONLY", "SET time_zone = '+00:00'"
    with start_blocking_portal() as portal:
        try:
            cursor = portal.call(run, *session, *prepare, "EXECUTE q")
            kinds = [_MYSQL_KINDS.get(column[1], "") for column in cursor.description or ()]
            rows = fetched(cursor.description, partial(portal.call, cursor.fetchmany))
            return pl.DataFrame([*map(_typed, rows, kinds)])
        except KeyboardInterrupt:
            with suppress(MySQLError, AttributeError, IndexError):  # it may not have connected yet
                portal.call(run, f"KILL QUERY {opened[0].thread_id()}")
            raise
        finally:
            for connection in opened:
                portal.call(connection.close)


def _mysql_login(place: str) -> dict[str, Any]:
    """Return the driver's arguments. The address outranks the user's `~/.my.cnf`."""
    address, saved = urlsplit(f"//{place}"), _mysql_settings(Path.home() / ".my.cnf")
    options = dict(parse_qsl(address.query))
    if options.keys() - _MYSQL_OPTIONS:
        raise ValueError(f"the options of such an address are {', '.join(_MYSQL_OPTIONS)}")
    host = address.hostname or saved.get("host") or "localhost"
    local = host == "localhost" and not address.port  # which to MySQL's own client means its socket
    password = unquote(address.password or "") or os.environ.get("MYSQL_PWD")
    return {
        "host": host,
        "port": address.port or int(saved.get("port") or 3306),
        "unix_socket": options.get("unix_socket", saved.get("socket") if local else None),
        "user": unquote(address.username or "") or saved.get("user", ""),
        "password": (password or saved.get("password", "")).encode(),
        "database": unquote(address.path[1:]) or saved.get("database"),
        "connect_timeout": _CONNECT_TIMEOUT_SECONDS,
        "ssl": _mysql_tls(saved | ({"ssl_mode": ""} if "ssl_ca" in options else {}) | options),
        "allow_public_key_retrieval": True,  # MySQL 8 needs it for a password without TLS
        "autocommit": None,
        "conv": {_MYSQL_BIT: int.from_bytes},  # the rest stays text, for polars to convert
    }


def _mysql_tls(settings: dict[str, str]) -> dict[str, Any] | None:
    """Return how to encrypt, or None not to. With no mode, a file of certificates asks for all."""

    def is_on(name: str) -> bool:  # MariaDB's switches
        return settings.get(name, "0").lower() not in ("0", "off", "false")

    names = ("ca", "capath", "cert", "key", "cipher")
    tls = {name: settings[f"ssl_{name}"] for name in names if settings.get(f"ssl_{name}")}
    usual = "REQUIRED" if is_on("ssl") else "DISABLED"
    if tls or is_on("ssl_verify_server_cert"):
        usual = "VERIFY_IDENTITY"
    if (mode := settings.get("ssl_mode", "").upper() or usual) not in _SSL_MODES:
        raise ValueError(f"ssl_mode is one of {', '.join(_SSL_MODES)}")
    if (mode := usual if mode == "PREFERRED" else mode) == "DISABLED":
        return None
    verified = mode != "REQUIRED" or "ca" in tls
    return tls | {"verify_mode": verified, "check_hostname": mode == "VERIFY_IDENTITY"}


def _mysql_settings(path: Path, including: tuple[Path, ...] = ()) -> dict[str, str]:
    """Read the `[client]` section of an option file, and of the files that it includes."""
    settings: dict[str, str] = {}
    if path in including or not os.access(path, os.R_OK) or not path.is_file():
        return settings
    section = ""
    for line in map(str.strip, path.read_text("utf-8-sig", "replace").splitlines()):
        if included := re.fullmatch(r"!include(dir)?\s+(.+)", line):
            place = path.parent / included[2]
            for file in sorted(place.glob("*.cnf")) if included[1] else [place]:
                settings |= _mysql_settings(file.resolve(), (*including, path))
        elif line.startswith("["):
            section = line[1:].partition("]")[0].strip().lower()
        elif section == "client" and (found := _MYSQL_SETTING.fullmatch(line)):
            name, *values = found.groups()
            settings[name.replace("-", "_")] = "".join(filter(None, values))
    return settings


SERVERS: dict[str, tuple[str, Callable[[str, str], pl.DataFrame]]] = {
    **dict.fromkeys(("postgresql", "postgres"), ("psycopg", _from_postgres)),
    **dict.fromkeys(("mysql", "mariadb"), ("asyncmy.errors", _from_mysql)),
}
"""For each scheme, its driver, and what reads a query from the address after the `://`."""


def _typed(text: pl.Series, kind: str) -> pl.Series:
    """Convert a server's text to its type, where polars has one that loses nothing."""
    text = text.cast(pl.String) if text.dtype == pl.Null else text
    match kind:
        case "int2" | "int4" | "int8":
            whole = text.cast(pl.Int64, strict=False)
            return whole if whole.count() == text.count() else text
        case "float4" | "float8" | "interval" | "money":
            return text.cast(pl.Float64)
        case "numeric":
            return text.str.replace(r"\.0*$|(\.\d*[1-9])0+$", "$1")
        case "bool":
            return text == "t"
        case "date":
            return text.str.to_date("%Y-%m-%d", strict=False)  # `infinity` is no date
        case "timestamp" | "timestamptz":
            form = "%Y-%m-%d %H:%M:%S%.f" + "%#z" * kind.endswith("tz")
            return text.str.to_datetime(form, time_unit="us", strict=False)
        case "utc":
            return _typed(text, "timestamp").dt.replace_time_zone("UTC")
        case "bytea":
            return text.str.strip_prefix("\\x").str.decode("hex")
        case "text[]" | "varchar[]" | "uuid[]":
            return text.str.json_decode(pl.List(pl.String))
    return text


def unended(statement: str) -> str:
    """Return a `statement` without its semicolon, safe to put in brackets after a last comment."""
    return _BEFORE_SEMICOLON.match(statement)[0] + "\n"  # type: ignore[index]


def fetched(description: Any, fetch: Callable[[int], Sequence[Any]]) -> pl.DataFrame:
    """Read all the rows of a cursor, from its `description` and its `fetch` of so many more."""
    names = distinct([column[0] for column in description or ()])
    batches = [pl.DataFrame(schema=names)]
    while rows := fetch(_BATCH_ROWS):
        columns = dict(zip(names, zip(*rows, strict=True), strict=True))
        batches.append(pl.DataFrame(columns, strict=False))
    return pl.concat(batches, how="vertical_relaxed")
