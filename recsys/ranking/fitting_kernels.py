"""The compiled loops of the lists' fit. They check no bounds."""

import numpy as np
from numba import float32, float64, int32, int64

from recsys.compute.jit import inner, kernel, reads, writes


@inner
def _keep(
    columns: np.ndarray, values: np.ndarray, count: int, kept: np.ndarray, weights: np.ndarray
) -> None:
    """Copy those of the first `count` cells that are largest in size, as many as `kept` holds."""
    # Floats of one sign are in the order of their bits, so the cut is found bit by bit.
    bits, cut, room = values.view(np.int32), np.int32(0), len(kept)
    for bit in range(30, 11, -1) if count > room else range(0, 0, -1):
        trial, above = np.int32(cut | 1 << bit), np.int32(0)
        for at in range(count):
            above = np.int32(above + (np.int32(bits[at] & 0x7FFFFFFF) >= trial))
        if above >= room:
            cut = trial
    filled = 0
    for tied in range(2):
        for at in range(count):
            over = (bits[at] & 0x7FFFF000) - cut
            if (over == 0 if tied else over > 0) and filled < room:
                kept[filled], weights[filled] = columns[at], values[at]
                filled += 1


@kernel(reads(int32), writes(float32, 2), writes(int32, 2), writes(float32, 2))
def strongest(columns: np.ndarray, rows: np.ndarray, kept: np.ndarray, weights: np.ndarray) -> None:
    """The columns and values of each row's largest cells."""
    for row in range(len(rows)):
        _keep(columns, rows[row], len(columns), kept[row], weights[row])


@kernel(reads(float32, 2), writes(int32, 2))
def highest(rows: np.ndarray, out: np.ndarray) -> None:
    """The columns of each row's highest cells, by insertion: quick if those tend to come first."""
    count = out.shape[1]
    for row in range(len(rows)):
        values, kept, bar = rows[row], out[row], np.float32(-np.inf)
        for column in range(len(values)):
            if values[column] > bar or column < count:
                at = min(column, count - 1)
                while at and values[kept[at - 1]] < values[column]:
                    kept[at] = kept[at - 1]
                    at -= 1
                kept[at] = column
                if column + 1 >= count:
                    bar = values[kept[count - 1]]


@kernel(
    *(reads(int32), reads(int32), reads(int32), reads(int64), reads(int32), reads(float64)),
    *(reads(float32), reads(float32), reads(float32), float64, int64, reads(float32)),
    *(writes(int32, 2), writes(float32, 2)),
)
def count_pairs(
    starts: np.ndarray,
    events: np.ndarray,
    items: np.ndarray,
    places: np.ndarray,
    ties: np.ndarray,
    times: np.ndarray,
    earlier: np.ndarray,
    tied: np.ndarray,
    later: np.ndarray,
    patience: float,
    most: int,
    scales: np.ndarray,
    kept: np.ndarray,
    weights: np.ndarray,
) -> None:
    """For each source, whose events are listed, the items that most often come near them.

    Another event counts `earlier` or `later` at the gap between their `places`, or `tied` at the
    size of their tie. Past the end of these it counts nothing. With `patience`, it also counts
    (1 + seconds apart / patience)^−¼. Each item's total is multiplied by its scale. A source with
    over `most` events is sampled.
    """
    totals = np.zeros(len(scales), np.float32)
    found, values = np.empty(len(scales) + 1, np.int32), np.empty(len(scales), np.float32)
    for source in range(len(kept)):
        count, stride = 0, 1 + (starts[source + 1] - starts[source]) // most
        for listed in range(starts[source], starts[source + 1], stride):
            event = events[listed]
            if ties[event] >= len(tied):
                continue
            own, place, time = items[event], places[event], times[event]
            for step in range(-1, 2, 2):
                by_gap, other = later if step > 0 else earlier, event + step
                while 0 <= other < len(items):
                    at = np.uint64(other)
                    gap, item = np.uint64(abs(places[at] - place)), np.uint32(items[at])
                    if gap >= len(by_gap):
                        break
                    weight = by_gap[gap] if gap else tied[ties[event]]
                    if patience and gap:
                        apart = np.float32(1 + abs(times[at] - time) / patience)
                        weight /= np.sqrt(np.sqrt(apart))
                    if item != own and weight > 0:
                        found[count] = item
                        count += totals[item] == 0
                        totals[item] += weight
                    other += step
        for cell in range(count):
            target = found[cell]
            values[cell], totals[target] = stride * totals[target] * scales[target], 0
        _keep(found, values, count, kept[source], weights[source])
