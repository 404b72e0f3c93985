"""Dates in their usual spellings, as epoch seconds."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from recsys.reading.table import Table, is_hole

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
    """Seconds for each row, with -inf where there is no date."""

    readings: tuple[np.ndarray, ...]
    """One, or two that differ where the file leaves room for doubt."""
    problem: str | None = None
    """Why they cannot serve as the ratings' times: the place, the value and the remedy."""


def read_dates(table: Table, column: str, figures: pl.Series, rated: np.ndarray | None) -> Dates:
    """`figures` is the column cast to Float64, and `rated` masks the rows that need a date."""
    if figures.is_finite().sum() == len(figures):
        return Dates((_from_figures(figures).to_numpy(),))
    text = table.text(column)
    holes = is_hole(text)
    figures = text.str.replace(r"^(\d+)[,.\s](\d{3})[,.\s](\d{3})[,.\s](\d{3})$", "$1$2$3$4")
    figures = figures.str.replace(",", ".").cast(pl.Float64, strict=False)
    figures = _from_figures(figures.set(~figures.is_finite().fill_null(False), None))
    spellings = text.filter(figures.is_null() & ~holes).unique(maintain_order=True)
    clear = _parse(spellings, _CLEAR)
    rest = spellings.set(clear.is_not_null(), None)
    orders = [clear.fill_null(_parse(rest, forms)) for forms in (_DAY_FIRST, _MONTH_FIRST)]
    fewest = min(order.null_count() for order in orders)
    readings = [
        figures.fill_null(
            text.replace_strict(spellings, order, default=None, return_dtype=pl.Float64)
        )
        .fill_null(-np.inf)
        .to_numpy(writable=True)
        for order in orders
        if order.null_count() == fewest
    ]
    first, second = readings[0], readings[-1].copy()
    missing = holes.to_numpy()
    unread = np.isinf(first) & ~missing
    # An unreadable date may be the latest or the earliest, so the readings disagree on it.
    second[unread] = _FAR - np.flatnonzero(unread)
    for rows, problem in (
        (unread, "{} is not a date, or not in the same form as the others"),
        (first != second, "{} could be day-first or month-first"),
        (missing, "the date is missing"),
    ):
        if (rows := rows if rated is None else rows & rated).any():
            row = int(rows.argmax())
            why = problem.format(repr((text[row] or "")[:80]))
            return Dates((first, second), f"{table.place(row)}: {why}; write dates as 2024-01-31")
    return Dates((first,))


def _from_figures(figures: pl.Series) -> pl.Series:
    """Their size tells 20240131, a spreadsheet's day count, seconds and finer units apart."""
    low, high = figures.to_frame().select(low=pl.first().min(), high=pl.first().max()).row(0)
    if low is None:
        return figures
    if low > 10_000 and high < 80_000:
        return ((figures - _SPREADSHEET_EPOCH) * _DAY).round(3)
    for form, size in (("%Y%m%d", 1e4), ("%Y%m%d%H%M%S", 1e10)):
        if 1900 * size < low and high < 2100 * size:
            dates = _seconds(figures.cast(pl.Int64).cast(pl.String), form)
            if dates.count() == figures.count():
                return dates
    while max(high, -low) > 1e11:
        figures, low, high = figures / 1000, low / 1000, high / 1000
    return figures


def _parse(text: pl.Series, days: tuple[str, ...]) -> pl.Series:
    seconds = pl.Series(dtype=pl.Float64).extend_constant(None, len(text))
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
        seconds.scatter(left, found)
        left = left.filter(found.is_null())
    return seconds


def _seconds(text: pl.Series, form: str) -> pl.Series:
    seconds = text.str.to_datetime(form, time_unit="ms", strict=False).dt.epoch("ms") / 1000
    return seconds.set((seconds < _YEAR_1800).fill_null(False), None)  # %Y also accepts `24`
