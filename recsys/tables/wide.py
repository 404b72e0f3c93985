"""A table with a row for each case and a column for each measurement, perhaps with holes."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias, TypedDict

import numpy as np
import polars as pl

from recsys.errors import RecsysError
from recsys.reading.formats.header import HOLES, is_figure
from recsys.reading.formats.table import Frame, Source, is_hole
from recsys.reading.missing import Missing, refuse_codes, stated_codes, without_codes
from recsys.tables.holdout import ranges
from recsys.tables.sheet import Sheet, open_sheet, require_room

AnyTable: TypeAlias = "Wide | Source | Frame | np.ndarray"

_ID_NAME = re.compile(
    r"(?i:|id|index|idx|row|row.?names?|label|name|key|#|no\.|unnamed: 0|.*[\W_]id)|.*[a-z]I[dD]"
)


class TableOptions(TypedDict, total=False):
    """The keywords of `load_wide`."""

    missing: Missing
    encoding: str | None


@dataclass(frozen=True, repr=False)
class Wide:
    columns: list[str]
    """The names of the numeric columns."""
    values: np.ndarray
    """float64, with NaN for a hole."""
    labels: list[str]
    """A name for each row: from the column of labels, or else its number counting from 1."""
    notices: tuple[str, ...] = ()
    sheet: Sheet | None = None
    """The cells as they came; an array has none."""
    positions: dict[str, int] | None = None
    """Where each column, numeric or not, is in the sheet."""

    def __repr__(self) -> str:
        return "Wide({:,} rows, {:,} numeric columns)".format(*self.values.shape)

    def new_rows(self, rows: np.ndarray) -> np.ndarray:
        """An array as floats, if it can be more rows of this table's numeric columns."""
        values = load_wide(np.asanyarray(rows), missing="none").values
        if values.shape[1] != len(self.columns):
            raise RecsysError(f"The rows have {values.shape[1]} columns, not {len(self.columns)}.")
        return values


def load_wide(source: AnyTable, *, missing: Missing = (), encoding: str | None = None) -> Wide:
    """Read a table of numbers. Columns of text or ids are set aside.

    Args:
        source: A file, a data frame, or a 2-D array in which NaN is a hole.
        missing: Codes that stand for a hole, such as -999; or "none" if every value is real.
        encoding: The file's. Left out, it is detected.
    """
    if isinstance(source, Wide):
        return source
    if isinstance(source, np.ndarray):
        name, wide = "The array", _from_array(source, missing)
    else:
        sheet = open_sheet(source, encoding)
        name, wide = sheet.table.name, _from_sheet(sheet, missing)
    low, high = ranges(wide.values)
    if (endless := np.isinf(low) | np.isinf(high)).any():
        raise RecsysError(
            f"{name}, {wide.columns[endless.argmax()]}: a value is infinite. Make it NaN."
        )
    # Only a column that ends in a negative or whole number, or one of nines, can hold a code.
    ends = np.abs([low, high])
    for at in np.flatnonzero((low == -1) | ((ends >= 9) & (ends.round(4) == ends)).any(axis=0)):
        refuse_codes(wide.values[:, at], f"{name}, column {wide.columns[at]!r}", missing)
    return wide


def checked(wide: Wide, rank: int | str | None) -> Wide:
    """The table, unless no method could say anything of it."""
    rows, columns = wide.values.shape
    if rows < 2:
        raise RecsysError("The table has a single row, so nothing varies. Give at least two.")
    doubtful = np.flatnonzero(np.isnan(wide.values[0]))
    if len(empty := doubtful[np.isnan(wide.values[:, doubtful]).all(axis=0)]):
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


def _from_array(array: np.ndarray, missing: Missing) -> Wide:
    if array.ndim != 2 or array.dtype.kind not in "biuf" or not array.size:
        raise RecsysError(
            f"The array has shape {array.shape} and type {array.dtype}. Pass a 2-D numeric one."
        )
    require_room("The array", *array.shape)
    values = np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    columns = [f"column {at}" for at in range(1, array.shape[1] + 1)]
    return Wide(columns, without_codes(values, missing), _numbers(len(array)).to_list())


