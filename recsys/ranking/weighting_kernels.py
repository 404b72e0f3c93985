"""The compiled loops behind `Weighting`. They check no bounds."""

import numpy as np
from numba import float32, float64, int16, int32
from numba.core.types import UniTuple

from recsys.compute.jit import inner, kernel, reads, writes


@inner
def _same(a: float, b: float) -> bool:
    return a == b or (a != a and b != b)


@kernel(
    *(reads(int32), reads(int32), reads(float64), reads(float64), reads(float32), reads(int16)),
    *(float64, UniTuple(float64, 3), reads(float32), reads(float64), reads(float64)),
    *(writes(int32), writes(int32), writes(int32), writes(float32, 2)),
)
def gather(
    starts: np.ndarray,
    items: np.ndarray,
    ratings: np.ndarray,
    times: np.ndarray,
    weights: np.ndarray,
    kinds: np.ndarray,
    mean_rating: float,
    sizing: tuple[float, float, float],
    worths: np.ndarray,
    decays: np.ndarray,
    spans: np.ndarray,
    slots: np.ndarray,
    pair_starts: np.ndarray,
    pair_items: np.ndarray,
    out: np.ndarray,
) -> None:
    """Gather events into pairs, the latest first. `slots` starts at -1, and `out` at 0.

    The first row of `out` is the latest rating, less the mean. The others are sums of the events'
    worths: times their sizes, as they are, decayed by steps back at each of `decays`, and by age
    over each of `spans`. Events at one time share their steps equally, as does a run of undated.
    """
    usual_weight, smallest, largest = sizing
    pairs, aged = 0, 3 + len(decays)
    powers, now = np.empty(len(decays)), np.empty(len(out))
    for person in range(len(starts) - 1):
        first, stop, latest, age = starts[person], starts[person + 1], np.nan, 0.0
        for k in range(len(decays)):
            powers[k] = 1
        while stop > first:
            start, time = stop - 1, times[stop - 1]
            while start > first and _same(times[start - 1], time):
                start -= 1
            if time == time:
                latest = latest if latest == latest else time
                age = max(latest - time, 0.0)
            now[2] = 1
            for k in range(len(decays)):
                rest = powers[k] * decays[k] ** (stop - start)
                now[3 + k] = (powers[k] - rest) / (1 - decays[k]) / (stop - start)
                powers[k] = rest if rest > 0.01 else 0
            for k in range(len(spans)):
                now[aged + k] = np.exp(-age / spans[k]) if age < 7 * spans[k] else 0
            for event in range(stop - 1, start - 1, -1):
                item = items[event]
                if slots[item] < pair_starts[person]:
                    slots[item], pair_items[pairs], out[0, pairs] = pairs, item, np.nan
                    pairs += 1
                pair = slots[item]
                if out[0, pair] != out[0, pair]:
                    out[0, pair] = ratings[event] - mean_rating
                size = max(weights[event], 0) / usual_weight
                now[1] = min(max(1 if size == 1 else np.log2(1 + size), smallest), largest)
                for k in range(1, len(out)):
                    out[k, pair] += worths[kinds[event]] * now[k]
            stop = start
        pair_starts[person + 1] = pairs


@kernel(reads(int32), reads(float32, 2), UniTuple(float64, 7), writes(int32), writes(float32, 2))
def weigh(
    starts: np.ndarray,
    sums: np.ndarray,
    constants: tuple[float, ...],
    owners: np.ndarray,
    out: np.ndarray,
) -> None:
    """From what `gather` left: how welcome each pair is; then all, liking, copies and amount."""
    unwanted, wanted, deviation, least, most, usual_length, most_worth = constants
    for person in range(len(starts) - 1):
        pairs, total = range(starts[person], starts[person + 1]), 0.0
        for pair in pairs:
            rating = sums[0, pair]
            share = min((rating - unwanted) / (wanted - unwanted), 1) if rating == rating else 1
            out[0, pair] = share if share >= 1e-3 else 0  # less is rounding
            total += out[0, pair]
        length = max(len(pairs), usual_length)
        copies, root = (length - len(pairs)) / max(total, 1), np.sqrt(length)
        for pair in pairs:
            rating, welcome, owners[pair] = sums[0, pair], out[0, pair], person
            liking = min(max(rating / deviation, least), most) if rating == rating else 0
            out[1, pair] = (1 + welcome * copies) / root * min(sums[2, pair], most_worth)
            out[2, pair] = liking * root / len(pairs)
            out[3, pair] = welcome * copies / length
            out[4, pair] = np.log1p(sums[1, pair]) * out[1, pair]
