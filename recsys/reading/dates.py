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
        return Dates(_from_figures(figures).to_numpy())
    text = table.text(column)
    spellings = text.unique(maintain_order=True)
    spellings = spellings.filter(~is_hole(spellings))
    figures = spellings.str.replace(r"^(\d+)[,.\s](\d{3})[,.\s](\d{3})[,.\s](\d{3})$", "$1$2$3$4")
    figures = figures.str.replace(",", ".").cast(pl.Float64, strict=False)
    figures = figures.set(~figures.is_finite().fill_null(False), None)
    clear = _from_figures(figures).fill_null(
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

    def by_row(seconds: pl.Series) -> np.ndarray:
        return text.replace_strict(
            spellings, seconds, default=None, return_dtype=pl.Float64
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


def _from_figures(figures: pl.Series) -> pl.Series:
    """Their size tells 20240131, a spreadsheet's day count, seconds and finer units apart."""
    if (figures == 0).any() and not 0 < (figures.abs().max() or 0) < 10_000:  # type: ignore[operator]
        figures = figures.set(
            figures == 0, np.nan
        )  # 0 stands for no date, unless it starts a count
    low, high = figures.to_frame().select(low=pl.first().min(), high=pl.first().max()).row(0)
    if low is None or np.isnan(low):
        return figures
    if low > 10_000 and high < 80_000:
        return ((figures - _SPREADSHEET_EPOCH) * _DAY).round(3)
    for form, size in (("%Y%m%d", 1e4), ("%Y%m%d%H%M%S", 1e10)):
        if 1900 * size < low and high < 2100 * size:
            dates = _seconds(figures.cast(pl.Int64, strict=False).cast(pl.String), form)
            if dates.count() == figures.is_finite().sum():
                return dates.fill_null(figures)
    unit = 1
    while max(high, -low) > 1e11 * unit:
        unit *= 1000
    return _divided(figures, unit)


def _divided(figures: pl.Series, unit: float) -> pl.Series:
    """Polars would multiply by the reciprocal, giving one instant two values in the last bit."""
    return pl.Series(figures.name, figures.to_numpy() / unit, nan_to_null=True)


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
    seconds = _divided(text.str.to_datetime(form, time_unit="us", strict=False).dt.epoch("us"), 1e6)
    return seconds.set((seconds < _YEAR_1800).fill_null(False), None)  # %Y also accepts `24`
