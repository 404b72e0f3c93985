"""The compiled loops that find candidates and work out their features. They check no bounds.

Each person is worked out alone, so that their results are the same to the bit in any company.
"""

# mypy: disable-error-code="call-arg, var-annotated"
# (mypy cannot follow Numba's intrinsics)

import numpy as np
from numba import float32, int32, int64, types

from recsys.compute.highest import choose_highest
from recsys.compute.jit import inner, kernel, reads, writes
from recsys.compute.lanes import load, splat, store
from recsys.compute.slabs import WIDTH
from recsys.lists.packing import (
    BIAS,
    EMBEDDING,
    FIRST_INPUT,
    FORM,
    HOLDERS,
    LINKS,
    N_INPUTS,
    N_SOURCES,
    N_TARGETS,
    OFFERING,
    SOURCES,
    SQUARED,
    TARGETS,
    TWO_STEPS,
    Packed,
)
from recsys.signals.kernels import dot
from recsys.signals.weighting import Pairs

_SPARSE = writes(int64), writes(int32), writes(float32)
_PACKED = types.NamedTuple(
    [
        writes(int64, 2),
        writes(int32),
        writes(float32, 3),
        writes(float32, 3),
        writes(float32),
        *_SPARSE,
    ],
    Packed,
)
_PAIRS = types.NamedTuple([writes(int32), writes(int32), writes(float32, 2)], Pairs)
_ZERO = np.int64(0)
"""A plain 0 would have a type of its own, for which each function is compiled again."""
_LN2 = float(np.log(2))
_HOLDERS_OFFERED = 2048
"""An overlap offers this many holders, shared among a person's terms by their squared sums."""

Sums = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A total for each column, whether the column is listed, and the list of columns. Columns under
some `head` are listed from the start, which spares the busiest ones any bookkeeping."""


@inner
def _no_sums(columns: int) -> Sums:
    return np.zeros(columns, np.float32), np.zeros(columns, np.bool_), np.empty(columns, np.int32)


@inner
def _add_rows(
    packed: Packed,
    span: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    sums: Sums,
    head: int,
    size: int,
) -> int:
    """Add some weighted rows of the sparse matrix at `span`. Returns the list's new size."""
    (totals, listed, found), columns, values = sums, packed.columns, packed.values
    starts = packed.starts[span[0] : span[0] + span[1] + 1]
    for at in range(len(rows)):
        row, weight = np.uint32(rows[at]), weights[at]
        if weight != 0 and row < span[1]:
            for cell in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                column = np.uint32(columns[cell])
                totals[column] += weight * values[cell]
                if column >= head and not listed[column]:
                    listed[column], found[size] = True, column
                    size += 1
    return size


@inner
def _take(sums: Sums, size: int, out: np.ndarray) -> None:
    """Move the listed columns' totals to `out`."""
    totals, _, found = sums
    for at in range(size):
        column = np.uint32(found[at])
        out[at], totals[column] = totals[column], 0


@inner
def _clear(sums: Sums, size: int) -> None:
    totals, listed, found = sums
    for at in range(size):
        totals[found[at]], listed[found[at]] = 0, False


@inner
def _log1p(x: np.float32) -> np.float32:
    """Exact where 1 + x is a power of two, and straight between: a float's bits are its log."""
    bits = np.float32(np.float32(1) + x).view(np.int32)
    return np.float32(np.int32(bits - np.int32(0x3F800000))) * np.float32(_LN2 / 2**23)


@inner
def _add_transformed(values: np.ndarray, scale: float, weight: float, out: np.ndarray) -> None:
    """out += weight · ±log(1 + scale · |value|). At a scale of 0 a value is taken as it is."""
    for at in range(len(values) if weight else 0):
        size = _log1p(scale * abs(values[at])) if scale else abs(values[at])
        out[at] += weight * (-size if values[at] < 0 else size)


