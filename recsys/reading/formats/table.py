"""The one reader of tables: any file, upload or data frame becomes named columns of text."""

import re
from collections.abc import Collection
from functools import partial
from pathlib import Path

import polars as pl

from recsys.errors import RecsysError
from recsys.reading.formats import database, delimited, frames
from recsys.reading.formats.cells import Table, is_hole
from recsys.reading.formats.frames import Frame
from recsys.reading.formats.header import SAMPLE_ROWS, EmptyTable, Layout, find_layout, plain
from recsys.reading.formats.parts import joined, parquet_frames
from recsys.reading.formats.unpack import (
    ZIP,
    Source,
    Upload,
    is_uri,
    name_of,
    parts_of,
    read_bytes,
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

    A database takes a `query`.
    The separator and whether there is a header are found unless given. `names` are column names
    to expect: with them, a first row of other words above more words is data and not a header.
    With `open_ended`, a last column of text after only numbers may hold the separator unquoted.
    """
    if not isinstance(source, Source):
        return _from_frame("the data frame", frames.to_polars(source))
    name = name_of(source)
    if is_uri(source):
        return _from_frame(name, database.read_uri(str(source), query))
    if parts := parts_of(source):
        read = partial(read_table, encoding=encoding, separator=separator, header=header)
        tables = [
            read(part, names=names, query=query, open_ended=open_ended)
            if frame is None or query
            else _from_frame(name_of(part), frame)
            for part, frame in zip(parts, parquet_frames(parts), strict=True)
        ]
        return joined(name, tables)
    if isinstance(source, str | Path) and database.is_file(Path(source)):
        return _from_frame(name, database.read_file(name, Path(source), query))
    known = None if names is None else {plain(name) for name in names} - {""}
    raw = read_bytes(source)
    if database.FILE.match(raw):
        return _from_frame(name, database.read_file(name, raw, query))
    if query:
        raise RecsysError(f"{name} is no database, so it takes no query. Leave the query out.")
    if raw.startswith(b"PAR1"):
        return _from_frame(name, frames.read_parquet(name, raw))
    if raw.startswith((ZIP, _OLD_WORKBOOK)):
        rows, notices = frames.read_sheet(name, raw)
        rows = delimited.trimmed(rows).collect().lazy()
        top = rows.head(SAMPLE_ROWS).fill_null("").collect().rows()
        layout = find_layout(name, [(line, cells) for line, *cells in top], known, header)
        return _from_rows(name, rows.slice(layout.first_line - 1), layout, None, notices)
    raw, notices = delimited.decode(name, raw, encoding)
    if frames.JSON.match(raw):
        return _from_frame(name, frames.read_json(name, raw))
    delimited.check_line_lengths(name, raw)
    separator, sample = delimited.sample_records(raw, separator, known)
    layout = find_layout(name, sample, known, header)
    rows = delimited.scan_rows(name, raw, separator, layout, open_ended)
    return _from_rows(name, rows, layout, separator, notices)


def _from_rows(
    name: str,
    rows: pl.LazyFrame,
    layout: Layout,
    separator: str | None,
    notices: tuple[str, ...] = (),
) -> Table:
    if layout.titles:
        notices += (f"{name}: skipped {layout.titles} row(s) of text above the data.",)
    header = layout.header or [f"column {at + 1}" for at in range(layout.width)]
    filled = pl.any_horizontal(pl.exclude("line").is_not_null())
    rows, start = rows.filter(filled), rows.head(2 * SAMPLE_ROWS).filter(filled)
    return Table(name, header, layout.header is not None, rows, separator, None, notices, (), start)


def _from_frame(name: str, frame: pl.DataFrame) -> Table:
    if not frame.width:
        raise EmptyTable(f"{name} has no columns. Check how it was made.")
    numbered = all(re.fullmatch(r"(column_)?\d+", column) for column in frame.columns)
    rows = delimited.trimmed(frames.as_text(frame))
    return Table(name, frame.columns, not numbered, rows, typed=frame)
