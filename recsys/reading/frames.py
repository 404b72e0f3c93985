"""Tables whose cells have types (data frames, Parquet, xlsx), and those cells as text."""

from io import BytesIO
from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from recsys.errors import RecsysError

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = "pl.DataFrame | pl.LazyFrame | pd.DataFrame"


def to_polars(frame: Frame) -> pl.DataFrame:
    """A pandas index that says more than the row's number becomes the first column."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise RecsysError(f"Cannot read a {type(frame).__name__}. Pass a path or a data frame.")
    columns = [(str(name), column) for name, column in frame.items()]
    index = frame.index
    if index.name or not index.equals(pd.RangeIndex(len(frame))):
        levels = [
            (str(name or ""), index.get_level_values(at)) for at, name in enumerate(index.names)
        ]
        columns = [level for level in levels if level[0] not in dict(columns)] + columns
    series = []
    for _, column in columns:
        try:
            series.append(pl.from_pandas(column))
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):  # mixed types
            series.append(pl.from_pandas(column.astype("string")))
    return pl.DataFrame(dict(zip(distinct([name for name, _ in columns]), series, strict=True)))


def distinct(names: list[str]) -> list[str]:
    """Column names, with a repeat marked by its position."""
    seen: dict[str, None] = {}
    for at, name in enumerate(names, 1):
        while name in seen:
            name = f"{name} ({at})".strip()
        seen[name] = None
    return list(seen)


def as_text(frame: pl.DataFrame) -> pl.LazyFrame:
    """Columns `line`, `0`, `1`... A whole number has no point, so that 1.0 is the id 1."""

    def text(cell: pl.Expr, kind: pl.DataType) -> pl.Expr:
        if kind.is_float():
            return cell.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        if kind in (pl.List(pl.String), pl.List(pl.Categorical)):
            return cell.cast(pl.List(pl.String)).list.join("|")
        if kind.is_nested() or kind in (pl.Object, pl.Binary, pl.Duration):
            return cell.map_elements(str, pl.String)
        return cell.cast(pl.String)

    cells = [text(pl.nth(at), kind).alias(str(at)) for at, kind in enumerate(frame.dtypes)]
    return frame.lazy().select(cells).with_row_index("line", 1)


def as_floats(column: pl.Series) -> pl.Series:
    """Float64, null for all that is not a number. A 4.1 in single precision stays 4.1."""
    if not column.dtype.is_numeric() and column.dtype not in (pl.Boolean, pl.String):
        return pl.repeat(None, len(column), dtype=pl.Float64, eager=True)
    floats = column.cast(pl.Float64, strict=False)
    if column.dtype == pl.Float32 and not (floats * 4 % 1 == 0).all():
        return column.cast(pl.String).cast(pl.Float64)
    return floats


def read_parquet(name: str, raw: bytes) -> pl.DataFrame:
    try:
        return pl.read_parquet(BytesIO(raw))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise RecsysError(f"{name} is damaged Parquet ({error}). Export it again.") from error


def read_sheet(name: str, raw: bytes) -> tuple[pl.LazyFrame, tuple[str, ...]]:
    """The fullest sheet of a workbook as text, and a notice if there was a choice."""
    import fastexcel

    try:
        book = fastexcel.read_excel(raw)
        sheet = max(
            book.sheet_names, key=lambda title: book.load_sheet(title, header_row=None).total_height
        )
        words, figures = (
            book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()
            for kind in ("string", "float")
        )
    except (fastexcel.FastExcelError, ValueError) as error:
        raise RecsysError(f"{name} is not a readable workbook. Save it as xlsx or CSV.") from error
    # fastexcel rounds the numbers that it turns to text.
    exact = [
        figure.cast(pl.String).zip_with(
            (word.cast(pl.Float64, strict=False) != figure).fill_null(False), word
        )
        for word, figure in zip(words, figures, strict=True)
    ]
    notices = (f"{name}: read the longest sheet, {sheet!r}.",) if len(book.sheet_names) > 1 else ()
    return as_text(pl.DataFrame(exact)), notices
