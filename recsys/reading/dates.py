"""Dates in their usual spellings, as epoch seconds."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from recsys.dataset.meanings import DAY, FIRST_REAL_TIME
from recsys.dataset.parsing import parse_dates, parse_form
from recsys.errors import RecsysError
from recsys.reading.formats.table import Table, is_hole
from recsys.reading.shapes import CLOCK

_DAY_FIRST, _MONTH_FIRST = ("%d/%m/%Y", "%d/%m/%y"), ("%m/%d/%Y", "%m/%d/%y")
_ZONE = r"\d:?\d\d(?:\.\d+)? ?(?:Z|UTC|GMT)$|:\d\d(?:\.\d+)? ?[+-]\d\d(?::?\d\d)?$"
_DAY_COUNTS = {"spreadsheet": (25_569, 10_000, 80_000), "julian": (2_440_587.5, 2.415e6, 2.489e6)}
"""For each way of counting days, the number of 1 January 1970, and the range that is believed."""
_RUN_TOGETHER = {"%Y%m%d": 1e4, "%Y%m%d%H%M%S": 1e10}
"""Dates that are written as one number, and what one year adds to it."""
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_FAR = 1e13
_ISO_FORMS = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.fZ")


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
    conventions: dict[str, Any] = field(default_factory=dict)
    """How they were written: `day_first` where that showed, the `time_unit` of numbers, and whether
    they are `local_times`, which name no zone."""


def read_dates(
    table: Table,
    column: str,
    figures: pl.Series | None = None,
    trained: Mapping[str, Any] | None = None,
) -> Dates:
    """Read dates in any usual spelling. `figures` is the column from `Table.scan`, if at hand.

    The conventions that a model was `trained` with hold, unless these dates show otherwise.
    """
    day_first, unit = ((trained or {}).get(name) for name in ("day_first", "time_unit"))
    if table.typed is not None and (typed := table.typed[column]).dtype in (pl.Date, pl.Datetime):
        local = getattr(typed.dtype, "time_zone", None) is None
        return Dates(typed.dt.epoch("us").to_numpy() / 1e6, conventions={"local_times": local})
    if figures is not None and figures.is_finite().sum() == len(figures):
        times, written = _from_numbers(figures.to_numpy(), unit)
        return Dates(times, conventions=written)
    if (iso := _in_one_iso_form(table, column, day_first)) is not None:
        return iso
    text = table.text(column)
    spellings = text.unique(maintain_order=True)
    spellings = spellings.filter(~is_hole(spellings))
    figures = spellings.str.replace(r"^(\d+)[,.\s](\d{3})[,.\s](\d{3})[,.\s](\d{3})$", "$1$2$3$4")
    figures = figures.str.replace(",", ".").cast(pl.Float64, strict=False)
    figures = figures.set(~figures.is_finite().fill_null(False), None)
    times, written = _from_numbers(figures.to_numpy(), unit)
    words = spellings.set(figures.is_not_null(), None)
    clear = pl.Series(times, nan_to_null=True).fill_null(parse_dates(words))
    if not words.str.contains(_ZONE).all():
        written["local_times"] = True
    rest = spellings.set(clear.is_not_null(), None)
    orders = [clear.fill_null(parse_dates(rest, forms)) for forms in (_DAY_FIRST, _MONTH_FIRST)]
    if (shown := orders[1].null_count() - orders[0].null_count()) != 0:
        day_first = shown > 0
    written["day_first"] = day_first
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
            return Dates(by_row(one), why, by_row(rival), wrong is not unread, written)
    return Dates(by_row(one), conventions=written)


def _in_one_iso_form(table: Table, column: str, day_first: bool | None) -> Dates | None:
    """A large log is nearly always written so, and is then read without being held as text."""
    first = table.first(column).head(1)
    for form in (form for form in _ISO_FORMS if parse_form(first, form).count()):
        parts = []
        for rows in table.each_batch():
            text = rows.select(table.cell(column)).collect().to_series()
            parts.append(parse_form(text, form))
            if parts[-1].null_count() > text.null_count():
                return None
        written = {"day_first": day_first} | ({} if form.endswith("Z") else {"local_times": True})
        return Dates(pl.concat(parts).to_numpy(), conventions=written)
    return None


def with_clock(times: np.ndarray, clocks: pl.Series) -> np.ndarray:
    """Add the time of day from another column to the dates that have none."""
    hours, minutes, rest, half = clocks.str.extract_groups(CLOCK).struct.unnest()
    hours, minutes, rest = (part.cast(pl.Float64).fill_null(0) for part in (hours, minutes, rest))
    noon = (half.str.to_lowercase() == "p").cast(pl.Float64) * 12
    hours = (hours % 12 + noon).fill_null(hours)
    return np.where(
        times % DAY == 0, times + (hours * 3600 + minutes * 60 + rest).to_numpy(), times
    )


def seconds(when: object, trained: Mapping[str, Any] | None = None) -> float:
    """Read one time as `read_dates` would: a number, a date or its text. None gives NaN."""
    try:
        if when is None or (isinstance(when, Real) and not math.isinf(when)):
            unit = (trained or {}).get("time_unit")
            return float(_from_numbers(np.array([when], np.float64), unit)[0][0])
        if isinstance(when, str):
            if re.fullmatch(r"\d+(\.\d*)?", when):
                return seconds(float(when), trained)
            when = datetime.fromisoformat(when)
        moment: Any = datetime.combine(when, time()) if type(when) is date else when
        return float(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, AttributeError, TypeError, OverflowError):
        raise RecsysError(f"{when!r} is not a time. Write 2024-01-31, or epoch seconds.") from None


def _from_numbers(figures: np.ndarray, trained: str | None) -> tuple[np.ndarray, dict[str, Any]]:
    """Return epoch seconds and the conventions of some numbers, given the unit of training.

    That unit holds unless the numbers are plainly dates in another. A count stays a count.
    """
    low, high = _ends(figures)
    if low <= 0 <= high and not 0 < max(high, -low) < 10_000:
        figures = np.where(figures == 0, np.nan, figures)  # 0 is no date, unless it starts a count
    if np.isnan(figures).all():
        return figures, {}
    unit = _unit_by_size(figures)
    times = _in_seconds(figures, unit)
    if trained and trained not in (unit, *_RUN_TOGETHER):
        counts_on = trained == "count" and unit not in _PER_SECOND
        if counts_on or _ends(times)[1] < FIRST_REAL_TIME:
            unit, times = trained, _in_seconds(figures, trained)
    return times, {"time_unit": unit, "local_times": unit in (*_DAY_COUNTS, *_RUN_TOGETHER)}


def _unit_by_size(figures: np.ndarray) -> str:
    low, high = _ends(figures)
    for name, (_, first, last) in _DAY_COUNTS.items():
        if first < low and high < last:
            return name
    for form, year in _RUN_TOGETHER.items():
        fits = 1900 * year < low and high < 2100 * year
        if fits and np.array_equal(np.isnan(_in_seconds(figures, form)), np.isnan(figures)):
            return form
    if (size := max(high, -low)) < FIRST_REAL_TIME:
        return "count"
    return next((name for name, ticks in _PER_SECOND.items() if size <= 1e11 * ticks), "ns")


def _in_seconds(figures: np.ndarray, unit: str) -> np.ndarray:
    if unit in _DAY_COUNTS:
        return ((figures - _DAY_COUNTS[unit][0]) * DAY).round(3)
    if unit in _RUN_TOGETHER:
        digits = pl.Series(figures).cast(pl.Int64, strict=False).cast(pl.String)
        return parse_form(digits, unit).to_numpy()
    return figures / ticks if (ticks := _PER_SECOND.get(unit, 1)) > 1 else figures


def _ends(figures: np.ndarray) -> tuple[float, ...]:
    return tuple(float(end.reduce(figures, initial=np.nan)) for end in (np.fmin, np.fmax))