@inner
def _dense_values(
    packed: Packed, plan: np.ndarray, pairs: Pairs, person: int, items: np.ndarray, out: np.ndarray
) -> None:
    """A bias's or an embedding's values for some items, where -1 is none."""
    vectors, sources = packed.vectors, pairs.items
    if plan[FORM] == BIAS:
        biases = packed.biases[plan[SOURCES] : plan[SOURCES] + plan[N_SOURCES]]
        for at in range(len(items)):
            item = np.uint32(items[at])
            out[at] = biases[item] if item < len(biases) else 0
        return
    query, total = np.empty((1, 1, WIDTH), np.float32), splat(0)
    for given in range(plan[FIRST_INPUT], plan[FIRST_INPUT] + plan[N_INPUTS]):
        weights, part = pairs.weights[packed.inputs[given]], splat(0)
        for pair in range(pairs.starts[person], pairs.starts[person + 1]):
            if weights[pair] != 0 and sources[pair] < plan[N_SOURCES]:
                part = part + splat(weights[pair]) * load(vectors, 0, plan[SOURCES] + sources[pair])
        total = total + part * load(packed.gates, 0, given)
    store(query, 0, 0, total)
    for at in range(len(items)):
        known = 0 <= items[at] < plan[N_TARGETS]
        out[at] = dot(vectors, plan[TARGETS] + items[at], query, 0) if known else 0


@inner
def _overlaps(
    packed: Packed, plan: np.ndarray, sums: np.ndarray, items: np.ndarray, out: np.ndarray
) -> None:
    starts, columns, values = packed.starts[plan[TARGETS] :], packed.columns, packed.values
    for at in range(len(items)):
        total, item = np.float32(0), items[at]
        if 0 <= item < plan[N_TARGETS]:
            for cell in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                term = sums[np.uint32(columns[cell])]
                total += values[cell] * (term * term if plan[FORM] == SQUARED else term)
        out[at] = total


@inner
def _offer_holders(
    packed: Packed,
    plan: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    favour: np.ndarray,
    pool: Sums,
    size: int,
) -> int:
    """Add a part of an overlap's value for the first allowed holders of each term."""
    (totals, listed, found), columns, values = pool, packed.columns, packed.values
    starts, whole = packed.starts[plan[HOLDERS] :], np.float32(0)
    for at in range(len(terms)):
        whole += weights[at] * weights[at]
    for at in range(len(terms)):
        square = weights[at] * weights[at]
        weight, room = square if plan[FORM] == SQUARED else weights[at], _HOLDERS_OFFERED * square
        for cell in range(starts[terms[at]], starts[terms[at] + 1]):
            item = columns[cell]
            if not room >= whole > 0:
                break
            if not len(favour) or favour[item] > -np.inf:
                totals[item] += weight * values[cell]
                room -= whole
                if not listed[item]:
                    listed[item], found[size] = True, item
                    size += 1
    return size


