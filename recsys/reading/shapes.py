"""What the values of a column look like. Each test takes the column's first cells, as text."""

import re
from collections import Counter

import polars as pl

from recsys.reading.formats.header import HOLES

YES = ("1", "1.0", "true", "yes", "y", "t")
NO = ("0", "0.0", "false", "no", "n", "f")
FLAG = f"(?i)^(?:{'|'.join(YES + NO)})$".replace(".", r"\.")
THUMBS = dict.fromkeys(("true", "yes", "like", "up"), 1.0)
THUMBS |= dict.fromkeys(("false", "no", "dislike", "down"), 0.0)
CLOCK = r"(?i)^(?:1899-12-3[01] )?(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:([ap])m|z|utc)?$"
"""A time of day. A workbook's has the day from which spreadsheets count before it."""
ROUNDED = r"^\d[.,]\d{1,5}E\+[12]\d$"
"""What a spreadsheet makes of a long id."""
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
WRITTEN_DATE = (
    r"(?i)^(?:[a-z]+,? )?(?:(?:19|20)\d\d[-/.年] ?\d\d?[-/.月] ?\d\d?[.日]?"
    r"|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d"
    rf"|\d\d?/\d\d?/\d\d|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?[a-z]*,? \d{{4}})(?:$|[ T,])"
    rf"|^\d{{8}}T\d{{6}}|^\w{{3}} {_MONTH} +\d\d? [\d:]{{8}} .*\d{{4}}$"
)
_PACKED_DATE = r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])$"
_SPELLED = r"(?:[,\s]\d{3}){3}|^\d\.\d+[eE]|\d[-/.]\d+[-/.]\d|\p{L}{3}.*\d\d"
LIKE_A_DATE = rf"^\d{{5}}|{_SPELLED}"


def most_match(cells: pl.Series, pattern: str) -> bool:
    return share(cells, pattern) > 0.5


def all_match(cells: pl.Series, pattern: str) -> bool:
    return share(cells, pattern) == 1


def share(cells: pl.Series, pattern: str) -> float:
    """Return the share of filled cells that match. For so few, polars would take longer."""
    counts = Counter(cells.to_list())
    values = {cell: n for cell, n in counts.items() if cell and cell.lower() not in HOLES}
    search = re.compile(pattern).search
    return sum(n for cell, n in values.items() if search(cell)) / max(sum(values.values()), 1)


def figures(cells: pl.Series) -> pl.Series:
    """Return the numbers among the cells."""
    numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers.filter(numbers.is_finite())


def is_numeric(cells: pl.Series) -> bool:
    return most_match(cells, r"^[-+−(]?[\d.,][\d.,\s'’]*(?:[eE][-+]?\d+|[-)])?$")


def is_flag(cells: pl.Series) -> bool:
    return all_match(cells, FLAG)


def are_thumbs(cells: pl.Series) -> bool:
    return all(cell.lower() in THUMBS for cell in cells.drop_nulls().to_list())


def is_clock(cells: pl.Series) -> bool:
    return most_match(cells, CLOCK)


def is_written_date(cells: pl.Series) -> bool:
    """Say whether they are dates in a spelling that nothing else has."""
    if most_match(cells, WRITTEN_DATE):
        return not is_clock(cells)
    # Ids such as 20240101 to 20240131 would all be of one month.
    return all_match(cells, _PACKED_DATE) and cells.str.head(6).drop_nulls().n_unique() > 1


def is_epoch(cells: pl.Series) -> bool:
    """Say whether all could be seconds or milliseconds from 2001 to 2033."""
    return all_match(cells, r"^1\d{9}(?:\d{3})?(?:\.\d+)?$")


def may_be_dates(cells: pl.Series, digits: int = 5) -> bool:
    """Say whether a column may hold dates, where a number of so many `digits` passes for one."""
    dates = cells.str.contains(rf"^\d{{{digits}}}|{_SPELLED}")
    return 2 * dates.sum() > cells.count() or (digits == 5 and (cells == "0").all())
