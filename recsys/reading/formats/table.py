"""The one reader of tables: any file, upload or data frame becomes named columns of text."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from recsys.reading.formats import batches, database, delimited, frames
from recsys.reading.formats.cells import PART_LINES, Batch, Table, is_hole
from recsys.reading.formats.frames import Frame
from recsys.reading.formats.header import SAMPLE_ROWS, EmptyTable, Layout, find_layout, plain
from recsys.reading.formats.parts import joined, parquet_frames
from recsys.reading.formats.query import names_in, queried
from recsys.reading.formats.unpack import (
    ZIP,
    Source,
    Upload,
    is_uri,
    name_of,
    parts_of,
    read_bytes,
    start_of,
    zip_members,
)

__all__ = ["Frame", "Source", "Table", "Upload", "is_hole", "read_table", "zip_members"]

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


def read_table(
    source: "Source | Frame",
    *,
    encoding: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    names: Collection[str] | None = None,
    query: str | None = None,
    open_ended: bool = False,
) -> Table:
    """Read text, JSON, Parquet, xlsx, SQLite or DuckDB, packed or in parts; a URI; or a frame.

    A `query` is run by a database itself, and on any other source after it is read.
    The separator and whether there is a header are found unless given. `names` are column names
    to expect: with them, a first row of other words above more words is data and not a header.
    With `open_ended`, a last column of text after only numbers may hold the separator unquoted.
    """
    read = partial(
        read_table, encoding=encoding, separator=separator, header=header, open_ended=open_ended
    )
    if query and not is_database(source):
        table = read(source, names=names and {*names, *names_in(query)})
        return replace(_from_query(table, queried(table, query)), notices=table.notices)
    if not isinstance(source, Source):
        return _from_frame("the data frame", frames.to_polars(source))
    name = name_of(source)
    if is_uri(source):
        return _from_frame(name, database.read_uri(str(source), query))
    if parts := parts_of(source):
        tables = [
            read(part, names=names, query=query)
            if frame is None or query
            else _from_frame(name_of(part), frame)
            for part, frame in zip(parts, parquet_frames(parts), strict=True)
        ]
        return joined(name, tables)
    path = Path(source) if isinstance(source, str | Path) else None
    if path and database.is_file(path):
        return _from_frame(name, database.read_file(name, path, query))
    known = None if names is None else {plain(name) for name in names} - {""}
    pieces, notices = batches.pieces_on_disk(path) if path and not encoding else [], tuple[str]()
    if not pieces or frames.JSON.match(pieces[0]()):
        raw = read_bytes(source)
        if database.FILE.match(raw):
            return _from_frame(name, database.read_file(name, raw, query))
        if raw.startswith(b"PAR1"):
            return _from_frame(name, frames.read_parquet(name, raw))
        if raw.startswith((ZIP, _OLD_WORKBOOK)):
            return _from_workbook(name, raw, known, header)
        raw, notices = delimited.decode(name, raw, encoding)
        if frames.JSON.match(raw):
            return _from_frame(name, frames.read_json(name, raw))
        delimited.check_line_lengths(name, raw)
        pieces = batches.pieces_in_memory(raw)
    separator, sample = delimited.sample_records(pieces[0](), separator, known)
    layout = find_layout(name, sample, known, header)
    rows = batches.parsed(name, pieces, separator, layout, open_ended)
    return _from_batches(name, rows, layout, separator, notices)


def is_database(source: "Source | Frame") -> bool:
    """Say whether a source, or the first of its parts, runs its own queries."""
    if not isinstance(source, Source):
        return False
    if is_uri(source):
        return True
    parts = parts_of(source)
    return bool(database.FILE.match(start_of(parts[0] if parts else source)))


def _from_workbook(
    name: str, raw: bytes, known: Collection[str] | None, header: bool | None
) -> Table:
    rows, notices = frames.read_sheet(name, raw)
    rows = delimited.trimmed(rows).collect().lazy()
    top = rows.head(SAMPLE_ROWS).fill_null("").collect().rows()
    layout = find_layout(name, [(line, cells) for line, *cells in top], known, header)
    rows = delimited.filled(rows.slice(layout.first_line - 1))
    return _from_batches(name, [rows.clone], layout, None, notices)


def _from_batches(
    name: str, parts: list[Batch], layout: Layout, separator: str | None, notices: tuple[str, ...]
) -> Table:
    """A table of one batch is parsed once and kept. A larger one is parsed whenever it is used."""
    if layout.titles:
        notices += (f"{name}: skipped {layout.titles} row(s) of text above the data.",)
    header = layout.header or [f"column {at + 1}" for at in range(layout.width)]
    made = partial(Table, name, header, layout.header is not None, notices=notices)
    if len(parts) == 1:
        return made(parts[0]().collect().lazy(), separator)
    schema = parts[0]().collect_schema()
    rows = pl.defer(lambda: pl.concat(batch().collect() for batch in parts), schema=schema)
    return made(rows, separator, batches=tuple(parts))


def _from_query(table: Table, results: list[pl.DataFrame]) -> Table:
    if len(results) == 1:
        return _from_frame(table.name, results[0])
    whole = _from_frame(table.name, pl.concat(filter(len, results), how="vertical_relaxed"))
    lines = pl.concat(
        pl.int_range(1, len(rows) + 1, eager=True) + at * PART_LINES
        for at, rows in enumerate(results)
    )
    return replace(whole, rows=whole.rows.with_columns(line=lines), parts=table.parts)


def _from_frame(name: str, frame: pl.DataFrame) -> Table:
    if not frame.width:
        raise EmptyTable(f"{name} has no columns. Check how it was made.")
    numbered = all(re.fullmatch(r"(column_)?\d+", column) for column in frame.columns)
    rows = delimited.trimmed(frames.as_text(frame))
    return Table(name, frame.columns, not numbered, rows, typed=frame)
