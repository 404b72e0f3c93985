"""Whether a column's numbers are ratings on one scale."""

import math
from collections.abc import Callable
from numbers import Real

import numpy as np

from recsys.dataset.scale import Scale, off_scale, tally, usual_scale
from recsys.errors import RecsysError
from recsys.reading.formats.table import Table
from recsys.reading.missing import Missing, all_real, code_error, suspect_code

RARE, HANDFUL = 0.05, 0.005
USUAL_TOPS, OTHER_TOPS = (5, 10, 100), (1, 3, 4, 7, 20)
FAR = 2  # times the range of the bulk; eight standard deviations of a Gaussian


def checked_scale(scale: object) -> Scale | None:
    """Check a scale that a caller stated."""
    match scale:
        case None:
            return None
        case (Real() as low, Real() as high) if -math.inf < float(low) < float(high) < math.inf:
            return float(low), float(high)
    raise RecsysError(f"{scale!r} is no scale.", scale="Give the lowest rating, then the highest,")


def find_scale(
    table: Table,
    column: str,
    ratings: np.ndarray,
    missing: Missing,
    stated: Scale | None,
    trained: Scale | None,
) -> Scale:
    """Return the stated scale, a model's or the ratings' own, and refuse what does not fit it."""
    levels, counts = tally(ratings)

    def refuse(wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            row, rest = int(np.isin(ratings, levels[wrong]).argmax()), levels[~wrong]
            low, high = stated or trained or (rest[0], rest[-1])
            raise table.error(
                row,
                f"the rating {table.text(column)[row]} is outside {problem}, {low:g} to {high:g}.",
                scale="Correct it, or state a scale that includes it",
                missing='If it is a code for "no value", name it',
            )

    if stated:
        refuse((levels < stated[0]) | (levels > stated[1]), "the stated scale")
        return stated
    if trained:
        refuse(off_scale(levels, trained), "the model's scale")
        return trained
    where = f"{table.name}, column {column!r}"
    if not all_real(missing):
        code = suspect_code(np.repeat(levels, np.minimum(counts, 2)))
        if (code := _unrated_mark(levels, counts) if code is None else code) is not None:
            raise code_error(ratings, code, where)

    def quantile(share: float) -> float:
        return levels[np.searchsorted(counts.cumsum(), share * counts.sum())]

    _refuse_other_figures(levels, quantile(0.5), where)
    refuse(_outliers(levels, counts, quantile, all_real(missing)), "the scale of the rest")
    return usual_scale(levels)


def _unrated_mark(levels: np.ndarray, counts: np.ndarray) -> float | None:
    """Find a -1 under a scale from 0, or a 0 that dwarfs the next level. Counts just fall."""
    if len(levels) < 5 or counts[0] < RARE * counts.sum():
        return None
    if levels[0] == -1 and levels[1] >= 0 and levels[-1] >= 5:
        return -1
    leans_high = np.average(levels[1:], weights=counts[1:]) > 0.45 * levels[-1]
    dwarfs = counts[0] > max(3 * counts[1], 9) and counts[1] < 1.5 * counts[1:].mean()
    return 0 if levels[0] == 0 and dwarfs and leans_high else None


def _refuse_other_figures(levels: np.ndarray, median: float, where: str) -> None:
    low, high = levels[0], levels[-1]
    span = f"{where}: the values, {low:.12g} to {high:.12g},"
    if 19_000_101 <= low <= high <= 21_000_101 or low > 1e8:
        raise RecsysError(
            f"{span} look like dates and not ratings.",
            time_column="If so, name the column",
            scale="If they are ratings, state their scale",
        )
    # The third highest level stands for the tail, so that an outlier or two make none.
    if low >= 0 and len(levels) > 10 and levels[-3] > 10 and median - low < (levels[-3] - low) / 6:
        raise RecsysError(
            f"{span} are mostly small with a long tail, like counts or amounts and unlike ratings.",
            weight_column="If so, name the column",
            scale="If they are ratings, state their scale",
        )


def _outliers(
    levels: np.ndarray, counts: np.ndarray, quantile: Callable[[float], float], real: bool
) -> np.ndarray:
    """Mark the rare levels that lie outside a scale which the rest fill, or far from them."""
    low, high = quantile(RARE), quantile(1 - RARE)
    margin = FAR * max(high - low, abs(high), 2)
    wrong = (levels < low - margin) | (levels > high + margin)
    for top in (*USUAL_TOPS, *OTHER_TOPS):
        above, at_top = counts[levels > top].sum(), counts[levels == top].sum()
        most = RARE if top in USUAL_TOPS else HANDFUL * (top + 1 not in levels)
        if at_top >= 2 * above and above < most * counts.sum():
            wrong |= levels > top
    marks = low >= 0 and levels[-1] > 2 and not (2 * levels % 1).any()
    return wrong | (levels < 0) if marks and not real else wrong
