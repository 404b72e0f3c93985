"""Codes for "no value", such as -1 or 99: applying those that are stated, and spotting others.

For any reader of numbers. `Table.numbers(column, missing)` applies the codes to a column of a
table and `without_codes` to an array; `refuse_codes` then stops at one that was not stated.
"""

import math
import re
from collections.abc import Iterable
from numbers import Real

import numpy as np

from recsys.errors import RecsysError

Missing = str | float | Iterable[str | float] | None
"""One code or several, as numbers or words. The word "none" says that every value is real."""

_NINES = r"-9|-?9{2,}(\.9+)?|-?9{2,}[78]|-\d00+"
_FEWEST_LEVELS = 3  # beside fewer other values, -1 is a thumb down


def stated_codes(missing: Missing) -> tuple[list[float], list[str]]:
    """Return the codes that are numbers, and in lower case those that are words."""
    one = isinstance(missing, str) or not isinstance(missing, Iterable)
    numbers, words = [], []
    for code in [] if missing is None else [missing] if one else missing:  # type: ignore[union-attr]
        if not isinstance(code, str | Real):
            raise RecsysError(f"{code!r} is no code.", missing="Give numbers or words")
        try:
            numbers.append(float(str(code).replace("−", "-")))
        except ValueError:
            words.append(" ".join(str(code).lower().split()))
    return numbers, words


def all_real(missing: Missing) -> bool:
    return "none" in stated_codes(missing)[1]


def without_codes(values: np.ndarray, missing: Missing) -> np.ndarray:
    """Put NaN in place of each stated code, among floats of any shape."""
    numbers, _ = stated_codes(missing)
    return np.where(np.isin(values, numbers), np.nan, values) if numbers else values


def suspect_code(values: np.ndarray) -> float | None:
    """Return a column's lowest or highest value, if it is spelled like a code and lies apart.

    NaN is passed over. 0 is never suspect, as it is real in a column of amounts.
    """
    ends = [end.reduce(values, axis=None, initial=np.nan) for end in (np.fmin, np.fmax)]
    for code in (float(end) for end in ends if end == -1 or re.fullmatch(_NINES, f"{end:g}")):
        rest = np.unique(values[(values != code) & ~np.isnan(values)])
        if len(rest) < _FEWEST_LEVELS:
            continue
        gap = np.abs(rest - code).min()
        repeated = (values == code).sum() > 1
        lone_negative = code < 0 <= rest[0] and gap > 1.5 * np.median(np.diff(rest))
        if gap > np.ptp(rest) * (1 if repeated else 3) or (repeated and lone_negative):
            return code
    return None


def refuse_codes(values: np.ndarray, where: str, missing: Missing = ()) -> None:
    """Refuse a column with a `suspect_code`. `where` names it, as in "air.csv, column 'ozone'"."""
    if not all_real(missing) and (code := suspect_code(values)) is not None:
        raise code_error(values, code, where)


def code_error(values: np.ndarray, code: float, where: str) -> RecsysError:
    rest = values[values != code]
    low, high = (end.reduce(rest, initial=math.nan) for end in (np.fmin, np.fmax))
    return RecsysError(
        f"{where}: {code:g} stands apart, {(values == code).sum():,} time(s), from the other "
        f'values, {low:g} to {high:g}. It may be real, or a code for "no value".',
        missing=f"Give {code:g} if it is a code, or none if every value is real,",
    )
