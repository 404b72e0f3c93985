"""The compiled loops that work out signals' values. They check no bounds.

Each person is worked out alone, so that their results are the same to the bit in any company.
`tests/lists/signals/test_operators.py` has each form of signal as a line of NumPy.
"""

# mypy: disable-error-code="arg-type, call-arg, var-annotated"
# (mypy cannot follow Numba's intrinsics and numbers)

from typing import Any, NamedTuple

import numpy as np
from numba import float32, from_dtype, int32, int64, types

from recsys.compute.jit import inner, kernel, reads, writes
from recsys.compute.lanes import load, splat, store
from recsys.compute.slabs import WIDTH
from recsys.lists.packing import PACKED_SIGNAL, Form, Packed
from recsys.lists.signals.kernels import dot
from recsys.lists.signals.weighting import Pairs

PACKED = types.NamedTuple(
    [
        *(writes(from_dtype(PACKED_SIGNAL)), writes(int32), writes(float32, 3), reads(float32, 3)),
        *(writes(float32), writes(int64), reads(int32), reads(float32), int64),
    ],
    Packed,
)
PAIRS = types.NamedTuple([writes(int32), writes(int32), writes(float32, 2)], Pairs)
_LOG_A_BIT = np.float32(np.log(2) / 2**23)


class Pool(NamedTuple):
    """A growing set of items or terms, each with a total: a sparse vector that is quick to add to.

    The totals lie side by side in the order of admission, so loops over them are vectorised.
    """

    members: np.ndarray
    places: np.ndarray
    """For each item, its place in `totals`. Place 0 is for all non-members, and its total is 0."""
    totals: np.ndarray
    size: np.ndarray
    """One number: how many members there are."""
    is_open: bool
    """Whether adding to a non-member admits it. Otherwise that is passed over."""


@inner
def empty_pool(width: int, is_open: bool) -> Pool:
    totals = np.empty(width + 1, np.float32)
    totals[0] = 0
    members, places = np.empty(width, np.int32), np.zeros(width, np.uint32)
    return Pool(members, places, totals, np.zeros(1, np.int64), is_open)


@inner
def admit(pool: Pool, item: int) -> int:
    """Make an item a member if it is not one, and return its place."""
    if not pool.places[item]:
        pool.members[pool.size[0]] = item
        pool.size[0] += 1
        pool.places[item], pool.totals[pool.size[0]] = pool.size[0], 0
    return pool.places[item]


@inner
def members(pool: Pool) -> np.ndarray:
    return pool.members[: pool.size[0]]


@inner
def totals(pool: Pool) -> np.ndarray:
    return pool.totals[1 : pool.size[0] + 1]


@inner
def keep_first(pool: Pool, count: int) -> None:
    """Dismiss all but the first `count` members."""
    for item in pool.members[count : pool.size[0]]:
        pool.places[np.uint32(item)] = 0
    pool.size[0] = count


@inner
def zero(values: np.ndarray) -> None:
    for at in range(len(values)):
        values[at] = 0


@inner
def add_rows(
    packed: Packed, signal: Any, rows: np.ndarray, weights: np.ndarray, pool: Pool
) -> None:
    """Add some weighted rows of a signal's sparse table of sources to a pool."""
    starts, columns, values = packed.starts[signal.sources :], packed.columns, packed.values
    places, sums = pool.places, pool.totals
    for at in range(len(rows)):
        row, weight = np.uint32(rows[at]), weights[at]
        if weight != 0 and row < signal.n_sources:
            for cell in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                column = np.uint32(columns[cell])
                if not places[column] and pool.is_open:
                    admit(pool, column)
                if places[column]:
                    sums[places[column]] += weight * values[cell]


@inner
def add_history(packed: Packed, signal: Any, pairs: Pairs, person: int, pool: Pool) -> None:
    """Add the rows of a person's items to a pool, under the signal's weighting."""
    first, stop = pairs.starts[person], pairs.starts[person + 1]
    weights = pairs.weights[packed.inputs[signal.first_input]]
    add_rows(packed, signal, pairs.items[first:stop], weights[first:stop], pool)


