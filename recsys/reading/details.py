"""Cells that describe items, as lists, years, ids of other services and typed columns."""

import re
from contextlib import suppress

import polars as pl

from recsys.errors import RecsysError
from recsys.reading.columns import is_numeric
from recsys.reading.dates import read_dates
from recsys.reading.header import words
from recsys.reading.table import Table, is_hole

_NO_ENTRY = ("", "(no genres listed)", "unknown", "\\n", "n/a", "nan", "null")
_NAME_IN_RECORD = r"""['"]name['"]: *(?:'[^']*'|"[^"]*")"""
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), True)
_TRUTHS |= dict.fromkeys(("false", "f", "no", "n"), False)
_FLAG_NAME = r"^(is|has|in|on) |\b(instock|available|active|enabled|visible|discontinued|adult)\b"
_NAMING = ("description", "desc", "label", "type", "subcategory", "category", "department")
_QUALIFYING = ("brand", "size", "color", "colour")
_LONGEST_NAME = 80
_CURRENCY = r"^[$€£¥₹] ?| ?[$€£¥₹]$"


def standard(detail: str, text: pl.Series, spaced: bool = False) -> pl.Series:
    """Text as that column of `ITEM_SCHEMA`. `spaced` says that spaces part a list's entries."""
    match detail:
        case "genres" | "tags" | "authors":
            return _entries(text, people=detail == "authors", spaced=spaced)
        case "year":
            return text.str.extract(r"\b([0-9]{4})(?:[01][0-9][0-3][0-9])?\b").cast(pl.Int32)
        case "imdb" | "tmdb":
            return text.str.extract(r"(?:^|tt|movie/)([0-9]{1,12})(?:$|[/.-])").cast(pl.Int64)
        case "isbn":
            digits = text.str.to_uppercase().str.replace_all(r'\.0$|[-= "]', "")
            return digits.str.extract(r"^([0-9]{6,12}[0-9X])$").str.pad_start(10, "0")
    return text


def typed(table: Table, column: str) -> pl.Series:
    """Booleans, numbers or dates if all the cells are, or else text. A frame's types stand."""
    own = None if table.typed is None else table.typed[column].alias("")
    if own is not None and (own.dtype == pl.List(pl.String) or own.dtype.is_temporal()):
        return own
    text = table.text(column)
    present = text.set(is_hole(text), None).str.to_lowercase()
    truths = _TRUTHS | ({"1": True, "0": False} if re.search(_FLAG_NAME, words(column)) else {})
    if present.count() and present.is_in(list(truths)).all():
        return present.replace_strict(truths, return_dtype=pl.Boolean)
    if own is not None and own.dtype.is_numeric():
        return own.cast(pl.Int64, strict=False) if own.dtype.is_integer() else table.numbers(column)
    if not present.count() or present.str.contains(r"^0\d+$|^\d{19,}$").any():
        return text
    if (whole := present.cast(pl.Int64, strict=False)).count() == present.count():
        return whole
    with suppress(RecsysError):
        return table.parse_numbers(column, text.str.replace(_CURRENCY, ""))
    if present.str.contains(r"\d[-/.]\d+[-/.]\d|\d,? \d{4}|\d \p{L}{3,} \d{4}").all():
        dates = read_dates(table, column)
        if not dates.problem:
            moments = (pl.Series(dates.times, nan_to_null=True) * 1e6).cast(pl.Datetime("us"))
            return moments.dt.date() if (moments.dt.truncate("1d") == moments).all() else moments
    return text


def why_text(table: Table, column: pl.Series) -> str | None:
    """A notice, if a few cells keep a column from being one of numbers."""
    if column.dtype != pl.String or not is_numeric(column):
        return None
    odd = column.filter(~is_hole(column) & ~column.str.contains(r"^[-+\d.,\s]+$"))
    return (
        f"{table.name}: {column.name!r} is text, as it holds {odd[0][:30]!r}." if len(odd) else None
    )


def made_titles(columns: list[pl.Series]) -> tuple[pl.Expr, str]:
    """Something to read in place of titles, and what it is made of.

    That is a column of names under some other heading, or else the narrowest kind of thing with
    its brand and size.
    """
    texts = [
        column
        for column in columns
        if column.dtype == pl.String
        and 2 * (column.str.len_chars() <= _LONGEST_NAME).sum() > column.count()
    ]

    def called(*names: str) -> list[pl.Series]:
        return [column for name in names for column in texts if name in words(column.name).split()]

    kinds, extras = called(*_NAMING), called(*_QUALIFYING)
    own = [
        column
        for column in [*called("title", "name"), *texts]
        if all(column is not other for other in kinds + extras)
        and column.n_unique() > 0.9 * len(column)
        and column.str.contains(r"^[^/@_]*\p{L}{3}[^/@_]*$").sum() > 0.8 * len(column)
    ]
    if own:
        kinds, extras = own[:1], []
    if not kinds:
        return pl.lit(None, pl.String), "items are shown by their ids"
    whole = pl.concat_str(pl.coalesce(kinds), *extras, separator=", ", ignore_nulls=True)
    made_of = ", ".join(repr(column.name) for column in [kinds[0], *extras])
    return pl.when(pl.coalesce(kinds).is_not_null()).then(whole), f"titles are made of {made_of}"


def _entries(text: pl.Series, *, people: bool, spaced: bool) -> pl.Series:
    """From `a|b`, `a, b`, `['a', 'b']` or `[{'name': 'a'}, ...]`."""
    text = text.fill_null("")
    names = text.str.extract_all(_NAME_IN_RECORD).list.join("|")
    text = names.str.replace_all(r"""['"]name['"]:""", "").zip_with(names != "", text)
    text = text.str.replace_all(r"""['"], *['"]""", "|")
    if spaced:
        text = text.str.replace_all(" ", "|")
    elif not text.str.contains("|", literal=True).any():
        parted = text.str.replace_all("[,;]", "|")
        # "Austen, Jane" is one person, and "Jane Austen, Anna Quindlen" two.
        one = text.str.contains(r"(?:^|,) *[^ ,]+ *(?:,|$)") & people
        text = text.str.replace_all(";", "|").zip_with(one, parted)
    entry = pl.element().str.strip_chars(" []{}'\"")
    kept = entry.filter(~entry.str.to_lowercase().is_in(_NO_ENTRY))
    return text.str.split("|").list.eval(kept).list.unique(maintain_order=True)
