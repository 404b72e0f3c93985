"""The compiled loop that finds people's tastes; see `tastes.py`. It checks no bounds."""

import numpy as np
from numba import float32, float64, int32, uint64

from recsys.compute.jit import kernel, reads, writes

_SHARE, _SHARE_EACH = 0.9, 0.27
"""A taste is owed the first of these times its share of the favourites, but at most the second for
each favourite beyond one, since two may share a genre by chance."""
_PULL, _FULL_PULL_ITEMS = 5.0, 6
"""The log of what serving a taste that is owed a pick multiplies a score by, at most. It falls with
the square of the items beyond so many, as each says less of what is wanted."""
_ALIKE, _NEAR = 0.5, 0.75
"""Where a taste's favourites have this mean cosine, such as two slashers, not any horror film will
do. An item must then be nearly as close to them as the closest of the genre is."""


@kernel(
    *(reads(int32, 2), reads(int32, 2), reads(uint64), reads(int32), reads(float32, 2), float64),
    *(writes(float32, 2), writes(float32, 3)),
)
def find_tastes(
    favourites: np.ndarray,
    items: np.ndarray,
    bits: np.ndarray,
    ranks: np.ndarray,
    directions: np.ndarray,
    strength: float,
    shares: np.ndarray,
    pulls: np.ndarray,
) -> None:
    """`shares` and `pulls` are those of `Tastes`, and start at 0. `directions` are by rank."""
    counts, total = np.empty(64, np.float32), np.empty(directions.shape[1], np.float32)
    for row in range(len(items)):
        counts[:], size = 0, 0
        for item in favourites[row]:
            size += item >= 0
            for genre in range(len(counts) if item >= 0 else 0):
                counts[genre] += bits[item] >> np.uint64(genre) & np.uint64(1)
        for taste in range(shares.shape[1]):
            genre = 0
            for other in range(len(counts)):
                genre = other if counts[other] > counts[genre] else genre
            count, bit = counts[genre], np.uint64(1) << np.uint64(genre)
            if count < 2:
                break
            shares[row, taste] = min(_SHARE * count / size, _SHARE_EACH * (count - 1))
            counts[genre], total[:], square, closest = 0, 0, 0.0, 0.0
            for item in favourites[row]:
                for k in range(len(total) if item >= 0 and bits[item] & bit else 0):
                    total[k] += directions[ranks[item], k]
            for value in total:
                square += float(value * value)
            alike, closeness = square - count > _ALIKE * count * (count - 1), pulls[row, taste]
            for at, item in enumerate(items[row]):
                for k in range(len(total) if alike and item >= 0 and bits[item] & bit else 0):
                    closeness[at] += total[k] * directions[ranks[item], k]
                closest = max(closest, closeness[at])
            fading = min(1.0, _FULL_PULL_ITEMS / size)
            for at, item in enumerate(items[row]):
                serves = item >= 0 and bits[item] & bit and closeness[at] >= _NEAR * closest
                pulls[row, taste, at] = strength * _PULL * fading * fading if serves else 0
