"""Tables whose cells have types (data frames, matrices, Parquet, JSON, xlsx), and those as text."""

import json
import re
from base64 import b64decode
from contextlib import suppress
from io import BytesIO
from typing import TYPE_CHECKING, Any, TypeAlias
from uuid import UUID

import polars as pl
from scipy.sparse import issparse

from recsys.errors import RecsysError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Frame: TypeAlias = "pl.DataFrame | pl.LazyFrame | pd.DataFrame | pa.Table"
JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"|\s*\[\s*\]\s*$')
_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError)


def to_polars(frame: Any) -> pl.DataFrame:
    """A pandas index that says more than the row's number becomes the first column.

    A sparse matrix has a row for each stored cell, with the numbers of its row and column as ids.
    """
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if issparse(frame) and frame.ndim == 2:
        cells = frame.tocsr(copy=True)
        cells.sum_duplicates()
        cells = cells.tocoo()
        return pl.DataFrame({"user": cells.row, "item": cells.col, "value": cells.data})
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        if hasattr(frame, "__arrow_c_stream__"):
            return _from_arrow(frame)
        raise RecsysError(f"Cannot read a {type(frame).__name__}. Pass a path or a data frame.")
    columns = [(str(name), column) for name, column in frame.items()]
    index = frame.index
    if index.name or not index.equals(pd.RangeIndex(len(frame))):
        levels = [
            (str(name or ""), index.get_level_values(at)) for at, name in enumerate(index.names)
        ]
        columns = [level for level in levels if level[0] not in dict(columns)] + columns
    names = distinct([name for name, _ in columns])
    return pl.DataFrame({n: _from_pandas(c) for n, (_, c) in zip(names, columns, strict=True)})


def _from_arrow(source: Any) -> pl.DataFrame:
    """Times are put in UTC, as polars knows no zone that is only an offset, such as +05:30."""
    import pyarrow as pa

    try:
        table = pa.table(source)
        fields = [
            f.with_type(pa.timestamp(f.type.unit, "UTC")) if getattr(f.type, "tz", None) else f
            for f in table.schema
        ]
        return pl.DataFrame(table.cast(pa.schema(fields)))
    except _FAILURES as error:
        raise RecsysError(f"Cannot read this {type(source).__name__} ({error}).") from error


def _from_pandas(column: Any) -> pl.Series:
    """Mixed types, and those that only pandas has, such as periods, become what pandas prints."""
    with suppress(TypeError, OverflowError, NotImplementedError, *_FAILURES):
        series = pl.Series(pl.from_pandas(column))
        if not isinstance(series.dtype, pl.BaseExtension):
            return series
    return pl.Series(pl.from_pandas(column.astype(object).astype("string")))


def distinct(names: list[str]) -> list[str]:
    """Return column names, with a repeat marked by its position."""
    seen: dict[str, None] = {}
    for at, name in enumerate(names, 1):
        while name in seen:
            name = f"{name} ({at})".strip()
        seen[name] = None
    return list(seen)


def as_text(frame: pl.DataFrame) -> pl.LazyFrame:
    """Spell a frame as columns `line`, `0`, `1` and so on, in which 1.0 is the id 1."""

    def text(cell: pl.Expr, kind: Any) -> pl.Expr:
        if isinstance(kind, pl.BaseExtension):
            return text(cell.ext.storage(), kind.ext_storage())
        if kind.is_float():
            return cell.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        if kind.is_decimal():
            return cell.cast(pl.String).str.replace(r"\.0*$|(\.\d*[1-9])0+$", "$1")
        if kind in (pl.List(pl.String), pl.List(pl.Categorical)):
            return cell.cast(pl.List(pl.String)).list.join("|")
        if kind.is_nested() or kind in (pl.Object, pl.Binary, pl.Duration):
            return cell.map_batches(_spelled_out, pl.String, is_elementwise=True)
        return cell.cast(pl.String)

    cells = [text(pl.nth(at), kind).alias(str(at)) for at, kind in enumerate(frame.dtypes)]
    return frame.lazy().select(cells).with_row_index("line", 1)


def _spelled_out(cells: pl.Series) -> pl.Series:
    values = cells.to_list()
    uuids = cells.dtype == pl.Binary and (cells.bin.size() == 16).all()

    def text(value: object) -> str | None:
        if isinstance(value, bytes):
            with suppress(UnicodeError):
                if value.decode().isprintable():
                    return value.decode()
            return str(UUID(bytes=value)) if uuids else value.hex()
        return None if value is None else str(value)

    return pl.Series([text(value) for value in values], dtype=pl.String)


