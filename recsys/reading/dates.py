"""Dates in their usual spellings, as epoch seconds."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from recsys.errors import RecsysError
from recsys.reading.formats.table import Table, is_hole
from recsys.reading.shapes import CLOCK

_CLOCKS = (
    "",
    " %H:%M:%S%.f",
    " %H:%M:%S%.f%#z",
    " %H:%M",
    " %H:%M%#z",
    " %I:%M:%S %p",
    " %I:%M %p",
)
_CLEAR = ("%Y-%m-%d", "%d.%m.%Y", "%d.%m.%y", "%d %B %Y", "%B %d %Y", "%d-%B-%Y", "%d-%B-%y")
_DAY_FIRST, _MONTH_FIRST = ("%d/%m/%Y", "%d/%m/%y"), ("%m/%d/%Y", "%m/%d/%y")
_RESPELLINGS = {
    r"^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ": "",
    r"^(\d{4})(\d\d)(\d\d)[T ](\d\d):?(\d\d):?(\d\d)": "$1-$2-$3 $4:$5:$6",
    r"^(\d{4})[/.](\d+)[/.]": "$1-$2-",
    r"^(\d\d?)-(\d\d?)-": "$1/$2/",
    r"(\d)(?:T|(?:st|nd|rd|th)?,? +)": "$1 ",
    r" ?(?:Z|UTC|GMT)$": "",
}
_YEAR_1800 = -5_364_662_400
_SPREADSHEET_EPOCH, _DAY = 25_569, 86_400
_FAR = 1e13


@dataclass(frozen=True)
class Dates:
    times: np.ndarray
    """Epoch seconds for each row, with NaN where there is no date that can be read."""
    problem: str = ""
    """The place, the value and the remedy of the first date that is unreadable or in doubt."""
    rival: np.ndarray | None = None
    """Another reading, where there is a problem."""
    in_doubt: bool = False
    """Whether nothing tells day-first from month-first, so that `times` cannot be relied on."""
    day_first: bool | None = None
    """Which of the two it is, where the dates showed it."""


def read_dates(
    table: Table, column: str, figures: pl.Series | None = None, day_first: bool | None = None
) -> Dates:
    """Dates in any usual spelling. `figures` is the column from `Table.scan`, if it is at hand.

    `day_first` is what an earlier file showed. It holds unless these dates show otherwise.
    """
    if table.typed is not None and table.typed[column].alias("").dtype in (pl.Date, pl.Datetime):
        return Dates(table.typed[column].dt.epoch("us").to_numpy() / 1e6)
    if figures is not None and figures.is_finite().sum() == len(figures):
        return Dates(_from_numbers(figures.to_numpy()))
    text = table.text(column)
    spellings = text.unique(maintain_order=True)
    spellings = spellings.filter(~is_hole(spellings))
    figures = spellings.str.replace(r"^(\d+)[,.\s](\d{3})[,.\s](\d{3})[,.\s](\d{3})$", "$1$2$3$4")
    figures = figures.str.replace(",", ".").cast(pl.Float64, strict=False)
    figures = figures.set(~figures.is_finite().fill_null(False), None)
    clear = pl.Series(_from_numbers(figures.to_numpy()), nan_to_null=True).fill_null(
        _parse(spellings.set(figures.is_not_null(), None), _CLEAR)
    )
    rest = spellings.set(clear.is_not_null(), None)
    orders = [clear.fill_null(_parse(rest, forms)) for forms in (_DAY_FIRST, _MONTH_FIRST)]
    if (shown := orders[1].null_count() - orders[0].null_count()) != 0:
        day_first = shown > 0
    one, other = orders[::-1] if day_first is False else orders
    unread = one.is_null() & other.is_null()
    mixed = one.is_null() & ~unread
    either = one.ne_missing(other) & (day_first is None)

    def by_row(times: pl.Series) -> np.ndarray:
        return text.replace_strict(
            spellings, times, default=None, return_dtype=pl.Float64
        ).to_numpy()

    for wrong, problem in (
        (mixed, "is not in the same form as the other dates"),
        (either, "could be day-first or month-first"),
        (unread, "is not a date"),
    ):
        if wrong.any():
            spelling = spellings.filter(wrong)[0]
            place = table.place((text == spelling).arg_true()[0])
            why = f"{place}: {spelling[:80]!r} {problem}; write dates as 2024-01-31"
            # An unreadable date counts as the earliest, but may be the latest.
            rival = (one if wrong is unread else other).fill_null(_FAR)
            return Dates(by_row(one), why, by_row(rival), wrong is not unread, day_first)
    return Dates(by_row(one), day_first=day_first)


def with_clock(times: np.ndarray, clocks: pl.Series) -> np.ndarray:
    """Dates, with the time of day from another column added to those that have none."""
    hours, minutes, rest, half = clocks.str.extract_groups(CLOCK).struct.unnest()
    hours, minutes, rest = (part.cast(pl.Float64).fill_null(0) for part in (hours, minutes, rest))
    noon = (half.str.to_lowercase() == "p").cast(pl.Float64) * 12
    hours = (hours % 12 + noon).fill_null(hours)
    return np.where(
        times % _DAY == 0, times + (hours * 3600 + minutes * 60 + rest).to_numpy(), times
    )


def seconds(when: object) -> float:
    """One time since the epoch, read as in a file: a number, a date or its text. NaN for none."""
    try:
        if when is None or (isinstance(when, Real) and not math.isinf(when)):
            return float(_from_numbers(np.array([when], np.float64))[0])
        if isinstance(when, str):
            if re.fullmatch(r"\d+(\.\d*)?", when):
                return seconds(float(when))
            when = datetime.fromisoformat(when)
        moment: Any = datetime.combine(when, time()) if type(when) is date else when
        return float(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, AttributeError, TypeError, OverflowError):
        raise RecsysError(f"{when!r} is not a time. Write 2024-01-31, or epoch seconds.") from None


def _from_numbers(figures: np.ndarray) -> np.ndarray:
    """Their size tells 20240131, a spreadsheet's day count, seconds and finer units apart."""

    def ends() -> Iterator[float]:
        return (float(end.reduce(figures, initial=np.nan)) for end in (np.fmin, np.fmax))

    low, high = ends()
    if low <= 0 <= high and not 0 < max(high, -low) < 10_000:
        figures = np.where(figures == 0, np.nan, figures)  # 0 is no date, unless it starts a count
        low, high = ends()
    if low > 10_000 and high < 80_000:
        return ((figures - _SPREADSHEET_EPOCH) * _DAY).round(3)
    for form, size in (("%Y%m%d", 1e4), ("%Y%m%d%H%M%S", 1e10)):
        if 1900 * size < low and high < 2100 * size:
            dates = _seconds(pl.Series(figures).cast(pl.Int64, strict=False).cast(pl.String), form)
            if dates.count() == np.isfinite(figures).sum():
                return dates.to_numpy()
    unit = 1.0
    while max(high, -low) > 1e11 * unit:
        unit *= 1000
    return figures / unit if unit > 1 else figures


def _parse(text: pl.Series, days: tuple[str, ...]) -> pl.Series:
    times = pl.Series(dtype=pl.Float64).extend_constant(None, len(text))
    for old, new in _RESPELLINGS.items():
        text = text.str.replace_all(old, new)
    forms = [day + clock for day in days for clock in _CLOCKS]
    left = text.is_not_null().arg_true()
    while len(left):  # a form is tried on all only if it fits one of the next few
        few = text.gather(left.head(100))
        form = next((form for form in forms if _seconds(few, form).count()), None)
        if form is None:
            break
        found = _seconds(text.gather(left), form)
        times.scatter(left, found)
        left = left.filter(found.is_null())
    return times


def _seconds(text: pl.Series, form: str) -> pl.Series:
    # Polars would multiply by the reciprocal, giving one instant two values in the last bit.
    found = text.str.to_datetime(form, time_unit="us", strict=False).dt.epoch("us").to_numpy() / 1e6
    found[found < _YEAR_1800] = np.nan  # %Y also accepts `24`
    return pl.Series(found, nan_to_null=True)
