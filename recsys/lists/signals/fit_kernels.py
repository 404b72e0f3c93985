"""The compiled loops that make links. They check no bounds."""

import numpy as np
from numba import float32, float64, int32, int64

from recsys.compute.highest import choose_highest
from recsys.compute.jit import inner, kernel, reads, writes


@inner
def _keep(
    columns: np.ndarray,
    values: np.ndarray,
    sizes: np.ndarray,
    kept: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Copy the cells that are largest in size, as many as `kept` holds. `sizes` is scratch."""
    for at in range(len(values)):
        sizes[at] = abs(values[at])
    for at in range(choose_highest(sizes[: len(values)], kept)):
        weights[at], kept[at] = values[kept[at]], columns[kept[at]]


@kernel(writes(int32), writes(float32, 2), writes(int32, 2), writes(float32, 2))
def strongest(columns: np.ndarray, rows: np.ndarray, kept: np.ndarray, weights: np.ndarray) -> None:
    """The columns and values of each row's largest cells."""
    sizes = np.empty(len(columns), np.float32)
    for row in range(len(rows)):
        _keep(columns, rows[row], sizes, kept[row], weights[row])


@kernel(
    *(reads(int32), reads(int32), reads(int32), reads(int64), reads(int32), reads(float64)),
    *(reads(float32), reads(float32), reads(float32), float64, int64, reads(float32)),
    *(writes(int32, 2), writes(float32, 2)),
)
def count_pairs(
    starts: np.ndarray,
    events: np.ndarray,
    items: np.ndarray,
    positions: np.ndarray,
    ties: np.ndarray,
    times: np.ndarray,
    earlier: np.ndarray,
    tied: np.ndarray,
    later: np.ndarray,
    time_scale: float,
    most: int,
    scales: np.ndarray,
    kept: np.ndarray,
    weights: np.ndarray,
) -> None:
    """For each source, whose events are listed, the items that most often come near them.

    Another event counts `earlier` or `later` at the gap between their `positions`, or `tied` at the
    size of their tie. Past the end of these it counts nothing. With `time_scale`, it also counts
    (1 + seconds apart / time_scale)^−¼. Each item's total is multiplied by its scale. A source with
    over `most` events is sampled.
    """
    totals = np.zeros(len(scales), np.float32)
    found, values = np.empty(len(scales) + 1, np.int32), np.empty(len(scales), np.float32)
    sizes = np.empty(len(scales), np.float32)
    for source in range(len(kept)):
        count, stride = 0, 1 + (starts[source + 1] - starts[source]) // most
        for listed in range(starts[source], starts[source + 1], stride):
            event = events[listed]
            if ties[event] >= len(tied):
                continue
            own, position, time = items[event], positions[event], times[event]
            for step in range(-1, 2, 2):
                by_gap, other = later if step > 0 else earlier, event + step
                while 0 <= other < len(items):
                    at = np.uint64(other)
                    gap, item = np.uint64(abs(positions[at] - position)), np.uint32(items[at])
                    if gap >= len(by_gap):
                        break
                    weight = by_gap[gap] if gap else tied[ties[event]]
                    if time_scale and gap:
                        apart = np.float32(1 + abs(times[at] - time) / time_scale)
                        weight /= np.sqrt(np.sqrt(apart))
                    if item != own and weight > 0:
                        found[count] = item
                        count += totals[item] == 0
                        totals[item] += weight
                    other += step
        for cell in range(count):
            target = found[cell]
            values[cell], totals[target] = stride * totals[target] * scales[target], 0
        _keep(found, values[:count], sizes, kept[source], weights[source])
