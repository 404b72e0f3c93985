"""A table with a row for each case and a column for each measurement, perhaps with holes."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from recsys.errors import RecsysError
from recsys.reading.header import HOLES, is_figure
from recsys.reading.table import Frame, Source, Table, is_hole, read_table
from recsys.reading.unpack import paths_of

_ID_NAME = (
    r"(?i:|id|index|idx|row|row.?names?|label|name|key|#|no\.|unnamed: 0|.*[\W_]id)|.*[a-z]I[dD]"
)


@dataclass(frozen=True)
class Wide:
    columns: list[str]
    """The names of the numeric columns."""
    values: np.ndarray
    """float64, with NaN for a hole."""
    labels: list[str]
    """A name for each row: from the column of labels, or else its number counting from 1."""
    original: pl.DataFrame = field(repr=False)
    """Every column, as it came."""
    notices: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()

    def filled(self, values: np.ndarray) -> pl.DataFrame:
        """The whole table as it came, but with the holes taken from `values`."""
        whole = np.where(np.isnan(self.values), values, self.values)
        columns = {column.name: column for column in self.original}
        for name, before, after in zip(self.columns, self.values.T, whole.T, strict=True):
            column = columns[name].alias("")
            if column.dtype == pl.String:  # a whole number stays one
                column = column.cast(pl.Int64, strict=False)
            if column.has_nulls() or np.isnan(before).any():
                column = pl.Series(name, after, nan_to_null=True)
            columns[name] = column
        return pl.DataFrame(columns)


def load_wide(source: "Source | Frame | np.ndarray", *, encoding: str | None = None) -> Wide:
    """Read a file, a data frame or a 2-D array. Columns of text or ids are set aside."""
    table = _open(_from_array(source) if isinstance(source, np.ndarray) else source, encoding)
    if table.frame.is_empty():
        raise RecsysError(f"{table.name} has a header but no rows. Export it again.")
    # A separator at the end of each line makes a column with neither a name nor values.
    names = [
        name
        for name, typed in zip(table.columns, table.header, strict=True)
        if table.frame[name].count()
        or (typed if table.has_header or table.typed is not None else name != table.columns[-1])
    ]
    numeric = [name for name in names if _is_measurement(table, name)]
    aside = [name for name in names if name not in numeric]
    if not numeric:
        raise RecsysError(
            f"{table.name} has no column of numbers among {names[:20]}. "
            "Give a table with a column for each measurement, in plain numbers without units."
        )
    labels = _labels(table, aside)
    values = np.column_stack([table.numbers(name).to_numpy() for name in numeric])
    blank = np.isnan(values).all(axis=1)
    if aside and table.typed is None:
        nameless = blank & np.all([table.frame[name].is_null().to_numpy() for name in aside], 0)
        if nameless.any():
            raise table.error(int(nameless.argmax()), "no label and no numbers. Delete the row.")
    notices = [
        *table.notices,
        f"{table.name}: {len(values):,} rows, {len(numeric):,} numeric columns, "
        f"{np.isnan(values).sum():,} empty cells.",
    ]
    if blank.any():
        first = table.place(int(blank.argmax()))
        notices.append(f"{blank.sum():,} row(s) have no numbers at all; the first is {first}.")
    if aside:
        notices.append(f"Kept as labels or text: {', '.join(map(repr, aside))}.")
    if table.typed is None and not table.has_header:
        notices.append("The first row is read as data, as it does not look like a header.")
    elif table.typed is None and any(map(is_figure, table.header)):
        notices.append("The first row is read as the header, though it holds numbers.")
    original = table.frame if table.typed is None else table.typed
    kept = pl.DataFrame({name: original[name] for name in names})
    return Wide(numeric, values, labels, kept, tuple(notices), paths_of(source))


def _from_array(array: np.ndarray) -> pl.DataFrame:
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        raise RecsysError(
            f"The array has shape {array.shape} and type {array.dtype}. Pass a 2-D numeric one."
        )
    values = np.ma.filled(array.astype(np.float64), np.nan)
    return pl.DataFrame({f"column {at}": cells for at, cells in enumerate(np.asarray(values).T, 1)})


def _open(source: "Source | Frame", encoding: str | None) -> Table:
    table = read_table(source, encoding=encoding)
    if not table.has_header and table.typed is None and _names_columns(table.frame):
        return read_table(source, encoding=encoding, header=True)
    return table


def _names_columns(frame: pl.DataFrame) -> bool:
    """Whether a first row with numbers in it is a header: of years, say, or of item ids."""
    corner, *cells = first = frame.row(0)
    words = [
        not is_figure(cell) and cell.lower() not in HOLES for cell in (c or "0" for c in first)
    ]
    over_numbers = [
        word and _mostly_numbers(column[1:]) for word, column in zip(words, frame, strict=True)
    ]
    # One word among numbers is a stray, unless a word in the corner suggests names.
    if len(frame) > 1 and sum(over_numbers) > (0 if words[0] or corner is None else 1):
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


def _is_measurement(table: Table, name: str) -> bool:
    text = table.frame[name].alias("")  # polars takes a name like `*` for a pattern
    if table.typed is not None and table.typed[name].dtype.is_temporal():
        return False
    if re.fullmatch(_ID_NAME, name) or text.str.contains(r"^0\d+$").any():
        return False
    return _mostly_numbers(text) and not text.str.contains(r"^\d\d?\.\d\d?\.\d{2,4}$").any()


def _labels(table: Table, aside: list[str]) -> list[str]:
    """A column that tells the rows apart is best, unless it only counts them."""
    columns = [table.frame[name].alias("") for name in aside]
    for column in columns:
        table.refuse_totals(column)
    numbers = pl.int_range(1, len(table.frame) + 1, eager=True).cast(pl.String)
    ends = str(len(numbers) - 1), str(len(numbers))
    columns.sort(key=lambda column: (column.n_unique() < len(column), column[-1] in ends))
    return [*columns, numbers][0].fill_null(numbers).to_list()
