"""The compiled loops that weight a history. They check no bounds.

Each person is worked out alone, so that their weights are the same to the bit in any company.
"""

# mypy: disable-error-code="call-arg, var-annotated"
# (mypy cannot follow Numba's intrinsics)

import numpy as np
from numba import boolean, float32, float64, int16, int32

from recsys.compute.jit import inner, kernel, reads, writes
from recsys.compute.lanes import AHEAD, load, prefetch, splat, store
from recsys.compute.slabs import WIDTH

_ALL, _LIKING, _LIKED, _AMOUNT, _TOTAL = range(5)
"""The rows of the `Plain` weightings."""
_LEAST_LIKING, _MOST_LIKING = -2, 1
"""The range of a standardised rating. A low one says more than a high one."""
_LEAST_AMOUNT, _MOST_AMOUNT = 0.25, 4
"""The least and most that an event's quantity makes it count, however wild that is."""
_FADED, _FADED_SPANS = 0.01, 7
"""An event counts nothing once its steps leave less than this, or it is so many spans old."""


@inner
def _same(a: float, b: float) -> bool:
    return a == b or (a != a and b != b)


@inner
def _wanted(rating: float, disliked: float, liked: float) -> float:
    """How far a person wants more of an item's kind: 0 if disliked, up to 1 if liked or unrated."""
    wanted = min((rating - disliked) / (liked - disliked), 1) if rating == rating else 1
    return wanted if wanted >= 1e-3 else 0  # less is rounding


@inner
def _finish(
    first: int, stop: int, items: np.ndarray, known: np.ndarray, norms: np.ndarray, out: np.ndarray
) -> int:
    """Turn one person's centred ratings and sums into weights, and return their number of items.

    A short history is made up to the usual length with copies of its items, by how much each is
    liked. The number is 0 if nothing that is liked and known is among them.
    """
    deviation, disliked, liked = norms[1], norms[2] - norms[0], norms[3] - norms[0]
    usual_length, most_kind_weight, total, has_evidence = norms[5], norms[6], 0.0, False
    for pair in range(first, stop):
        wanted = _wanted(out[_LIKING, pair], disliked, liked)
        total += wanted
        has_evidence |= wanted > 0 and known[items[pair]]
    length = max(stop - first, usual_length)
    copies, root = (length - (stop - first)) / max(total, 1), np.sqrt(length)
    for pair in range(first, stop):
        rating = out[_LIKING, pair]
        wanted = _wanted(rating, disliked, liked)
        liking = min(max(rating / deviation, _LEAST_LIKING), _MOST_LIKING)
        out[_ALL, pair] = (1 + wanted * copies) / root * min(out[_TOTAL, pair], most_kind_weight)
        out[_LIKING, pair] = liking * root / (stop - first) if rating == rating else 0
        out[_LIKED, pair] = wanted > 1 - 1e-3
        out[_AMOUNT, pair] = np.log1p(out[_AMOUNT, pair]) * out[_ALL, pair]
    return stop - first if has_evidence else 0


