"""The compiled loops that find candidates and work out their features. They check no bounds.

Each person is worked out alone, so that their results are the same to the bit in any company.
"""

# mypy: disable-error-code="arg-type, call-arg, var-annotated"
# (mypy cannot follow Numba's intrinsics and numbers)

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
from recsys.lists.signals.kernels import dot
from recsys.lists.signals.weighting import Pairs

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
_FAINT = np.float32(0.15)
"""In finding candidates, a second step is taken only from this share of the largest first step."""
_ABOVE_ALL = np.float32(100)
"""Of the logits."""

Sums = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A total for each column, whether the column is listed, and the list of columns. Columns under
some `head` are never listed, which spares the busiest ones any bookkeeping."""


@inner
def _no_sums(columns: int) -> Sums:
    return (
        np.zeros(columns, np.float32),
        np.zeros(columns, np.bool_),
        np.empty(columns + 1, np.int32),
    )


@inner
def _add_rows(
    packed: Packed,
    span: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    sums: Sums,
    head: int,
) -> int:
    """Add some weighted rows of the sparse matrix at `span`. Returns how many columns it listed."""
    (totals, listed, found), columns, values = sums, packed.columns, packed.values
    starts, size = packed.starts[span[0] : span[0] + span[1] + 1], 0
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
    """Move the listed columns' totals to `out`, and take the columns off the list."""
    totals, listed, found = sums
    for at in range(size):
        column = np.uint32(found[at])
        out[at], totals[column], listed[column] = totals[column], 0, False


@inner
def _zero(values: np.ndarray) -> None:
    for at in range(len(values)):
        values[at] = 0


@inner
def _drop_faint(values: np.ndarray) -> None:
    least = np.float32(0)
    for value in values:
        least = max(least, _FAINT * abs(value))
    for at in range(len(values)):
        values[at] *= abs(values[at]) >= least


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
def _add_terms(
    values: np.ndarray, scales: np.ndarray, blend: np.ndarray, signal: int, out: np.ndarray
) -> None:
    for k in range(2):
        _add_transformed(values, scales[signal, k], blend[2 * signal + k], out)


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
    sums: Sums,
    budget: float,
) -> int:
    """Add the terms' part of an overlap for their first allowed holders, and count those.

    The `budget` of holders is shared among the terms by their squared weights.
    """
    (totals, listed, found), columns, values = sums, packed.columns, packed.values
    starts, whole, size = packed.starts[plan[HOLDERS] :], np.float32(0), 0
    for at in range(len(terms)):
        whole += weights[at] * weights[at]
    for at in range(len(terms)):
        square = weights[at] * weights[at]
        weight, room = square if plan[FORM] == SQUARED else weights[at], budget * square
        for cell in range(starts[terms[at]], starts[terms[at] + 1] if room >= whole > 0 else 0):
            item = columns[cell]
            if not len(favour) or favour[item] > -np.inf:
                totals[item] += weight * values[cell]
                if not listed[item]:
                    listed[item], found[size] = True, item
                    size += 1
                room -= whole
                if room < whole:
                    break
    return size


@inner
def _add_listed(items: np.ndarray, amounts: np.ndarray, pool: Sums, size: int) -> int:
    totals, listed, found = pool
    for at in range(len(items)):
        item = np.uint32(items[at])
        totals[item], found[size] = totals[item] + amounts[at], item
        size, listed[item] = size + (not listed[item]), True
    return size


