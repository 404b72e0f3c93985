"""A table's cells in one block, so that no step takes a query for each of 50,000 columns."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from recsys.errors import RecsysError
from recsys.reading.formats import delimited, frames
from recsys.reading.formats.header import find_layout
from recsys.reading.formats.table import Frame, Source, Table, Upload, is_hole, read_table
from recsys.reading.formats.unpack import name_of, read_bytes

MOST_ON_BOTH_SIDES = 10_000
_BYTES_PER_CELL, _TRIFLING_BYTES = 48, 2**28
_DIRECT_FROM = 20  # columns; with fewer, the general reader is as quick


@dataclass(frozen=True)
class Sheet:
    table: Table
    """For the names and the messages. Its `rows` may hold only the lines' numbers."""
    cells: pl.Series | None
    """A file's text, row after row. A frame's cells are in `table.typed`."""

    @property
    def width(self) -> int:
        return len(self.table.header)

    def original(self, at: int) -> pl.Series:
        if self.cells is not None:
            return self.cells.gather_every(self.width, at)
        assert self.table.typed is not None
        return self.table.typed.to_series(at).alias("")  # polars takes a name like * for a pattern

    def text(self, at: int) -> pl.Series:
        if self.cells is not None:
            return self.original(at)
        return delimited.trimmed(frames.as_text(self.original(at).to_frame("0"))).collect()["0"]

    @cached_property
    def figures(self) -> np.ndarray:
        """NaN for each cell that is not a number as a program writes one."""
        if self.cells is not None:
            return self.cells.cast(pl.Float64, strict=False).to_numpy().reshape(-1, self.width)
        assert self.table.typed is not None
        figures = np.full(self.table.typed.shape, np.nan, order="F")
        for at, column in enumerate(self.table.typed):
            if column.dtype.is_numeric():
                figures[:, at] = column.to_numpy()
        return figures

    def settled(self) -> np.ndarray:
        """For each column, whether its `figures` say all: it has only those and holes."""
        figures = self.figures
        if self.cells is None:
            assert self.table.typed is not None
            numeric = [kind.is_numeric() for kind in self.table.typed.dtypes]
            return numeric & ~np.isinf(figures).any(axis=0)
        others, wholes = (
            np.flatnonzero(x) for x in (~np.isfinite(figures), figures == figures.round())
        )
        words = others[~is_hole(self.cells.gather(others)).to_numpy()]
        codes = wholes[self.cells.gather(wholes).str.contains(r"^0\d+$").to_numpy()]
        odd = np.append(words, codes)
        if self.table.separator == ";":  # where 1.500 may be fifteen hundred
            odd = np.append(odd, self.cells.str.contains(r"^[-+]?[1-9]\d?\d?\.\d{3}$").arg_true())
        return np.bincount(odd % self.width, minlength=self.width) == 0

    def under_first_row(self) -> "Sheet":
        """With the first row of text taken for the header."""
        assert self.cells is not None
        header, rest = self.cells[: self.width].fill_null("").to_list(), self.without_first(1)
        return Sheet(replace(rest.table, header=header, has_header=True), rest.cells)

    def without_first(self, count: int) -> "Sheet":
        typed = None if self.table.typed is None else self.table.typed[count:]
        table = replace(self.table, rows=self.table.rows.slice(count), typed=typed)
        return Sheet(table, None if self.cells is None else self.cells[count * self.width :])


def open_sheet(source: "Source | Frame", encoding: str | None) -> Sheet:
    if not isinstance(source, Source):
        frame = _to_polars(source)
        if not frame.width:
            raise RecsysError("The data frame has no columns. Check how it was made.")
        lines = pl.LazyFrame({"line": np.arange(1, len(frame) + 1)})
        return Sheet(Table("the data frame", frame.columns, True, lines, typed=frame), None)
    if sheet := _split_directly(source, encoding):
        return sheet
    table = read_table(source, encoding=encoding)
    if table.typed is not None:
        require_room(table.name, *table.typed.shape)
        return Sheet(table, None)
    require_room(table.name, table.rows.select(pl.len()).collect().item(), len(table.header))
    by_column = pl.concat([column.alias("") for column in table.frame], rechunk=True)
    order = np.arange(len(by_column)).reshape(len(table.header), -1).T.ravel()
    return Sheet(table, by_column.gather(order))


