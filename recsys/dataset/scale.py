"""What a rating means on its scale."""

from functools import partial
from typing import Any

import numpy as np

from recsys.compute.threads import parallel

Scale = tuple[float, float]

LIKED_FROM = 0.75
"""A rating this far up the scale, or further, counts as liked."""
DISLIKED_UP_TO = 1 / 3
"""A rating this far up, or lower, asks for no more of the kind: two stars of five."""
MOST_LEVELS = 21
_TALLIED_AT_ONCE = 1 << 18


def tally(ratings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ratings in order, without NaN, and how often each was given."""
    batches = np.array_split(ratings, 1 + len(ratings) // _TALLIED_AT_ONCE)
    parts = parallel(partial(np.unique, return_counts=True), batches)
    found, counts = map(np.concatenate, zip(*parts, strict=True))
    levels, places = np.unique(found[rated := ~np.isnan(found)], return_inverse=True)
    return levels, np.bincount(places, counts[rated]).astype(np.int64)


def usual_scale(levels: np.ndarray) -> Scale:
    """The scale that some sorted, distinct ratings come from.

    Marks of 5 to 9 are out of 10 whether or not anyone gave a 1 or a 10, so a handful of rows
    cannot move what counts as liked.
    """
    low, high = float(levels[0]), float(levels[-1])
    if low == high or low < 0 or (2 * levels % 1).any():
        return low, high
    if high <= 10:
        return min(low, 1.0), 10.0 if high > 7 else high
    return (0.0, 100.0) if 90 <= high <= 100 else (low, high)


def liked_threshold(scale: tuple[float, float]) -> float:
    """The lowest liked rating of a `scale`, (low, high); a hair under, lest rounding drop it."""
    low, high = scale
    return low + (LIKED_FROM - 1e-9) * (high - low)


def off_scale(ratings: np.ndarray, scale: Scale) -> np.ndarray:
    """A trained scale's ends may be no more than the extremes seen, so a fraction may pass them."""
    slack = np.where(ratings % 1, (scale[1] - scale[0]) / 8, 0)
    return (ratings < scale[0] - slack) | (ratings > scale[1] + slack)


def liked_cut(ratings: np.ndarray, scale: tuple[float, float]) -> float:
    """Midway between the lowest rating that counts as liked and the one below it."""
    threshold, levels = liked_threshold(scale), tally(ratings)[0]
    liked = levels >= threshold
    if liked.all() or not liked.any():
        return threshold
    return float(levels[liked].min() + levels[~liked].max()) / 2


def histogram(ratings: np.ndarray) -> list[dict[str, Any]]:
    """How often each rating was given, or each of some even bands where there are many."""
    levels, counts = tally(ratings)
    if len(levels) > MOST_LEVELS:
        counts, edges = np.histogram(levels, MOST_LEVELS + 1, weights=counts)
        levels = (edges[:-1] + edges[1:]) / 2
    return [{"rating": float(x), "count": int(n)} for x, n in zip(levels, counts, strict=True)]
