"""Carrying a rating from one scale to another."""

import numpy as np

from recsys.dataset.scale import Scale
from recsys.personal.films import Entry

_OUT_OF = (5, 10, 100)
_STRAY_SHARE, _MOST_STRAYS = 0.01, 20


def without_strays(ratings: np.ndarray, scale: Scale) -> Scale:
    """The scale without the reach of a few strays, such as one 10 or one -1 among five stars."""
    ratings = ratings[~np.isnan(ratings)]
    few = min(_MOST_STRAYS, _STRAY_SHARE * len(ratings))
    low, high = scale
    if 0 < np.count_nonzero(ratings < 0) <= few:
        low = float(ratings[ratings >= 0].min())
    for top in _OUT_OF:
        if 0 < np.count_nonzero(ratings > top) <= few < np.count_nonzero(ratings == top):
            return low, float(top)
    return low, high


def converted(entry: Entry, scale: Scale | None) -> float | None:
    if entry.rating is None or scale is None:
        return None
    if entry.low is None or entry.high is None or (entry.low, entry.high) == scale:
        return entry.rating
    bottom, top = scale
    if _counts_up(entry.low, entry.high) and _counts_up(bottom, top):
        value = entry.rating * top / entry.high
    else:
        share = (entry.rating - entry.low) / span if (span := entry.high - entry.low) else 0.5
        value = bottom + share * (top - bottom)
    return min(max(value, bottom), top)


def _counts_up(low: float, high: float) -> bool:
    """Stars and marks out of ten count up from nothing, wherever their lowest step is."""
    return low >= 0 and high > 0 and (low <= high / 4 or high in _OUT_OF)
