"""The compiled loops that make links. They check no bounds."""

# mypy: disable-error-code="call-arg"
# (mypy cannot follow Numba's intrinsics)

import numpy as np
from numba import float32, float64, int32, int64, uint8, uint32

from recsys.compute.highest import choose_highest
from recsys.compute.jit import inner, kernel, reads, writes
from recsys.compute.lanes import prefetch_run
from recsys.compute.slabs import WIDTH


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
    *(reads(int32), reads(int32), reads(float64), int64),
    *(writes(int64, 2), writes(uint8), writes(uint32), writes(int32)),
)
def lay_out(
    starts: np.ndarray,
    items: np.ndarray,
    times: np.ndarray,
    gap: int,
    cursors: np.ndarray,
    ties: np.ndarray,
    positions: np.ndarray,
    sampled: np.ndarray,
) -> None:
    """Fill in a `Timeline`'s ties, positions and sampled events, with a `gap` between people.

    An item's cursor is its next place in `sampled`, its stride, and how many events to skip first.
    """
    for person in range(len(starts) - 1):
        first = stop = starts[person]
        for event in range(starts[person], starts[person + 1]):
            if event == stop:
                first = event
                while stop < starts[person + 1] and times[stop] == times[first]:
                    stop += 1
            ties[event], positions[event] = min(stop - first, 255), first + stop + person * gap
            item = items[event]
            if not cursors[item, 2]:
                sampled[cursors[item, 0]] = event
                cursors[item, 0] += 1
                cursors[item, 2] = cursors[item, 1]
            cursors[item, 2] -= 1


@kernel(
    *(reads(int64), reads(int32), reads(int32), reads(uint32), reads(uint8), reads(float64)),
    *(reads(float32), reads(float32), reads(float32), float64, reads(int64), reads(float32)),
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
    strides: np.ndarray,
    scales: np.ndarray,
    kept: np.ndarray,
    weights: np.ndarray,
) -> None:
    """For each source, whose events are listed, the items that most often come near them.

    Another event counts `earlier` or `later` at the gap between their `positions`, or `tied` at the
    size of their tie. Past the end of these it counts nothing. With `time_scale`, it also counts
    (1 + seconds apart / time_scale)^−¼. Each item's total is multiplied by its scale.
    A source's events are a sample, in which each stands for as many as its stride.
    """
    totals = np.zeros(len(scales), np.float32)
    found, values = np.empty(len(scales) + 1, np.int32), np.empty(len(scales), np.float32)
    sizes = np.empty(len(scales), np.float32)
    for source in range(len(kept)):
        count, stride = 0, strides[source]
        for listed in range(starts[source], starts[source + 1]):
            event, soon = events[listed], events[min(listed + 2, len(events) - 1)] - WIDTH // 2
            prefetch_run(items, soon)
            prefetch_run(positions, soon)
            prefetch_run(ties, soon)
            if time_scale:
                prefetch_run(times, soon)
            if ties[event] >= len(tied):
                continue
            own, position = items[event], np.int64(positions[event])
            for step in range(-1, 2, 2):
                by_gap, other = later if step > 0 else earlier, event + step
                while 0 <= other < len(items):
                    at = np.uint64(other)
                    gap, item = np.uint64(abs(positions[at] - position)), np.uint32(items[at])
                    if gap >= len(by_gap):
                        break
                    weight = by_gap[gap] if gap else tied[ties[event]]
                    if time_scale and gap:
                        apart = np.float32(1 + abs(times[at] - times[event]) / time_scale)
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