def require_room(name: str, rows: int, columns: int) -> None:
    size = f"{name} has {rows:,} rows and {columns:,} columns"
    if min(rows, columns) > MOST_ON_BOTH_SIDES:
        raise RecsysError(f"{size}. One of the two must be at most {MOST_ON_BOTH_SIDES:,}.")
    if (wanted := _BYTES_PER_CELL * rows * columns) < _TRIFLING_BYTES:
        return
    from recsys.completion import memory  # it loads the solvers, which PCA does without

    if wanted > (free := memory.available()):
        raise RecsysError(
            f"{size}, which need about {wanted / 1e9:.1f} GB, and {free / 1e9:.1f} GB of memory is "
            "free. Keep fewer."
        )


def _to_polars(frame: Frame) -> pl.DataFrame:
    """A pandas frame of one numeric type is converted whole, and not column by column."""
    shape: tuple[int, ...] = getattr(frame, "shape", ())
    if len(shape) == 2:
        require_room("The data frame", *shape)
    if isinstance(frame, pl.DataFrame):
        return frame
    if isinstance(frame, pl.LazyFrame) or len(shape) != 2 or shape[1] < _DIRECT_FROM:
        return frames.to_polars(frame)
    if {str(kind) for kind in set(getattr(frame, "dtypes", ()))} not in ({"float64"}, {"int64"}):
        return frames.to_polars(frame)
    start = frames.to_polars(frame.iloc[:, :1])  # with the index, if it says anything
    names = frames.distinct([*start.columns, *map(str, frame.columns[1:])])
    rest = zip(names[start.width :], np.asfortranarray(frame).T[1:], strict=True)
    return pl.DataFrame([*start, *(pl.Series(name, cells) for name, cells in rest)])


def _split_directly(source: Source, encoding: str | None) -> Sheet | None:
    """The cells that `read_table` would give, for a file in which every separator parts two."""
    name = name_of(source)
    is_file = isinstance(source, Upload) or Path(name).is_file()
    if not is_file or not re.search(r"(?i)\.(csv|tsv|txt)(\.gz)?$", name):
        return None
    raw = read_bytes(source)
    if re.match(rb"PAR1|PK|SQLite|\xd0\xcf|\s*[\[{]", raw):  # not what its name says
        return None
    raw, notices = delimited.decode(name, raw, encoding)
    delimited.check_line_lengths(name, raw)
    separator, sample = delimited.sample_records(raw, None, None)
    layout = find_layout(name, sample, None, None)
    if separator not in ",\t" or layout.width < _DIRECT_FROM or layout.titles:
        return None
    require_room(name, raw.count(b"\n"), layout.width)
    lines = pl.scan_lines(raw, name="text").with_row_index("line", 1).slice(layout.first_line - 1)
    numbers, rows = lines.filter(pl.col("text") != "").collect()
    rows = rows.str.split(separator)
    if rows.is_empty() or (rows.list.len() != layout.width).any():
        return None
    cells = rows.explode().alias("")
    if b'"' in raw:
        quoted = cells.str.contains('"', literal=True).arg_true()
        if not cells.gather(quoted).str.contains(r'^"[^"\\]*"$').all():
            return None
        cells = cells.scatter(quoted, cells.gather(quoted).str.strip_chars('"'))
    if not raw.isascii() or any(
        c.encode() in raw for c in {*delimited.PADDING} - {separator, "\n"} if c.isascii()
    ):
        cells = delimited.trimmed(pl.LazyFrame({"0": cells})).collect()["0"]
    cells = cells.replace("", None)
    if cells.has_nulls() and cells.is_null().to_numpy().reshape(len(rows), -1).all(axis=1).any():
        return None
    header = layout.header or [f"column {at + 1}" for at in range(layout.width)]
    known = layout.header is not None
    return Sheet(
        Table(name, header, known, numbers.to_frame().lazy(), separator, None, notices), cells
    )