@kernel(
    *(reads(int32), reads(int32), reads(float64), reads(float64), reads(float32), reads(int16)),
    *(reads(float64), reads(float32), reads(float64), reads(float64), reads(int32), reads(boolean)),
    *(writes(int32), writes(int32), writes(float32, 2), writes(int32, 2)),
)
def weigh(
    starts: np.ndarray,
    items: np.ndarray,
    ratings: np.ndarray,
    times: np.ndarray,
    quantities: np.ndarray,
    kinds: np.ndarray,
    norms: np.ndarray,
    kind_weights: np.ndarray,
    decays: np.ndarray,
    spans: np.ndarray,
    ranks: np.ndarray,
    known: np.ndarray,
    pair_starts: np.ndarray,
    pair_items: np.ndarray,
    out: np.ndarray,
    facts: np.ndarray,
) -> None:
    """Gather events into pairs and weight those, as `Weigher.pairs` says. `out` starts at 0.

    Events at one time share their steps equally, as does a run of undated ones.
    """
    stepped, aged = _TOTAL + 1, _TOTAL + 1 + len(decays)
    now = np.empty(aged + len(spans), np.float64)
    powers, slots, pairs = np.empty(len(decays), np.float64), np.empty(len(ranks), np.int32), 0
    for person in range(len(starts) - 1):
        first, stop, latest, age = starts[person], starts[person + 1], np.nan, 0.0
        for event in range(first, stop):
            slots[items[event]] = -1
        for k in range(len(decays)):
            powers[k] = 1
        while stop > first:
            start, time = stop - 1, times[stop - 1]
            while start > first and _same(times[start - 1], time):
                start -= 1
            if time == time:
                latest = latest if latest == latest else time
                age = max(latest - time, 0.0)
            now[_TOTAL] = 1
            for k in range(len(decays)):
                rest = powers[k] * decays[k] ** (stop - start) if powers[k] else 0
                now[stepped + k] = (powers[k] - rest) / (1 - decays[k]) / (stop - start)
                powers[k] = rest if rest > _FADED else 0
            for k in range(len(spans)):
                now[aged + k] = np.exp(-age / spans[k]) if age < _FADED_SPANS * spans[k] else 0
            for event in range(stop - 1, start - 1, -1):
                item = items[event]
                if slots[item] < 0:
                    slots[item], pair_items[pairs], out[_LIKING, pairs] = pairs, ranks[item], np.nan
                    pairs += 1
                pair, size = slots[item], max(quantities[event], 0) / norms[4]
                if out[_LIKING, pair] != out[_LIKING, pair]:
                    out[_LIKING, pair] = ratings[event] - norms[0]
                size = 1 if size == 1 else np.log2(1 + size)
                now[_AMOUNT] = min(max(size, _LEAST_AMOUNT), _MOST_AMOUNT)
                for k in range(_AMOUNT, len(now)):
                    out[k, pair] += kind_weights[kinds[event]] * now[k]
            stop = start
        pair_starts[person + 1], facts[1, person] = pairs, latest == latest
        facts[0, person] = _finish(pair_starts[person], pairs, pair_items, known, norms, out)


@inner
def dot(a: np.ndarray, i: int, b: np.ndarray, j: int) -> np.float32:
    total = np.float32(0)
    for k in range(WIDTH):
        total += a[0, np.uint64(i), k] * b[0, np.uint64(j), k]
    return total


@kernel(
    reads(int32),
    reads(int32),
    reads(float32, 3),
    float32,
    int32,
    writes(float32, 3),
    writes(float32),
)
def solve_rows(
    starts: np.ndarray,
    columns: np.ndarray,
    table: np.ndarray,
    extra: float,
    steps: int,
    out: np.ndarray,
    duals: np.ndarray,
) -> None:
    """Solve (I + extra · Σ z zᵀ) x = (1 + extra) Σ z over each row's z, by conjugate gradients.

    Unless `duals` is empty, it gets the weights d for which x = Σ d z.
    """
    work = np.empty((1, 3, WIDTH), np.float32)  # the residual, the direction and its image
    for row in range(len(starts) - 1):
        total, x = splat(0), splat(0)
        for cell in range(starts[row], starts[row + 1]):
            prefetch(table, 0, columns[min(cell + AHEAD, len(columns) - 1)])
            total = total + load(table, 0, columns[cell])
        store(work, 0, 0, total * splat(1 + extra))
        store(work, 0, 1, load(work, 0, 0))
        error = dot(work, 0, work, 0)
        enough = max(1e-6 * error, 1e-25)
        for _ in range(steps):
            if error <= enough:
                break
            total = load(work, 0, 1)
            for cell in range(starts[row], starts[row + 1]):
                prefetch(table, 0, columns[min(cell + AHEAD, starts[row + 1] - 1)])
                along = extra * dot(table, columns[cell], work, 1)
                total = total + splat(along) * load(table, 0, columns[cell])
            store(work, 0, 2, total)
            step = splat(error / dot(work, 1, work, 2))
            x = x + step * load(work, 0, 1)
            store(work, 0, 0, load(work, 0, 0) - step * total)
            before, error = error, dot(work, 0, work, 0)
            store(work, 0, 1, load(work, 0, 0) + splat(error / before) * load(work, 0, 1))
        store(out, 0, row, x)
        if len(duals):
            for cell in range(starts[row], starts[row + 1]):
                duals[cell] = 1 + extra - extra * dot(table, columns[cell], out, row)
