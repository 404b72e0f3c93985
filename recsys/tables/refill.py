"""A wide table as it came, with new values in its holes and every other cell untouched."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from recsys.tables.wide import Wide


def with_columns(wide: Wide, numeric: Mapping[str, pl.Series]) -> pl.DataFrame:
    """The table with these in place of its numeric columns."""
    if not wide.sheet or not wide.positions:
        return pl.DataFrame(numeric)
    positions, original = wide.positions.items(), wide.sheet.original
    return pl.DataFrame({n: numeric[n] if n in numeric else original(at) for n, at in positions})


def filled_table(wide: Wide, values: np.ndarray, *, as_text: bool = False) -> pl.DataFrame:
    """`as_text` keeps a file's numbers as they were spelled, such as 1.50, for writing as CSV."""
    sheet, columns = wide.sheet, {}
    for at, name in enumerate(wide.columns):
        column, holes = pl.Series(values[:, at]), np.isnan(wide.values[:, at])
        if sheet and wide.positions:
            own = sheet.original(wide.positions[name])
            if own.dtype == pl.String:
                column = _text(own, column, holes, as_text)
            elif not own.dtype.is_numeric():
                pass  # answers such as true or "agree" come back as their numbers
            elif not holes.any():
                column = own
            elif not own.dtype.is_integer():
                column = column.cast(own.dtype).zip_with(pl.Series(holes), own)
            elif _beyond_floats(column):
                column = (
                    column.round().cast(own.dtype, strict=False).zip_with(pl.Series(holes), own)
                )
        columns[name] = column
    return with_columns(wide, columns)


def _text(text: pl.Series, column: pl.Series, holes: np.ndarray, as_text: bool) -> pl.Series:
    """A cell that a program would read as another number, such as `1 500,5`, is spelled anew."""
    plain = (text.cast(pl.Float64, strict=False) == column).fill_null(False)
    if not plain.all():
        anew = column.cast(pl.String).str.strip_suffix(".0")
        if _beyond_floats(column):
            anew = column.round().cast(pl.Int64, strict=False).cast(pl.String).fill_null(anew)
        text = text.zip_with(plain, anew)
    if as_text:
        return text
    wholes = text.cast(pl.Int64, strict=False)
    if not wholes.has_nulls() and (_beyond_floats(column) or not holes.any()):
        return wholes
    return text if _beyond_floats(column) and text.str.contains(r"^-?\d{16,}$").any() else column


def _beyond_floats(column: pl.Series) -> bool:
    """Whether floats would round its whole numbers."""
    return np.abs(column.to_numpy()).max() >= 2**53