def _from_sheet(sheet: Sheet, missing: Missing) -> Wide:
    is_text = sheet.cells is not None
    if is_text and not sheet.table.has_header and len(sheet.figures) and _names_columns(sheet):
        sheet = sheet.under_first_row()
    table = sheet.table
    if not len(sheet.figures):
        raise RecsysError(f"{table.name} has a header but no rows. Export it again.")
    # A separator at the end of each line makes a column with neither a name nor values.
    named = table.header if table.has_header or not is_text else [*table.header[:-1], ""]
    positions = {
        name: at for at, name in enumerate(table.columns) if named[at] or sheet.text(at).count()
    }
    numeric, values = _measurements(sheet, positions, missing)
    if not numeric:
        raise RecsysError(
            f"{table.name} has no column of numbers among {[*positions][:20]}. "
            "Give a table with a column for each measurement, in plain numbers without units."
        )
    measured = set(numeric)
    aside = {name: sheet.text(at) for name, at in positions.items() if name not in measured}
    holes = np.isnan(values)
    blank = holes.all(axis=1)
    if aside and is_text:
        nameless = blank & np.all([text.is_null().to_numpy() for text in aside.values()], 0)
        if nameless.any():
            raise table.error(int(nameless.argmax()), "no label and no numbers. Delete the row.")
    notices = [
        *table.notices,
        f"{table.name}: {len(values):,} rows, {len(numeric):,} numeric columns, "
        f"{np.count_nonzero(holes):,} empty cells.",
    ]
    if blank.any():
        first = table.place(int(blank.argmax()))
        notices.append(f"{blank.sum():,} row(s) have no numbers at all; the first is {first}.")
    if aside:
        notices.append(f"Kept as labels or text: {listed([*aside])}.")
    if is_text and not table.has_header:
        notices.append("The first row is read as data, as it does not look like a header.")
    elif is_text and any(map(is_figure, table.header)):
        notices.append("The first row is read as the header, though it holds numbers.")
    return Wide(
        numeric, values, _labels(sheet, [*aside.values()]), tuple(notices), sheet, positions
    )


def listed(names: list[str]) -> str:
    more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
    return ", ".join(map(repr, names[:20])) + more


def _measurements(
    sheet: Sheet, positions: dict[str, int], missing: Missing
) -> tuple[list[str], np.ndarray]:
    """The numeric columns' names and values. Only those with some odd cell are read one by one."""
    settled, words = sheet.settled().tolist(), stated_codes(missing)[1]
    names, parsed = list[str](), {}
    for name, at in positions.items():
        if _ID_NAME.fullmatch(name):
            continue
        if not settled[at]:
            text = sheet.text(at)
            text = text.set(text.str.to_lowercase().is_in(words).fill_null(False), None)
            codes_or_dates = text.str.contains(r"^(?:0\d+|\d\d?\.\d\d?\.\d{2,4})$").any()
            if (
                codes_or_dates
                or sheet.original(at).dtype.is_temporal()
                or not _mostly_numbers(text)
            ):
                continue
            parsed[len(names)] = sheet.table.parse_numbers(name, text).to_numpy()
        names.append(name)
    values = sheet.figures.take([positions[name] for name in names], axis=1)
    for at, column in parsed.items():
        values[:, at] = column
    return names, without_codes(values, missing)


def _names_columns(sheet: Sheet) -> bool:
    """Whether a first row with numbers in it is a header: of years, say, or of item ids."""
    assert sheet.cells is not None
    corner, *cells = first = sheet.cells[: sheet.width].to_list()
    words = [
        not is_figure(cell) and cell.lower() not in HOLES for cell in (c or "0" for c in first)
    ]
    over_numbers = [word and _mostly_numbers(sheet.text(at)[1:]) for at, word in enumerate(words)]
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


def _mostly_numbers(text: pl.Series) -> bool:
    present = text.filter(~is_hole(text))
    numbers = present.str.contains(
        r"^[-+−]?(?:[\d\s'’]*|[\d,]*|[\d.]*)[.,]?\d+\.?(?:[eE][-+]?\d+)?$"
    )
    return 2 * numbers.sum() >= len(present)


def _labels(sheet: Sheet, columns: list[pl.Series]) -> list[str]:
    """A column that tells the rows apart is best, unless it only counts them."""
    for column in columns:
        sheet.table.refuse_totals(column)
    numbers = _numbers(len(sheet.figures))
    ends = str(len(numbers) - 1), str(len(numbers))
    columns.sort(key=lambda column: (column.n_unique() < len(column), column[-1] in ends))
    return [*columns, numbers][0].fill_null(numbers).to_list()


def _numbers(count: int) -> pl.Series:
    return pl.Series(np.arange(1, count + 1)).cast(pl.String)
