"""Writing results as CSV that is safe in a spreadsheet, or as exact Parquet."""

import json
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import polars as pl

from recsys.errors import RecsysError
from recsys.storage.atomic import check_writable, replacing

# Apostrophes already in front of a formula sign get one more, so that a reader can undo the guard.
_FORMULA = r"^'*\s*[=+\-@]|^[\t\r]"
GUARD = r"^'('*\s*[=+\-@])"
"""Finds that apostrophe again; the group is what it stood before."""
_NUMBER = r"^[+-][.,]?[0-9]+([., ][0-9]+)*\.?([eE][+-]?[0-9]+)? ?%?$"


def check_table_path(path: str | Path) -> None:
    """Refuse a `path` that `write_table` would refuse, before the work is done."""
    if Path(path).suffix.lower() not in (".csv", ".parquet"):
        raise RecsysError(f"Cannot tell the format of {path}. End its name in .csv or .parquet.")
    check_writable(path)


def write_table(frames: pl.DataFrame | Iterable[pl.DataFrame], path: str | Path) -> None:
    """Write `frames`, one or a stream with one schema, to a `path` ending in .csv or .parquet."""
    check_table_path(path)
    stream = iter([frames] if isinstance(frames, pl.DataFrame) else frames)
    first = next(stream, pl.DataFrame())
    with replacing(path) as file:
        if Path(path).suffix.lower() == ".csv":
            file.write(csv_bytes(first))
            file.writelines(csv_bytes(frame, header=False) for frame in stream)
        else:
            from pyarrow.parquet import ParquetWriter  # slow to import, and seldom needed

            with ParquetWriter(file, first.to_arrow().schema, compression="zstd") as writer:
                for frame in chain([first], stream):
                    writer.write_table(frame.to_arrow())


def csv_bytes(frame: pl.DataFrame, *, header: bool = True) -> bytes:
    """A `frame` as UTF-8 CSV, with its `header` or not, in which no text runs as a formula."""
    names = _guarded(pl.Series(frame.columns, dtype=pl.String))
    cells = pl.DataFrame({name: _cells(c) for c, name in zip(frame, names, strict=True)})
    return cells.write_csv(include_header=header).encode()


def _cells(column: pl.Series) -> pl.Series:
    column = column.alias("")  # polars would read a name such as ^a$ as a pattern
    if column.dtype == pl.List(pl.String):
        column = column.list.join("|")
    elif column.dtype.is_nested():
        texts = [
            None if cell is None else json.dumps(cell, ensure_ascii=False, default=str)
            for cell in column.to_list()
        ]
        column = pl.Series(texts, dtype=pl.String)
    is_text = isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)
    return _guarded(column.cast(pl.String)) if is_text else column


def _guarded(text: pl.Series) -> pl.Series:
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.select(pl.when(runs).then("'" + text).otherwise(text)).to_series()
