"""A table as named columns of text, whatever it was read from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from recsys.compute.threads import parallel
from recsys.dataset.parsing import MARK, bare_marks, with_points
from recsys.errors import RecsysError
from recsys.reading.formats import delimited, frames
from recsys.reading.formats.header import HOLES, SAMPLE_ROWS, plain
from recsys.reading.missing import Missing, stated_codes

PART_LINES = 2**32
"""A joined table's `line` is the position of its file times this, plus the line in that file."""
_TOTALS = ("total", "totals", "grandtotal", "sum")
_JUDGED_ROWS, _JUDGED_PLACES = 3000, 10

Batch = Callable[[], pl.LazyFrame]
"""A batch reads some of a table's rows when it is called."""


@dataclass(frozen=True)
class Table:
    """Trimmed text, null where a cell is empty. A file's empty rows are left out."""

    name: str
    header: list[str]
    """As typed; `column 1` and so on where there is no header."""
    has_header: bool
    rows: pl.LazyFrame = field(repr=False)
    """Columns `line`, `0`, `1`... Lazy, so that a large file is never held as cells of text."""
    separator: str | None = None
    typed: pl.DataFrame | None = field(default=None, repr=False)
    """The data frame or Parquet table that the text was made from."""
    notices: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    """The names of its files, if there are several."""
    batches: tuple[Batch, ...] = field(default=(), repr=False)
    """The same rows as `rows`, where they are too many to hold at once."""

    @cached_property
    def columns(self) -> list[str]:
        return frames.distinct(self.header)

    @cached_property
    def frame(self) -> pl.DataFrame:
        frame = self.select(pl.exclude("line"))
        frame.columns = self.columns
        return frame

    def noting(self, notice: str) -> "Table":
        return replace(self, notices=(*self.notices, notice))

    def cell(self, column: str) -> pl.Expr:
        """Return a column, for `select`."""
        return pl.col(str(self.columns.index(column)))

    @cached_property
    def top(self) -> pl.DataFrame:
        """The first rows of `frame`."""
        for rows in self.each_batch():
            if len(top := rows.drop("line").head(SAMPLE_ROWS).collect()):
                break
        top.columns = self.columns
        return top

    @cached_property
    def sample(self) -> "Table":
        """A small table whole, or else runs of rows from all over it, by which to judge it."""
        if self.typed is not None:
            rows = delimited.trimmed(frames.as_text(self.typed[_runs(len(self.typed))])).collect()
        elif self.batches:
            some = self.batches[:: -(-len(self.batches) // _JUDGED_PLACES)]
            rows = pl.concat(batch().head(_JUDGED_ROWS // len(some)).collect() for batch in some)
        else:
            rows = self.rows.collect()
            rows = rows[_runs(len(rows))]
        return Table(self.name, self.header, self.has_header, rows.lazy(), self.separator)

    def each_batch(self) -> Iterator[pl.LazyFrame]:
        return (batch() for batch in self.batches) if self.batches else iter([self.rows])

    def first(self, column: str) -> pl.Series:
        """Return a column of `top`, with no name that polars could take for a pattern."""
        return self.top[column].alias("")

    def called(self, column: str) -> str:
        """Return a column's name in quotes, or its number, for a message."""
        return repr(column) if self.has_header else f"column {self.columns.index(column) + 1}"

    def sampled(self, column: str, values: pl.Series | None = None) -> str:
        """Return a column's name with its first value, or the first of `values`, for a notice."""
        name = self.called(column)
        values = (self.first(column) if values is None else values).drop_nulls()
        return f"{name} ({values[0].removesuffix('.000000')[:30]!r})" if len(values) else name

    def scan(self, ids: Mapping[str, str], figures: Mapping[str, str] = {}) -> pl.DataFrame:
        """Read some columns under new names, in one pass and without holding them as text.

        Ids take four bytes each, or stay a frame's numbers. Figures are null unless plain numbers.
        """
        kinds = {name: pl.Categorical(pl.Categories.random()) for name in ids}
        found, cells = {}, []
        for name, column in {**ids, **figures}.items():
            own = None if self.typed is None else self.typed[column].alias(name)
            if own is not None and name in ids and (own.dtype.is_integer() or own.dtype.is_float()):
                found[name] = own
            elif own is not None and name in ids and own.dtype in (pl.String, pl.Categorical):
                found[name] = own.cast(pl.String).cast(kinds[name])
            elif own is not None and name not in ids and not own.dtype.is_nested():
                found[name] = frames.as_floats(own)
            else:
                cell = self.cell(column).alias(name)
                cells.append(cell if name in ids else cell.cast(pl.Float64, strict=False))

        def read(batch: Batch) -> list[pl.Series]:
            parts = batch().select(cells).collect()
            return [_narrowed(p, kinds[p.name]) if p.name in kinds else p for p in parts]

        batches = (self.batches or [self.rows.clone]) if cells else []
        for some in map(list, zip(*parallel(read, batches), strict=True)):
            name = some[0].name
            if len({part.dtype for part in some}) > 1:
                some = [part.cast(pl.String).cast(kinds[name]) for part in some]
            found[name] = pl.concat(some, rechunk=False)
        return pl.DataFrame(found)

    def select(self, *cells: pl.Expr) -> pl.DataFrame:
        """Work out some `cells`, each from its own row alone."""
        return pl.concat(rows.select(cells).collect() for rows in self.each_batch())

    def text(self, column: str) -> pl.Series:
        return self.select(self.cell(column)).to_series()

    def line(self, row: int) -> int:
        """Return the line of the file on which a row starts."""
        return self.select(pl.col("line"))["line"][row]

    def place(self, row: int) -> str:
        part, line = divmod(self.line(row), PART_LINES)
        return f"{(self.parts or [self.name])[part]}, {'line' if self.separator else 'row'} {line}"

    def error(self, row: int, problem: str, **remedies: str) -> RecsysError:
        return RecsysError(f"{self.place(row)}: {problem}", **remedies)

    def refuse_totals(self, labels: pl.Series) -> None:
        """Refuse a last row that a whole column of labels or ids marks as the sum of the others."""
        last = str(labels[-1]) if len(labels) else ""
        if plain(last) in _TOTALS and (labels.cast(pl.String) == last).sum() == 1:
            raise self.error(len(labels) - 1, f"{last!r} marks a row of totals. Delete the row.")

    def find(self, *usual_names: str) -> str | None:
        """Return the column with the first of these names, in any case, spacing and punctuation."""
        for name in usual_names if self.has_header else ():
            found = self._places.get(plain(name), [])
            if len(found) > 1:
                raise RecsysError(
                    f"{self.name}: columns {found[0] + 1} and {found[1] + 1} are both called "
                    f"{self.header[found[0]]!r}. Rename or remove one."
                )
            if found:
                return self.columns[found[0]]
        return None

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for at, name in enumerate(self.header):
            places.setdefault(plain(name), []).append(at)
        return places

    def numbers(
        self,
        column: str,
        missing: Missing = (),
        figures: pl.Series | None = None,
        *,
        accounts: bool = False,
        marks: bool = False,
    ) -> pl.Series:
        """Read a column as floats, with null for a cell that is empty, NA or one of `missing`.

        `figures` is the column from `scan`, if it is at hand. In `accounts`, (3) and 3- are -3.
        Among `marks`, 4/5 is 4.
        """
        codes, words = stated_codes(missing)
        if figures is None and self.typed is not None:
            figures = self.scan({}, {"figures": column}).to_series()
        holes = 0 if self.typed is None else self.typed[column].null_count()
        whole = figures is not None and figures.is_finite().sum() + holes == len(figures)
        if figures is None or not whole or self._decimal_mark != ".":
            text = self.text(column)
            if accounts:
                text = text.str.replace(r"^\((\d.*)\)$|^(\d.*)-$", "-${1}${2}")
            if marks and text.str.contains(MARK).any():
                text = bare_marks(text)
            if words:
                text = text.set(
                    text.str.to_lowercase()
                    .str.replace_all(r"\s+", " ")
                    .is_in(words)
                    .fill_null(False),
                    None,
                )
            figures = self.parse_numbers(column, text)
        return figures.set(figures.is_in(codes).fill_null(False), None) if codes else figures

    def parse_numbers(self, column: str, typed: pl.Series) -> pl.Series:
        """Do what `numbers` does, from the column's text."""
        values = typed.cast(pl.Float64, strict=False)
        if values.is_finite().sum() == typed.count() and self._decimal_mark == ".":
            return values
        text, unclear = with_points(typed.set(is_hole(typed), None), self._decimal_mark)
        if len(unclear):
            raise self.error(
                unclear[0],
                f"the mark in {typed[unclear[0]]!r} could part decimals or thousands. "
                "Write the column with decimal points and no thousands marks.",
            )
        values = text.cast(pl.Float64, strict=False)
        wrong = text.is_not_null() & ~values.is_finite().fill_null(False)
        if wrong.any():
            row = wrong.arg_true()[0]
            raise self.error(
                row,
                f"{typed[row][:80]!r} in column {column!r} is not a finite number. "
                "Write a number, or leave the cell empty.",
                missing='If it is a code for "no value", name it',
            )
        return values

    @cached_property
    def _decimal_mark(self) -> str | None:
        """Semicolons come from countries of either custom, so the cells must show which."""
        if self.separator != ";":
            return "."
        cells = pl.concat(column.alias("") for column in self.top)
        if cells.str.contains(r"^-?[\d.]+,\d+$").any():
            return ","
        return "." if cells.str.contains(r"^-?(?:\d*\.(?:\d\d?|\d{4,})|0\.\d+)$").any() else None


def is_hole(text: pl.Series) -> pl.Series:
    """Mark the cells that are empty or say that there is no value."""
    return text.str.to_lowercase().is_in(HOLES).fill_null(True)


def _runs(count: int) -> np.ndarray:
    """Choose the rows of a sample. Neighbours stay together, as the lines of an order must."""
    if count <= _JUDGED_ROWS:
        return np.arange(count)
    starts = np.arange(_JUDGED_PLACES) * (count // _JUDGED_PLACES)
    return (starts[:, None] + np.arange(_JUDGED_ROWS // _JUDGED_PLACES)).ravel()


def _narrowed(ids: pl.Series, categories: pl.DataType) -> pl.Series:
    """Hold ids as numbers if that keeps their spelling, which is quicker than as `categories`."""
    numbers = ids.cast(pl.UInt32, strict=False)
    if numbers.null_count() == ids.null_count() and ((ids >= "1") | (ids == "0")).all():
        return numbers
    return ids.cast(categories)