@kernel(
    *(_PACKED, _PAIRS, reads(float32, 2), writes(float32, 2), *[int64] * 5, writes(int32)),
    *(writes(float32), reads(int32), reads(int32), writes(int32, 2), writes(float32, 2)),
)
def find_candidates(
    packed: Packed,
    pairs: Pairs,
    scales: np.ndarray,
    blends: np.ndarray,
    width: int,
    head: int,
    embedded: int,
    n_kept: int,
    n_holders: int,
    offered: np.ndarray,
    favour: np.ndarray,
    barred_starts: np.ndarray,
    barred: np.ndarray,
    out: np.ndarray,
    out_linked: np.ndarray,
) -> None:
    """Each person's best items by a close estimate of the blend. `out` starts at -1.

    They are chosen from a pool: the first `head` items, those `offered`, and whatever a sparse
    signal points at. An overlap points at `n_holders`, or fewer if it has little weight. The costly
    embeddings cover the first `embedded` items, and score only the best `n_kept` of those. `favour`
    is added to the logits, unless it is empty. `out_linked` gets the links' part of each logit,
    which is exact, and the dearest to work out again.
    """
    pool, sums, terms = _no_sums(width), _no_sums(width), _no_sums(width)
    totals, listed, found = pool
    values, logits = np.zeros(width, np.float32), np.zeros(width, np.float32)
    kept, linked = np.empty(width, np.int32), np.zeros(width, np.float32)
    for item in range(head):
        listed[item], found[item] = True, item
    fixed = _add_listed(offered, logits, pool, head)
    for person in range(len(out)):
        first, stop, size = pairs.starts[person], pairs.starts[person + 1], fixed
        blend = blends[person]
        for signal in range(len(scales)):
            plan, strength = (
                packed.plan[signal],
                abs(blend[2 * signal]) + abs(blend[2 * signal + 1]),
            )
            if not (strength and LINKS <= plan[FORM] <= SQUARED):
                continue
            items, span = pairs.items[first:stop], plan[SOURCES:]
            weights = pairs.weights[packed.inputs[plan[FIRST_INPUT]]][first:stop]
            into = linked if plan[FORM] == LINKS else totals
            if plan[FORM] != LINKS:
                count = _add_rows(packed, span, items, weights, terms, _ZERO)
                _take(terms, count, values)
                items, weights = terms[2][:count], values
            if plan[FORM] == TWO_STEPS:
                _drop_faint(values[: len(items)])
            if plan[FORM] > TWO_STEPS:
                budget = n_holders * min(strength, 1)
                count = _offer_holders(packed, plan, items, weights, favour, sums, budget)
            else:
                count = _add_rows(packed, span, items, weights, sums, head)
                _add_terms(sums[0][:head], scales, blend, signal, into)
                _zero(sums[0][:head])
            _take(sums, count, values)
            _add_terms(values[:count], scales, blend, signal, logits)
            size = _add_listed(sums[2][:count], logits, (into, listed, found), size)
            _zero(logits[:count])
        for item in barred[barred_starts[person] : barred_starts[person + 1]]:
            totals[item] = -np.inf if listed[item] else 0
        for at in range(head):
            logits[at], totals[at] = totals[at] + linked[at], 0
        for at in range(head, size):
            rank = np.uint32(found[at])
            logits[at], totals[rank], listed[rank] = totals[rank] + linked[rank], 0, at < fixed
        for at in range(size if len(favour) else 0):
            logits[at] += favour[np.uint32(found[at])]
        items = found[:size]
        for last in range(2):
            for signal in range(len(scales)):
                plan = packed.plan[signal]
                due = plan[FORM] == EMBEDDING if last else plan[FORM] in (BIAS, OFFERING)
                if due and (blend[2 * signal] or blend[2 * signal + 1]):
                    _dense_values(packed, plan, pairs, person, items, values)
                    _add_terms(values[: len(items)], scales, blend, signal, logits)
            room = n_kept
            for at in range(len(items)):
                passes = (last == 0) & (items[at] >= embedded) & (logits[at] > -np.inf)
                values[at], room = _ABOVE_ALL if passes else logits[at], room + passes
            best = out[person] if last else kept[:room]
            best = best[: choose_highest(values[: len(items)], best)]
            for at in range(len(best)):
                values[at], best[at] = logits[best[at]], items[best[at]]
            _zero(logits[: len(items)])
            for at in range(0 if last else len(best)):
                logits[at] = values[at]
            items = best
        for at in range(len(items)):
            out_linked[person, at] = linked[items[at]]
        _zero(linked[:head])
        for at in range(head, size):
            linked[np.uint32(found[at])] = 0


@kernel(
    *(_PACKED, _PAIRS, reads(float32, 2), writes(float32, 2), int64),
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
    totals, sums, values = pool[0], terms[0], np.empty(width + wanted.shape[1], np.float32)
    for person in range(len(out)):
        first, stop, own = pairs.starts[person], pairs.starts[person + 1], wanted[person]
        for signal in range(len(scales)):
            plan = packed.plan[signal]
            if blends[person, 2 * signal] == blends[person, 2 * signal + 1] == 0:
                continue
            items, span = pairs.items[first:stop], plan[SOURCES:]
            weights = pairs.weights[packed.inputs[plan[FIRST_INPUT]]][first:stop]
            if plan[FORM] == BIAS or plan[FORM] >= EMBEDDING:
                _dense_values(packed, plan, pairs, person, own, values)
            elif plan[FORM] > TWO_STEPS:
                count = _add_rows(packed, span, items, weights, terms, _ZERO)
                if not count:
                    continue
                _overlaps(packed, plan, sums, own, values)
                _take(terms, count, values[len(own) :])
            else:
                if plan[FORM] == TWO_STEPS:
                    count = _add_rows(packed, span, items, weights, terms, _ZERO)
                    _take(terms, count, values)
                    items, weights = terms[2][:count], values
                # Only the wanted items' totals are read, so the others need no clearing.
                for item in own:
                    totals[item] = 0
                _add_rows(packed, span, items, weights, pool, width)
                for at in range(len(own)):
                    values[at] = totals[own[at]]
            for k in range(2):
                row = out[person, 2 * signal + k]
                _add_transformed(values[: len(own)], scales[signal, k], np.float32(1), row)
