"""Cells that describe items, as lists, years, ids of other services and typed columns."""

import html
import re
from contextlib import suppress

import polars as pl

from recsys.dataset import column_types as types
from recsys.dataset.parsing import CURRENCY
from recsys.errors import RecsysError
from recsys.reading.dates import read_dates
from recsys.reading.formats.header import HOLES, SAMPLE_ROWS, words
from recsys.reading.formats.table import Table, is_hole

_NO_ENTRY = ("", "(no genres listed)", "unknown", "\\n", "n/a", "nan", "null")
_NAME_IN_RECORD = r"""['"]name['"]: *(?:'[^']*'|"[^"]*")"""
_FLAG_NAME = r"^(is|has|in|on) |\b(instock|available|active|enabled|visible|discontinued|adult)\b"
_NAMING = ("description", "desc", "label", "type", "subcategory", "category", "department")
_QUALIFYING = ("brand", "size", "color", "colour")
_LONGEST_NAME = 80
_LEVEL = r"\s*(?:>|›|»|&gt;)\s*"
_CLOSING_TAG = r"</[a-zA-Z][a-zA-Z0-9]*>|<br ?/?>"
_UNSEEN = r"(?is)<(script|style)\b.*?</(script|style)>|<!--.*?-->|</?([abiu]|em|strong|span)\b.*?>"
_MOST_ROOTS = 500
_LONG_VECTOR = 8
"""Shorter lists of whole numbers are ids or sizes, and longer ones are quantised vectors."""


def standard(detail: str, text: pl.Series, spaced: bool = False) -> pl.Series:
    """Read text as that column of `ITEM_SCHEMA`. `spaced` says that spaces part its lists."""
    match detail:
        case "genres" | "tags" | "authors":
            return _entries(text, people=detail == "authors", spaced=spaced)
        case "picture":
            return text.str.extract(
                r"^(?:\[\s*['\"])?(.+?)(?:['\"]\s*[,\]]|\||[,;]\s*https?:|, |$)"
            )
        case "year":
            return text.str.extract(r"\b([0-9]{4})(?:[01][0-9][0-3][0-9])?\b").cast(pl.Int32)
        case "imdb" | "tmdb":
            return text.str.extract(r"(?:^|tt|movie/)([0-9]{1,12})(?:$|[/.-])").cast(pl.Int64)
        case "isbn":
            digits = text.str.to_uppercase().str.replace_all(r'\.0$|[-= "]', "")
            return digits.str.extract(r"^([0-9]{6,12}[0-9X])$").str.pad_start(10, "0")
    return text


def typed(table: Table, column: str) -> pl.Series:
    """Read a column as vectors, booleans, numbers or dates if all its cells are, or else as text.

    A frame's own types stand.
    """
    own = None if table.typed is None else table.typed[column].alias("")
    if own is not None and (own.dtype == pl.List(pl.String) or own.dtype.is_temporal()):
        return types.in_utc(own)
    if (vectors := _vectors(table, column)) is not None:
        return vectors
    text = table.text(column)
    if _is_wordy(text):
        return _without_html(text)
    present = text.set(is_hole(text), None)
    truths = types.read_as(present, pl.Boolean())
    figures_too = re.search(_FLAG_NAME, words(column)) or not present.is_in(["0", "1"]).any()
    if 0 < present.count() == truths.count() and figures_too:
        return truths
    if own is not None and own.dtype.is_numeric():
        return own.cast(pl.Int64, strict=False) if own.dtype.is_integer() else table.numbers(column)
    if not present.count() or present.str.contains(r"^0\d+$|^\d{19,}$").any():
        return text
    with suppress(RecsysError):
        return _numbers(table, column, text)
    if present.str.contains(
        r"\d[-/.]\d+[-/.]\d|\d,? \d{4}|\d \p{L}{3,} \d{4}|:\d\d .*\d{4}$"
    ).all():
        with suppress(RecsysError):
            return _dates(table, column)
    return _without_html(text)


def typed_as(table: Table, column: str, dtype: pl.DataType) -> pl.Series:
    """Read a `column` in the `dtype` that a model has for it. A cell of another type is refused."""
    if isinstance(dtype, pl.Array):
        return _of_size(table, column, _number_lists(table, column), dtype.size)
    if dtype in (pl.Date, pl.Datetime):
        return _dates(table, column)
    text = table.text(column)
    if dtype == pl.String:
        return _without_html(text)
    if dtype.is_numeric():
        return _numbers(table, column, text)
    if dtype != pl.Boolean:
        return typed(table, column)
    truths = types.read_as(text, dtype)
    _refuse_misfits(table, column, truths.is_null() & ~is_hole(text), dtype)
    return truths


def why_text(table: Table, column: str, cells: pl.Series) -> str | None:
    """Return a notice, if a few of a `column`'s `cells` keep it from being numbers or booleans."""
    if cells.dtype != pl.String or _is_wordy(cells):
        return None
    present = cells.set(is_hole(cells), None)
    for dtype in (pl.Float64(), pl.Boolean()):
        odd = present.is_not_null() & types.read_as(present, dtype).is_null()
        wordy = odd & present.str.contains(r"\p{L}").fill_null(False)
        odd = wordy if wordy.any() else odd  # beside a word, "1,5" is not what is at fault
        if 0 < 2 * odd.sum() < types.read_as(present, dtype).count() + odd.sum():
            row = odd.arg_true()[0]
            return (
                f"{table.place(row)}: {cells[row][:30]!r} is not {types.type_name(dtype)}, so "
                f"{column!r} is kept as text. A condition that needs one takes such cells as empty."
            )
    return None