@inner
def dense_values(
    packed: Packed, signal: Any, pairs: Pairs, person: int, items: np.ndarray, out: np.ndarray
) -> None:
    """Write a bias's or an embedding's value for each of some items, where -1 is none."""
    if signal.form == Form.BIAS:
        biases = packed.biases[signal.targets : signal.targets + signal.n_targets]
        for at in range(len(items)):
            item = np.uint32(items[at])
            out[at] = biases[item] if item < len(biases) else 0
        return
    vectors, sources = packed.vectors, pairs.items
    query, total = np.empty((1, 1, WIDTH), np.float32), splat(0)
    for given in range(signal.first_input, signal.first_input + signal.n_inputs):
        weights, part = pairs.weights[packed.inputs[given]], splat(0)
        for pair in range(pairs.starts[person], pairs.starts[person + 1]):
            if weights[pair] != 0 and sources[pair] < signal.n_sources:
                part = part + splat(weights[pair]) * load(
                    vectors, 0, signal.sources + sources[pair]
                )
        total = total + part * load(packed.gates, 0, given)
    store(query, 0, 0, total)
    for at in range(len(items)):
        known = 0 <= items[at] < signal.n_targets
        out[at] = dot(vectors, signal.targets + items[at], query, 0) if known else 0


@inner
def _overlaps(packed: Packed, signal: Any, terms: Pool, items: np.ndarray, out: np.ndarray) -> None:
    """Write the product of a history's summed `terms` with the terms of each of some items."""
    starts, columns, values = packed.starts[signal.targets :], packed.columns, packed.values
    places, sums, any_terms = terms.places, terms.totals, terms.size[0] > 0
    for at in range(len(items)):
        total, item = np.float32(0), items[at]
        if any_terms and 0 <= item < signal.n_targets:
            for cell in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                total += values[cell] * sums[places[np.uint32(columns[cell])]]
        out[at] = total


@inner
def _log1p(x: np.float32) -> np.float32:
    """The log of 1 + x, exact at powers of two and straight between: a float's bits are its log."""
    bits = np.float32(np.float32(1) + x).view(np.int32)
    return np.float32(np.int32(bits - np.int32(0x3F800000))) * _LOG_A_BIT


@inner
def add_feature(values: np.ndarray, scale: float, weight: float, out: np.ndarray) -> None:
    """Add weight · ±log(1 + scale · |value|) to `out`. At a scale of 0, add weight · value."""
    for at in range(len(values) if weight else 0):
        size = _log1p(scale * abs(values[at])) if scale else abs(values[at])
        out[at] += weight * (-size if values[at] < 0 else size)


@inner
def strength(signal: Any, blend: np.ndarray) -> float:
    """How much weight a blend gives to a signal's two features."""
    return abs(blend[signal.column]) + abs(blend[signal.column + 1])


@kernel(PACKED, PAIRS, reads(float32), writes(float32, 2), writes(int32, 2), writes(float32, 3))
def find_features(
    packed: Packed,
    pairs: Pairs,
    scales: np.ndarray,
    blends: np.ndarray,
    wanted: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the features of each person's `wanted` items to out[person, feature, item].

    A signal that has no weight in the person's blend is passed over.
    """
    pool, middle = empty_pool(packed.width, np.bool_(0)), empty_pool(packed.width, np.bool_(1))
    values = np.empty(wanted.shape[1], np.float32)
    for person in range(len(out)):
        items = wanted[person]
        for item in items:
            admit(pool, np.uint32(max(item, 0)))
        for signal in packed.signals:
            if not strength(signal, blends[person]):
                continue
            if signal.form == Form.BIAS or signal.form == Form.EMBEDDING:
                dense_values(packed, signal, pairs, person, items, values)
            elif signal.form == Form.OVERLAP:
                add_history(packed, signal, pairs, person, middle)
                _overlaps(packed, signal, middle, items, values)
            else:
                zero(totals(pool))
                if signal.form == Form.LINKS:
                    add_history(packed, signal, pairs, person, pool)
                else:
                    add_history(packed, signal, pairs, person, middle)
                    add_rows(packed, signal, members(middle), totals(middle), pool)
                for at in range(len(items)):
                    values[at] = pool.totals[pool.places[items[at]]]
            keep_first(middle, np.int64(0))
            for feature in range(signal.column, signal.column + 2):
                add_feature(values, scales[feature], np.float32(1), out[person, feature])
        keep_first(pool, np.int64(0))
