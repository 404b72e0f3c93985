"""A table with a row for each case and a column for each measurement, perhaps with holes."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from recsys.errors import RecsysError
from recsys.options import takes
from recsys.options.tables import TableOptions
from recsys.reading.formats.header import HOLES, is_figure
from recsys.reading.formats.table import Frame, Source, is_hole
from recsys.reading.missing import Missing, all_real, code_error, refuse_codes, without_codes
from recsys.tables.answers import is_answer
from recsys.tables.holdout import ranges
from recsys.tables.measurements import (
    chosen,
    empty_columns,
    listed,
    mostly_numbers,
    read_measurements,
)
from recsys.tables.sheet import Sheet, open_sheet, require_room

AnyTable: TypeAlias = "Wide | Source | Frame | np.ndarray"
MOST_GROUPS = 10
"""More colours than this cannot be told apart."""
_MOST_HEADER_ROWS = 3


@dataclass(frozen=True, repr=False)
class Wide:
    columns: list[str]
    """The names of the numeric columns."""
    values: np.ndarray
    """float64, with NaN for a hole."""
    notices: tuple[str, ...] = ()
    sheet: Sheet | None = None
    """The cells as they came; an array has none."""
    positions: dict[str, int] | None = None
    """Where each column, numeric or not, is in the sheet."""

    def __repr__(self) -> str:
        return "Wide({:,} rows, {:,} numeric columns)".format(*self.values.shape)

    @cached_property
    def labels(self) -> list[str]:
        """A name for each row: from the column of labels, or else its number counting from 1."""
        numbers = pl.Series(np.arange(1, len(self.values) + 1)).cast(pl.String)
        ends = str(len(numbers) - 1), str(len(numbers))
        # A column that tells the rows apart is best, unless it only counts them.
        columns = [text for text in self.aside.values() if text.count()]
        columns.sort(key=lambda column: (column.n_unique() < len(column), column[-1] in ends))
        return [*columns, numbers][0].fill_null(numbers).to_list()

    @cached_property
    def aside(self) -> dict[str, pl.Series]:
        """The text of each column that is no measurement."""
        if not self.sheet or not self.positions:
            return {}
        measured, text = {*self.columns}, self.sheet.text
        return {name: text(at) for name, at in self.positions.items() if name not in measured}

    def groups(self, column: str | None) -> pl.Series | None:
        """Each row's group, by a `column`, or else by the first text column that has a few."""
        if column is None:
            few = range(2, min(MOST_GROUPS, len(self.values) // 2) + 1)
            found = (
                text.alias(name)
                for name, text in self.aside.items()
                if text.drop_nulls().n_unique() in few and not mostly_numbers(text)
            )
            return next(found, None)
        if not self.sheet or not self.positions or column not in self.positions:
            raise RecsysError(
                f"There is no column {column!r} to colour by, among {listed([*self.aside])}."
            )
        return _banded(self.sheet.text(self.positions[column])).alias(column)

    def new_rows(self, rows: "np.ndarray | Frame") -> np.ndarray:
        """More rows of the numeric columns, as floats. A frame's columns are found by name."""
        if isinstance(rows, Source):
            raise RecsysError("New rows must be an array or a data frame. Read the file first.")
        if self.sheet and hasattr(rows, "columns"):
            sheet = open_sheet(rows, None)
            positions = {name: at for at, name in enumerate(sheet.table.columns)}
            if absent := [name for name in self.columns if name not in positions]:
                raise RecsysError(f"The rows lack {listed(absent)}. Name them as the table does.")
            settled = sheet.settled()
            for name in self.columns:
                if not settled[positions[name]] and sheet.text(positions[name]).count():
                    raise RecsysError(f"The rows' {name!r} must hold only numbers and holes.")
            rows = sheet.figures[:, [positions[name] for name in self.columns]]
        values = load_wide(np.asanyarray(rows), missing="none").values
        if values.shape[1] != len(self.columns):
            raise RecsysError(f"The rows have {values.shape[1]} columns, not {len(self.columns)}.")
        return values


@takes(TableOptions)
def load_wide(source: AnyTable, **options: Any) -> Wide:
    """Read a table of numbers. Columns of text or ids are set aside.

    Args:
        source: A file, a data frame, or a 2-D array in which NaN is a hole.
    """
    given = TableOptions.of(options)
    if isinstance(source, Wide):
        return _narrowed(source, given)
    if isinstance(source, np.ndarray):
        name, wide = "The array", _narrowed(_from_array(source, given.missing), given)
    else:
        sheet = open_sheet(source, given.encoding)
        name, wide = sheet.table.name, _from_sheet(sheet, given)
    low, high = ranges(wide.values)
    if (endless := np.isinf(low) | np.isinf(high)).any():
        raise RecsysError(
            f"{name}, {wide.columns[endless.argmax()]}: a value is infinite. Make it NaN."
        )
    # Only a column that ends in a negative or whole number, or one of nines, can hold a code.
    ends = np.abs([low, high])
    doubtful = (low == -1) | (low == 0) | ((ends >= 9) & (ends.round(4) == ends)).any(axis=0)
    for at in [] if all_real(given.missing) else np.flatnonzero(doubtful):
        column, where = wide.values[:, at], f"{name}, column {wide.columns[at]!r}"
        refuse_codes(column, where, given.missing)
        if low[at] == 0 and _zero_stands_apart(column):
            raise code_error(column, 0, where)
    return wide


def checked(wide: Wide, rank: int | str | None) -> Wide:
    """The table, unless no method could say anything of it."""
    rows, columns = wide.values.shape
    if rows < 2:
        raise RecsysError("The table has a single row, so nothing varies. Give at least two.")
    if len(empty := empty_columns(wide.values)):
        raise RecsysError(
            f"The column {wide.columns[empty[0]]!r} is wholly empty, so nothing can be said "
            "of it. Delete it, or give some of its values."
        )
    if isinstance(rank, int | np.integer) and rank > min(rows, columns):
        raise RecsysError(
            f"Rank {rank} is more than a table of {rows:,} rows and {columns:,} numeric columns "
            f"can have. Choose at most {min(rows, columns)}."
        )
    return wide


def _banded(text: pl.Series) -> pl.Series:
    """Numbers too many for a colour each become their quarters' ranges. Other text stays."""
    present = text.set(is_hole(text).fill_null(False), None)
    numbers = present.cast(pl.Float64, strict=False)
    if numbers.count() < present.count() or numbers.drop_nulls().n_unique() <= MOST_GROUPS:
        return text
    number = pl.col("number")
    quarter = (4 * (number.rank("min") - 1) // number.count()).alias("quarter")
    low, high = (end.round_sig_figs(6).over("quarter") for end in (number.min(), number.max()))
    frame = pl.DataFrame({"number": numbers}).with_columns(quarter)
    bands = frame.select(pl.format("{}: {} to {}", pl.col("quarter") + 1, low, high))
    return bands.to_series().str.replace_all(r"\.0\b", "")


def _zero_stands_apart(column: np.ndarray) -> bool:
    """Whether some zeros lie far below the other values. Among amounts or counts, they do not."""
    rest, zeros = column[column > 0], np.count_nonzero(column == 0)
    if zeros > len(rest) or rest.min() <= (4 if zeros > 1 else 10) * rest.std():
        return False
    return len(np.unique(rest)) >= 5


def _narrowed(wide: Wide, options: TableOptions) -> Wide:
    if options.columns is None and options.without is None:
        return wide
    names = chosen(wide.columns, options)[0]
    return replace(wide, columns=names, values=wide.values[:, np.isin(wide.columns, names)])


def _from_array(array: np.ndarray, missing: Missing) -> Wide:
    if array.ndim != 2 or array.dtype.kind not in "biuf" or not array.size:
        raise RecsysError(
            f"The array has shape {array.shape} and type {array.dtype}. Pass a 2-D numeric one."
        )
    require_room("The array", *array.shape)
    values = np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    columns = [f"column {at}" for at in range(1, array.shape[1] + 1)]
    return Wide(columns, without_codes(values, missing))


def _from_sheet(sheet: Sheet, options: TableOptions) -> Wide:
    is_text = sheet.cells is not None
    if is_text and not sheet.table.has_header and len(sheet.figures) and _names_columns(sheet):
        sheet = sheet.under_first_row()
    if not len(sheet.figures):
        raise RecsysError(f"{sheet.table.name} has a header but no rows. Export it again.")
    if further := _further_header_rows(sheet):
        sheet = sheet.without_first(further)
    table = sheet.table
    # A separator at the end of each line makes a column with neither a name nor values.
    named = table.header if table.has_header or not is_text else [*table.header[:-1], ""]
    positions = {
        name: at for at, name in enumerate(table.columns) if named[at] or sheet.text(at).count()
    }
    found = read_measurements(sheet, positions, options, is_survey=further > 0)
    if not found.names:
        raise RecsysError(
            f"{table.name} has no column of numbers among {[*positions][:20]}. "
            "Give a table with a column for each measurement, in plain numbers without units."
        )
    aside = Wide(found.names, found.values, (), sheet, positions).aside
    for text in aside.values():
        table.refuse_totals(text)
    holes = np.isnan(found.values)
    blank = holes.all(axis=1)
    labelling = [name for name, text in aside.items() if text.count()]
    if labelling and is_text and blank.any():
        nameless = blank & np.all([text.is_null().to_numpy() for text in aside.values()], 0)
        if nameless.any():
            raise table.error(int(nameless.argmax()), "no label and no numbers. Delete the row.")
    notices = [
        *table.notices,
        f"{table.name}: {len(holes):,} rows, {len(found.names):,} numeric columns, "
        f"{np.count_nonzero(holes):,} empty cells.",
    ]
    if blank.any():
        first = table.place(int(blank.argmax()))
        notices.append(f"{blank.sum():,} row(s) have no numbers at all; the first is {first}.")
    if further:
        notices.append(f"Passed over {further} more row(s) of headings under the header.")
    notices += found.notices
    if labelling:
        notices.append(f"Kept as labels or text: {listed(labelling)}.")
    if is_text and not table.has_header:
        notices.append("The first row is read as data, as it does not look like a header.")
    elif is_text and any(map(is_figure, table.header)):
        notices.append("The first row is read as the header, though it holds numbers.")
    return Wide(found.names, found.values, tuple(notices), sheet, positions)


def _further_header_rows(sheet: Sheet) -> int:
    """How many of the first rows hold no value, but have words above two columns of values."""

    def is_value(cell: str) -> bool:
        return is_figure(cell) or is_answer(cell)

    if not sheet.table.has_header or not np.isnan(sheet.figures[0]).all():
        return 0
    top = zip(*(sheet.text(at).head(30) for at in range(min(sheet.width, 100))), strict=True)
    rows = [["" if not cell or cell.lower() in HOLES else cell for cell in row] for row in top]
    for count, row in enumerate(rows[: _MOST_HEADER_ROWS + 1]):
        below = zip(*rows[count + 1 :], strict=True)
        over_values = sum(
            bool(cell) and 2 * sum(map(is_value, column)) >= sum(map(bool, column)) > 0
            for cell, column in zip(row, below, strict=False)
        )
        if over_values < 2 or any(map(is_value, row)):
            return count
    return 0


def _names_columns(sheet: Sheet) -> bool:
    """Whether a first row with numbers in it is a header: of years, say, or of item ids."""
    assert sheet.cells is not None
    corner, *cells = first = sheet.cells[: sheet.width].to_list()
    words = [
        not is_figure(cell) and cell.lower() not in HOLES for cell in (c or "0" for c in first)
    ]
    over_numbers = [word and mostly_numbers(sheet.text(at)[1:]) for at, word in enumerate(words)]
    # One word among numbers is a typing error, unless a word in the corner suggests names.
    if len(sheet.cells) > sheet.width and sum(over_numbers) > (
        0 if words[0] or corner is None else 1
    ):
        return True
    labelled = not is_figure(corner or "")
    names = [cell or "" for cell in (cells if labelled else first)]
    if len(names) > 1 and all(re.fullmatch(r"\d{4}-\d\d(-\d\d.*)?", name) for name in names):
        return True
    if len(names) < 2 or not all(name.isdecimal() and len(name) < 19 for name in names):
        return False
    numbers = [int(name) for name in names]
    steps = {after - before for before, after in pairwise(numbers)}
    years = all(1800 <= number <= 2100 for number in numbers) and (min(steps) > 0 or max(steps) < 0)
    counted = steps == {1} and (labelled or numbers[0] == 0)
    return years or counted or (corner is None and min(steps) > 0)