def as_floats(column: pl.Series) -> pl.Series:
    """Return floats, with null for what is no number. A 4.1 in single precision stays 4.1."""
    if not column.dtype.is_numeric() and column.dtype not in (pl.Boolean, pl.String):
        return pl.repeat(None, len(column), dtype=pl.Float64, eager=True)
    floats = column.cast(pl.Float64, strict=False)
    if column.dtype == pl.Float32 and not (floats * 4 % 1 == 0).all():
        return column.cast(pl.String).cast(pl.Float64)
    return floats


def read_parquet(name: str, raw: bytes) -> pl.DataFrame:
    try:
        schema = b64decode(pl.read_parquet_metadata(BytesIO(raw)).get("ARROW:schema", ""))
        if not re.search(rb"[-+]\d\d:\d\d", schema):
            return pl.read_parquet(BytesIO(raw))
        from pyarrow import parquet

        return _from_arrow(parquet.read_table(BytesIO(raw)))
    except _FAILURES as error:
        raise RecsysError(f"{name} is damaged Parquet ({error}). Export it again.") from error


def read_json(name: str, raw: bytes) -> pl.DataFrame:
    """Read JSON Lines, or records that are bare or in an object. Inner fields read `user.id`."""
    try:
        if raw.lstrip().startswith(b"["):
            frame = pl.read_json(BytesIO(raw), infer_schema_length=None)
        elif re.match(rb"\s*\{[^\n]*\}\s*\n\s*\{", raw):
            frame = pl.read_ndjson(BytesIO(raw), infer_schema_length=None)
        else:
            frame = _from_object(json.loads(raw))
        while nested := [column.name for column in frame if column.dtype == pl.Struct]:
            frame = frame.unnest(nested, separator=".")
    except (*_FAILURES, TypeError, RecursionError) as error:
        raise RecsysError(
            f"{name} is neither a JSON list of records nor JSON Lines ({str(error)[:200]}). "
            "Export it again."
        ) from error
    return frame


def _from_object(whole: dict[str, Any]) -> pl.DataFrame:
    values = list(whole.values())
    lists = [value for value in values if value and isinstance(value, list)]
    if len(records := [value for value in lists if isinstance(value[0], dict)]) == 1:
        return pl.DataFrame(records[0], strict=False, infer_schema_length=None)
    if all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        whole = {key: list(value.values()) for key, value in whole.items()}  # as pandas writes it
    elif _lists_by_user(whole):
        pairs = [(user, item) for user, items in whole.items() for item in items]
        return pl.DataFrame(pairs, ["user", "item"], orient="row", infer_schema_length=None)
    elif all(isinstance(value, dict) for value in values) and len(values) > 2:
        cells = [(user, *cell) for user, rated in whole.items() for cell in rated.items()]
        names = ["user", "item", "value"]
        return pl.DataFrame(cells, names, orient="row", infer_schema_length=None)
    elif len(lists) < len(values):
        whole = {key: [value] for key, value in whole.items()}
    return pl.DataFrame(whole, strict=False)


def _lists_by_user(whole: dict[str, Any]) -> bool:
    """Say whether an object gives each user's items. Columns would be equally long, and named."""
    if not all(isinstance(value, list) for value in whole.values()):
        return False
    numbered = len(whole) > 2 and len({re.sub(r"\d+", "0", key) for key in whole}) == 1
    shared = [item for items in whole.values() for item in items[:100]]
    return len({*map(len, whole.values())}) > 1 or (
        numbered and all(isinstance(item, str) for item in shared)
    )


def read_sheet(name: str, raw: bytes) -> tuple[pl.LazyFrame, tuple[str, ...]]:
    """Read a workbook's longest visible sheet as text, with a notice if there was a choice."""
    import fastexcel

    try:
        book = fastexcel.read_excel(raw)
        sheets = [
            book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            for title in book.sheet_names
        ]
        sheet = max(sheets, key=lambda one: (one.visible == "visible", one.total_height))
        texts, failed = sheet.to_arrow_with_errors()
        figures = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float")
        words, numbers = pl.DataFrame(texts).get_columns(), figures.to_polars()
    except (fastexcel.FastExcelError, ValueError) as error:
        raise RecsysError(f"{name} is not a readable workbook. Save it as xlsx or CSV.") from error
    for cell in failed.errors if failed else ():  # a failed formula matters only where it is used
        if (kind := re.search(r"Error\((\w+)\)", cell.detail)) and kind[1] != "NA":
            row, column = cell.offset_position
            words[column][row] = f"#{kind[1].upper()}"
    # fastexcel rounds the numbers that it turns to text.
    exact = [
        figure.cast(pl.String).zip_with(
            (word.cast(pl.Float64, strict=False) != figure).fill_null(False), word
        )
        for word, figure in zip(words, numbers, strict=True)
    ]
    notice = f"{name}: read the longest visible sheet, {sheet.name!r}."
    return as_text(pl.DataFrame(exact)), (notice,) * (len(sheets) > 1)
