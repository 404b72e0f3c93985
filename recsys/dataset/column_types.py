"""The types that a column of items can have, and text read as each of them."""

import json
from collections.abc import Iterable

import polars as pl

from recsys.dataset.parsing import CURRENCY, parse_dates, with_points
from recsys.errors import RecsysError

TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True)
TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "0"), False)
NUMBER, TRUTH, DATE, TEXT = "a number", "true or false", "a date", "text"


def type_name(dtype: pl.DataType) -> str:
    """What a cell of this `dtype` is. Columns can be compared and joined if this is the same."""
    if isinstance(dtype, pl.Array):
        return f"a list of {dtype.size} finite numbers"
    if dtype.is_numeric():
        return NUMBER
    names = {
        pl.Boolean: TRUTH,
        pl.Date: DATE,
        pl.Datetime: DATE,
        pl.String: TEXT,
        pl.List: "a list",
    }
    return names.get(dtype.base_type(), f"a {dtype.base_type().__name__.lower()}")


def read_as(text: pl.Series, dtype: pl.DataType) -> pl.Series:
    """`text` as the type that `dtype` has, with null for each cell that is not of it."""
    if isinstance(dtype, pl.Array):
        return as_vectors(number_lists(text), dtype.size)
    if dtype.is_numeric():
        bare, plain = text, text.cast(pl.Float64, strict=False)
        if plain.count() < text.count():
            odd = plain.is_null().arg_true()
            mended, _ = with_points(text[odd].str.replace(CURRENCY, ""), ".")
            bare = text.clone().scatter(odd, mended)
        whole, numbers = bare.cast(pl.Int64, strict=False), bare.cast(pl.Float64, strict=False)
        numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
        return whole if whole.count() == numbers.count() else numbers
    if dtype == pl.Boolean:
        return text.str.to_lowercase().replace_strict(TRUTHS, default=None, return_dtype=dtype)
    if type_name(dtype) == DATE:
        distinct = text.unique()
        times = as_days(parse_dates(distinct))
        return text.replace_strict(distinct, times, return_dtype=times.dtype)
    if dtype == pl.List:
        return text.str.extract_all(r"[^|]+")
    return text.cast(dtype, strict=False)


def as_text(values: Iterable[object]) -> pl.Series:
    """Python's or JSON's `values` as a file would spell them, for `read_as` to read back."""

    def spelled(value: object) -> str:
        if isinstance(value, list | tuple) and all(isinstance(entry, str) for entry in value):
            return "|".join(value)
        if isinstance(value, bool | list | tuple | dict):
            return json.dumps(value, ensure_ascii=False, default=str)
        return str(value).removesuffix(".0") if isinstance(value, float) else str(value)

    return pl.Series([None if v is None else spelled(v) for v in values], dtype=pl.String)


def in_utc(column: pl.Series) -> pl.Series:
    """Times without their zone, so that any two can be compared. Other columns stay as they are."""
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return column


def as_days(seconds: pl.Series) -> pl.Series:
    """Turn epoch seconds into dates, or into times if some of them have a time of day."""
    times = (seconds * 1e6).round().cast(pl.Datetime("us"))
    return times.dt.date() if (times.dt.truncate("1d") == times).all() else times


def number_lists(text: pl.Series) -> pl.Series:
    """From `[0.1, 0.2]`, NumPy's `[0.1 0.2]` or PostgreSQL's `{0.1,0.2}`. A word becomes null."""
    inner = text.str.extract(r"(?s)^[\[{](.*)[\]}]$").str.extract_all(r"[^\s,;]+")
    return inner.cast(pl.List(pl.Float32), strict=False)


def as_vectors(lists: pl.Series, size: int) -> pl.Series:
    """The `lists` that are `size` finite numbers, as vectors, and null for the others."""
    lists = lists.cast(pl.List(pl.Float32))
    sound = (lists.list.len() == size) & (
        lists.list.eval(pl.element().is_finite()).list.sum() == size
    )
    return pl.select(pl.when(sound).then(lists)).to_series().list.to_array(size)


def retyped(old: pl.Series, new: pl.Series, staying: pl.Series) -> pl.Series | None:
    """An `old` column of text in the type of `new`, or None if it should stay text.

    This is how a corrected file mends a column that a bad cell spoilt. Most of the old cells must
    look like that type, and those that are `staying`, which the new ones do not replace, must have
    it or be the minority.
    """
    read, kept = read_as(old, new.dtype), old.filter(staying).count()
    spoilt = 2 * (read.is_not_null() | ~old.str.contains(r"\p{L}")).sum() >= old.count()
    replaced = read.filter(staying).count() == kept or 2 * kept < old.count()
    return read if spoilt and replaced else None


def of_one_type(
    old: pl.Series, new: pl.Series, staying: pl.Series, items: pl.Series
) -> tuple[pl.Series, pl.Series]:
    """A column's `old` cells and its `new` ones, which are for these `items`, ready to be joined.

    The column keeps its type, or the new cells are refused. Only text can be `retyped`.
    """
    old, new = in_utc(old), in_utc(new)
    if type_name(old.dtype) == type_name(new.dtype):
        return old, new
    if not new.count():
        return old, old.clear(len(new))
    if not old.count():
        return new.clear(len(old)), new
    if old.dtype == pl.String and (mended := retyped(old, new, staying)) is not None:
        return mended, new
    text = as_text(new.to_list()).alias(new.name)
    read = read_as(text, old.dtype)
    for row in (read.is_null() & text.is_not_null()).arg_true().head(1):
        raise RecsysError(f"Item {items[row]!r}: {misfit(text[row], old.name, old.dtype)}")
    return old, read


def misfit(cell: str, column: str, dtype: pl.DataType) -> str:
    """What to say of a `cell` that does not have the `dtype` of its `column`."""
    shown = cell if len(cell) <= 60 else f"{cell[:60]}…"
    return (
        f"{shown!r} in column {column!r} is not {type_name(dtype)}, as its other cells are. "
        "Correct it, or leave the cell empty."
    )