def _is_wordy(text: pl.Series) -> bool:
    """Whether most of the first cells are plainly words, which spares a look at all the others."""
    first = text.drop_nulls().head(SAMPLE_ROWS).str.to_lowercase()
    wordy = ~first.str.contains(r"\d") & ~first.is_in([*types.TRUTHS, *HOLES])
    return 2 * wordy.sum() > len(first)


def _numbers(table: Table, column: str, text: pl.Series) -> pl.Series:
    present = text.set(is_hole(text), None)
    if (whole := present.cast(pl.Int64, strict=False)).count() == present.count():
        return whole
    try:
        return table.parse_numbers(column, text.str.replace(CURRENCY, ""))
    except RecsysError as error:
        raise RecsysError(error.cause) from None  # its remedy is an option for events


def _dates(table: Table, column: str) -> pl.Series:
    dates = read_dates(table, column)
    if dates.problem:
        raise RecsysError(f"{dates.problem} in column {column!r}.")
    return types.as_days(pl.Series(dates.times, nan_to_null=True))


def _vectors(table: Table, column: str) -> pl.Series | None:
    """Read a column in which most cells are lists of equally many floats. The rest must be too."""
    first = table.first(column).drop_nulls()
    if len(first) and not first.str.contains(r"^[\[{]\s*(?:[-+]?\.?\d|(?i:nan))").any():
        return None
    lists = _number_lists(table, column)
    sizes = lists.list.drop_nulls().list.len()
    if not len(sizes := sizes.filter(sizes > 1)):
        return None
    size = sizes.filter(sizes.is_in(sizes.mode().implode()))[0]
    fractions = (lists.explode() % 1 != 0).any()
    usual = 2 * (sizes == size).sum() >= (lists.list.len() > 0).sum()
    if usual and (fractions or size >= _LONG_VECTOR):
        return _of_size(table, column, lists, size)
    return None


def _number_lists(table: Table, column: str) -> pl.Series:
    """Read lists of numbers. An empty cell gives null, and any other text a list of one null."""
    if table.typed is not None:
        own = table.typed[column].alias("")
        if isinstance(own.dtype, pl.List | pl.Array) and own.dtype.inner.is_numeric():
            return own.cast(pl.List(pl.Float32))
    text = table.text(column)
    lists = types.number_lists(text)
    return pl.select(pl.when(~is_hole(text)).then(lists.fill_null([None]))).to_series()


def _of_size(table: Table, column: str, lists: pl.Series, size: int) -> pl.Series:
    vectors = types.as_vectors(lists, size)
    _refuse_misfits(table, column, vectors.is_null() & (lists.list.len() > 0), vectors.dtype)
    return vectors


def _refuse_misfits(table: Table, column: str, wrong: pl.Series, dtype: pl.DataType) -> None:
    for row in wrong.arg_true().head(1):
        cell = table.rows.select(table.cell(column)).slice(row, 1).collect().item()
        raise table.error(row, types.misfit(cell, column, dtype))


def _without_html(text: pl.Series) -> pl.Series:
    """Turn the cells that are HTML into the text that a reader would see."""
    if not len(rows := text.str.contains(_CLOSING_TAG).arg_true()):
        return text
    bare = text[rows].str.replace_all(_UNSEEN, "").str.replace_all(r"</?[a-zA-Z][^>]*>", " ")
    seen = [" ".join(html.unescape(cell).split()) or None for cell in bare]
    return text.clone().scatter(rows, pl.Series(seen, dtype=pl.String))


def made_titles(columns: list[pl.Series]) -> tuple[pl.Expr, str]:
    """Return something to read in place of titles, and what it is made of.

    That is a column of names under some other heading, or else the narrowest kind of thing with
    its brand and size.
    """
    texts = [column for column in columns if column.dtype == pl.String]
    short = [c for c in texts if 2 * (c.str.len_chars() <= _LONGEST_NAME).sum() > c.count()]
    texts = short or texts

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
    """Part `a|b`, `a, b`, `['a', 'b']`, `[{'name': 'a'}, ...]` or the path `a > b`."""
    text = text.fill_null("")
    names = text.str.extract_all(_NAME_IN_RECORD).list.join("|")
    text = names.str.replace_all(r"""['"]name['"]:""", "").zip_with(names != "", text)
    text = text.str.replace_all(r"""['"], *['"]""", "|")
    paths = text.str.contains(rf"[^|\s]{_LEVEL}.")
    if spaced:
        text = text.str.replace_all(" ", "|")
    elif not text.str.contains("|", literal=True).any():
        parted = text.str.replace_all("[,;]", "|")
        if paths.any():
            parted = _parted_paths(text).zip_with(
                paths | (2 * paths.sum() > (text != "").sum()), parted
            )
        # "Austen, Jane" is one person, and "Jane Austen, Anna Quindlen" two.
        one = text.str.contains(r"(?:^|,) *[^ ,]+ *(?:,|$)") & people
        text = text.str.replace_all(";", "|").zip_with(one, parted)
    if paths.any():
        text = text.str.replace_all(rf"([^|\s]){_LEVEL}", "$1|")
    entry = pl.element().str.strip_chars(" []{}'\"")
    kept = entry.filter(~entry.str.to_lowercase().is_in(_NO_ENTRY))
    return text.str.split("|").list.eval(kept).list.unique(maintain_order=True)


def _parted_paths(paths: pl.Series) -> pl.Series:
    """A comma belongs to a level's name, unless what follows it is a level that paths start at."""
    text = paths.str.replace_all(";", "|")
    roots = text.str.extract(rf"^([^,|]+?)(?:{_LEVEL}|,|$)").drop_nulls().unique()
    starts = "|".join(roots.sort().head(_MOST_ROOTS).str.escape_regex())
    return text.str.replace_all(rf",\s*({starts})({_LEVEL}|$)", "|$1$2")
