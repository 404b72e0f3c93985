"""The tables of several files, as one."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from recsys.compute.engines import distribute
from recsys.errors import RecsysError
from recsys.reading.formats import delimited, frames
from recsys.reading.formats.cells import PART_LINES, Batch, Table
from recsys.reading.formats.unpack import read_bytes


def parquet_frames(parts: list[Path]) -> list[pl.DataFrame | None]:
    """Return the Parquet parts, read by a cluster's workers if one is in use.

    A part is None if it is of another format, or if its reader cannot see it or make sense of it.
    """

    def read(part: Path) -> pl.DataFrame | None:
        try:
            is_parquet = part.suffix.lower() == ".parquet"
            return frames.read_parquet(part.name, read_bytes(part)) if is_parquet else None
        except RecsysError:
            return None

    return distribute(read, [part.absolute() for part in parts], lambda _, frame: frame)


def joined(name: str, tables: list[Table]) -> Table:
    """Join the parts of a table, which must have the same columns in any order."""
    first = tables[0]
    for table in tables:
        if {*table.columns} != {*first.columns} or (table.typed is None) != (first.typed is None):
            raise RecsysError(
                f"{first.name} has the columns {first.columns[:10]} and {table.name} has "
                f"{table.columns[:10]}, so they are not parts of one table in one format. "
                "Name one file, or a pattern that fits only the parts."
            )
    parts = tuple(table.name for table in tables)
    notices = [f"{name}: read {len(parts):,} file(s), from {parts[0]} to {parts[-1]}."]
    notices += [notice for table in tables[:3] for notice in table.notices]
    whole = replace(first, name=name, notices=tuple(notices), parts=parts, batches=())

    def aligned(position: int, batch: Batch) -> pl.LazyFrame:
        cells = (
            tables[position].cell(name).alias(str(at)) for at, name in enumerate(first.columns)
        )
        return batch().select(pl.col("line").cast(pl.Int64) + position * PART_LINES, *cells)

    rows = pl.concat(aligned(at, table.rows.clone) for at, table in enumerate(tables))
    if first.typed is None:
        batches = (
            partial(aligned, at, batch)
            for at, table in enumerate(tables)
            for batch in table.batches or [table.rows.clone]
        )
        return replace(whole, rows=rows, batches=tuple(batches))
    try:
        typed = pl.concat(map(_with_folders, tables), how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise RecsysError(f"The parts of {name} differ in their types ({error}).") from error
    lines = rows.select("line").collect().to_series()
    rows = delimited.trimmed(frames.as_text(typed)).with_columns(lines)
    return replace(whole, header=typed.columns, rows=rows, typed=typed)


def _with_folders(table: Table) -> pl.DataFrame:
    """A folder such as `day=2024-01-31` stands for a column."""
    keys = re.findall(r"([^/\\=]+)=([^/\\]*)(?=[/\\])", table.name)
    folders = {key: pl.lit(unquote(value)) for key, value in keys if key not in table.columns}
    return pl.DataFrame(table.typed).with_columns(**folders)