@kernel(
    *(_PACKED, _PAIRS, writes(float32, 2), writes(float32, 2), int64, int64, writes(int32)),
    *(writes(float32), reads(int32), reads(int32), writes(int32, 2)),
)
def find_candidates(
    packed: Packed,
    pairs: Pairs,
    scales: np.ndarray,
    blends: np.ndarray,
    width: int,
    head: int,
    offered: np.ndarray,
    favour: np.ndarray,
    barred_starts: np.ndarray,
    barred: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each person's best items by the part of the blend that is quick to work out.

    They are chosen from a pool: the first `head` items, those `offered`, and whatever a signal
    points at. `favour` is added to the logits, unless it is empty. `out` starts at -1.
    """
    pool, terms = _no_sums(width), _no_sums(width)
    totals, listed, found = pool
    values, logits, fixed = np.empty(width, np.float32), np.zeros(width, np.float32), 0
    for at in range(head + len(offered)):
        item = at if at < head else offered[at - head]
        if not listed[item]:
            listed[item], found[fixed] = True, item
            fixed += 1
    for person in range(len(out)):
        first, stop, size = pairs.starts[person], pairs.starts[person + 1], fixed
        # The sparse signals go first, since they add to the pool.
        for turn in range(2 * len(scales)):
            signal, late = turn % len(scales), turn >= len(scales)
            plan, blend = packed.plan[signal], blends[person, 2 * signal : 2 * signal + 2]
            dense = plan[FORM] == BIAS or plan[FORM] == OFFERING
            if dense != late or plan[FORM] == EMBEDDING or blend[0] == blend[1] == 0:
                continue
            items, span = pairs.items[first:stop], plan[SOURCES:]
            weights = pairs.weights[packed.inputs[plan[FIRST_INPUT]]][first:stop]
            if dense:
                _dense_values(packed, plan, pairs, person, found[:size], values)
            elif plan[FORM] == LINKS:
                size = _add_rows(packed, span, items, weights, pool, head, size)
            else:
                count = _add_rows(packed, span, items, weights, terms, _ZERO, _ZERO)
                _take(terms, count, values)
                items = terms[2][:count]
                if plan[FORM] == TWO_STEPS:
                    size = _add_rows(packed, span, items, values, pool, head, size)
                else:
                    size = _offer_holders(packed, plan, items, values, favour, pool, size)
                _clear(terms, count)
            if not dense:
                _take(pool, size, values)
            for k in range(2):
                _add_transformed(values[:size], scales[signal, k], blend[k], logits)
        for cell in range(barred_starts[person], barred_starts[person + 1]):
            totals[barred[cell]] = -np.inf if listed[barred[cell]] else 0
        _take(pool, size, values)
        for at in range(size):
            values[at] += logits[at] + (favour[found[at]] if len(favour) else 0)
            logits[at], listed[found[at]] = 0, at < fixed
        own = out[person]
        for at in range(choose_highest(values[:size], own)):
            own[at] = found[own[at]]


@kernel(
    *(_PACKED, _PAIRS, writes(float32, 2), writes(float32, 2), int64),
    *(writes(int32, 2), writes(float32, 3)),
)
def find_features(
    packed: Packed,
    pairs: Pairs,
    scales: np.ndarray,
    blends: np.ndarray,
    width: int,
    wanted: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[person, 2 · signal + k, candidate], which starts at 0, for the signals with a weight."""
    pool, terms = _no_sums(width), _no_sums(width)
    totals, sums, values = pool[0], terms[0], np.empty(max(width, wanted.shape[1]), np.float32)
    for person in range(len(out)):
        first, stop, own = pairs.starts[person], pairs.starts[person + 1], wanted[person]
        for signal in range(len(scales)):
            plan = packed.plan[signal]
            if blends[person, 2 * signal] == blends[person, 2 * signal + 1] == 0:
                continue
            items, span, count = pairs.items[first:stop], plan[SOURCES:], _ZERO
            weights = pairs.weights[packed.inputs[plan[FIRST_INPUT]]][first:stop]
            if plan[FORM] == BIAS or plan[FORM] >= EMBEDDING:
                _dense_values(packed, plan, pairs, person, own, values)
            elif plan[FORM] > TWO_STEPS:
                count = _add_rows(packed, span, items, weights, terms, _ZERO, _ZERO)
                _overlaps(packed, plan, sums, own, values)
            else:
                if plan[FORM] == TWO_STEPS:
                    count = _add_rows(packed, span, items, weights, terms, _ZERO, _ZERO)
                    _take(terms, count, values)
                    items, weights = terms[2][:count], values
                # Only the wanted items' totals are read, so the others need no clearing.
                for item in own:
                    totals[item] = 0
                _add_rows(packed, span, items, weights, pool, width, _ZERO)
                for at in range(len(own)):
                    values[at] = totals[own[at]]
            _clear(terms, count)
            for k in range(2):
                row = out[person, 2 * signal + k]
                _add_transformed(values[: len(own)], scales[signal, k], np.float32(1), row)


@kernel(writes(float32, 2), writes(int64, 3), writes(float32, 2), writes(int32, 2))
def choose_greedily(
    scores: np.ndarray, groups: np.ndarray, discounts: np.ndarray, out: np.ndarray
) -> None:
    """Take each row's best column, discount the others of its groups, and go on while any is left.

    `groups` is rows × kinds of group × columns, with -1 for none. `out` starts at -1. A score that
    was taken stays in `scores`, and one of +∞ is taken first and never discounted.
    """
    left = np.empty(scores.shape[1], np.float32)
    for row in range(len(scores)):
        for column in range(len(left)):
            left[column] = scores[row, column]
        for position in range(out.shape[1]):
            best, score = -1, np.float32(0)
            for column in range(len(left)):
                if left[column] > score:
                    best, score = column, left[column]
            if best < 0:
                break
            out[row, position], scores[row, best], left[best] = best, score, 0
            for kind in range(groups.shape[1]):
                codes, discount = groups[row, kind], discounts[row, kind]
                code = codes[best]
                for column in range(len(left) if code >= 0 else 0):
                    same = (codes[column] == code) & (left[column] < np.inf)
                    left[column] *= discount if same else np.float32(1)
