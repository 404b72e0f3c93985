"""Ratings that cannot belong to the scale."""

import math

import numpy as np
import polars as pl

from recsys.errors import RecsysError
from recsys.reading.table import Table

RARE = 0.05
FAR = 3  # times the range of the other ratings
FEW_LEVELS, MOST_LEVELS = 11, 101  # a small table may be out of 10, a large one out of 100


def check_scale(
    table: Table, column: str, ratings: pl.Series, stated: tuple[float, float] | None
) -> None:
    """Refuse the first rating outside the stated scale, or without one, the first stray."""
    if stated and not -math.inf < stated[0] < stated[1] < math.inf:
        raise RecsysError(f"{stated} is no scale. Give --scale LOW HIGH with LOW below HIGH.")
    low, high = stated or _scale_of_most(ratings.drop_nulls())
    outside = ~ratings.is_between(low, high)
    if outside.any():
        row = outside.arg_true()[0]
        problem = "is outside the stated scale" if stated else "is far off the scale of the rest"
        raise table.error(
            row,
            f"the rating {table.text(column)[row]} {problem}, {low:g} to {high:g}. "
            "Correct it, or state a scale that includes it with --scale LOW HIGH.",
        )


def _scale_of_most(ratings: pl.Series) -> tuple[float, float]:
    """The range without strays. A long tail has none: it has many levels, or no wide gap."""
    most = np.clip(len(ratings) // 10, FEW_LEVELS, MOST_LEVELS)
    if ratings.head(100_000).n_unique() > 2 * MOST_LEVELS:
        return -math.inf, math.inf
    tally = ratings.alias("level").value_counts().sort("level")
    levels, shares = tally["level"].to_list(), tally["count"].to_numpy() / len(ratings)
    first, last = np.searchsorted(shares.cumsum(), [RARE, 1 - RARE])
    while last - first < most:
        low, high = levels[first], levels[last]
        reach = FAR * (high - low or max(abs(low), 2))
        if first > 0 and low - levels[first - 1] <= reach:
            first -= 1
        elif last + 1 < len(levels) and levels[last + 1] - high <= reach:
            last += 1
        elif shares[first : last + 1].sum() > 1 - RARE:
            return low, high
        else:
            break
    return -math.inf, math.inf
