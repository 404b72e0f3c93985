"""A query on a file runs in an empty SQLite database in memory, which can reach nothing else."""

import re
import sqlite3
from contextlib import closing, suppress
from itertools import pairwise

import polars as pl

from recsys.errors import RecsysError
from recsys.reading.formats.cells import PART_LINES, Table, is_hole
from recsys.reading.formats.database_servers import fetched

_READING = (
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_QUOTED = re.compile(r"""'[^']*'|--[^\n]*|"((?:[^"]|"")*)\"""")
_NO_NUMBER = r"^[-+]?0\d|^\+|\d{16}|\d[eE]\d"
"""An id such as 007 stays text, although it could be read as a number."""


def names_in(query: str) -> list[str]:
    """Return the words of a query that may name columns, which help to find a file's header."""
    return [quoted or bare for quoted, bare in re.findall(r"""'[^']*'|"([^"]*)"|(\w+)""", query)]


def queried(table: Table, query: str) -> list[pl.DataFrame]:
    """Run one SELECT on a `table`, which it calls `events` or `items`.

    The result has a frame for each of the table's files, by which their overlaps can be found,
    unless the query combines rows of several. Then it has one.
    """
    names = _names(table)
    used: set[str] = set()

    def authorize(action: int, _: str | None, column: str | None, *__: str | None) -> int:
        if action == sqlite3.SQLITE_READ:
            used.add(column or "")
        return sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY

    # SQLite takes a name in double quotes for text if it is misspelt, but not one in backticks.
    query = _QUOTED.sub(lambda m: m[0] if m[1] is None else _quote(m[1].replace('""', '"')), query)
    try:
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
            connection.set_progress_handler(lambda: 0, 100_000)  # where Python can notice Ctrl-C
            _create(connection, dict.fromkeys(names, "TEXT"))
            connection.execute("CREATE VIEW items AS SELECT * FROM events")
            with suppress(sqlite3.Error):  # their first use would be refused as a change of schema
                connection.execute("SELECT 1 FROM json_each('[]'), json_tree('[]')")
            connection.set_authorizer(authorize)
            connection.execute(f"EXPLAIN {query}").close()

            def run(rows: pl.DataFrame) -> pl.DataFrame:
                connection.set_authorizer(None)
                _fill(connection, names, rows)
                connection.set_authorizer(authorize)
                cursor = connection.execute(query)
                return fetched(cursor.description, cursor.fetchmany)

            # Only the columns that the query reads are copied.
            copied = [name for name in names if name in used] or [*names][:1]
            cells = _cells(table, {name: names[name] for name in copied})
            whole = run(cells)
            if len(table.parts) < 2 or whole.is_empty():
                return [whole]
            files = table.select(pl.col("line") // PART_LINES).to_series()
            ends = [files.search_sorted(at) for at in range(len(table.parts) + 1)]
            apart = [run(cells[start:end]) for start, end in pairwise(ends)]
            return apart if _same_rows(whole, apart) else [whole]
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        reason = str(error).rstrip(".").replace("not authorized", "a file is only ever read")
        raise RecsysError(
            f"Cannot run the query on {table.name}: {reason}. The file is the table `events`, "
            f"with the columns {', '.join(map(repr, [*names][:20]))}.",
            query="Give one SELECT",
        ) from error


def _names(table: Table) -> dict[str, str]:
    """Give each column a name that is distinct in SQL, where case does not count."""
    names: dict[str, str] = {}
    for at, column in enumerate(table.columns, 1):
        repeated = column.lower() in map(str.lower, names)
        names[column if column and table.has_header and not repeated else f"column{at}"] = column
    return names


def _quote(name: str) -> str:
    return "`{}`".format(name.replace("`", "``"))


def _create(connection: sqlite3.Connection, types: dict[str, str]) -> None:
    columns = ", ".join(f"{_quote(name)} {kind}" for name, kind in types.items())
    connection.execute("DROP TABLE IF EXISTS events")
    connection.execute(f"CREATE TABLE events ({columns})")


def _same_rows(whole: pl.DataFrame, parts: list[pl.DataFrame]) -> bool:
    joined = pl.concat([whole.clear(), *filter(len, parts)], how="vertical_relaxed")
    return joined.hash_rows().sort().equals(whole.hash_rows().sort())


def _cells(table: Table, names: dict[str, str]) -> pl.DataFrame:
    texts = table.select(*map(table.cell, names.values()))
    return pl.DataFrame(
        {n: _typed(table, names[n], text) for n, text in zip(names, texts, strict=True)}
    )


def _fill(connection: sqlite3.Connection, names: dict[str, str], cells: pl.DataFrame) -> None:
    numeric = {name: "NUMERIC" for name, kind in cells.schema.items() if kind.is_numeric()}
    _create(connection, dict.fromkeys(names, "TEXT") | numeric)
    listed, marks = ", ".join(map(_quote, cells.columns)), ", ".join("?" * cells.width)
    rows = cells.iter_rows()
    connection.execute("BEGIN")
    connection.executemany(f"INSERT INTO events ({listed}) VALUES ({marks})", rows)
    connection.execute("COMMIT")


def _typed(table: Table, column: str, text: pl.Series) -> pl.Series:
    """A column of numbers is compared as numbers. Any other stays as it was typed."""
    filled = text.filter(~is_hole(text))
    is_code = filled.str.replace(r"\.\d+$", "").str.contains(_NO_NUMBER).any()
    if len(filled) and filled.str.contains(r"^[-−+.,\d]").all() and not is_code:
        with suppress(RecsysError):
            return table.parse_numbers(column, text)
    return text
