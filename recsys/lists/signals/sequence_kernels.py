"""The compiled loops of `sequence_fit.py`, which explains the model. They check no bounds.

A window is four positions in `items`: where its person's events start, where its inputs start, and
where its targets start and stop. The table has the sources, then the targets, then the gates.
"""

# mypy: disable-error-code="call-arg, var-annotated"
# (mypy cannot follow Numba's intrinsics)

import numpy as np
from numba import boolean, float32, int32, int64, types

from recsys.compute.jit import inner, kernel, reads, writes
from recsys.compute.lanes import load, splat, sqrt, store
from recsys.compute.slabs import WIDTH

Arrays = tuple[np.ndarray, ...]
_BATCH = types.Tuple((reads(int64, 2), reads(int32), reads(float32)))
"""The windows, the items and the decays."""
_GRADIENT = types.Tuple((writes(float32, 3), writes(boolean)))
"""A row for each of the table's, and whether it has been added to."""
_LIMIT = 40
"""Logits are held this near the target's, so that their exponentials can be summed in float32."""
_MEMORY = 0.98
"""The share of a weight's mean squared gradient that each step keeps."""


@kernel(_BATCH, reads(float32, 3), writes(float32, 3), writes(float32, 3))
def forward(batch: Arrays, table: np.ndarray, sums: np.ndarray, queries: np.ndarray) -> None:
    """Each target's query, from the events before it. `sums` is scratch space."""
    windows, items, decays = batch
    row, gates = 0, table.shape[1] - len(decays)
    for window in range(len(windows)):
        for k in range(len(decays)):
            store(sums, 0, k, splat(0))
        for event in range(windows[window, 1], windows[window, 3]):
            source, query = load(table, 0, items[event]), splat(0)
            for k in range(len(decays)):
                query = query + load(table, 0, gates + k) * load(sums, 0, k)
                store(sums, 0, k, splat(decays[k]) * load(sums, 0, k) + source)
            if event >= windows[window, 2]:
                store(queries, 0, row, query)
                row += 1


@kernel(_BATCH, reads(float32, 3), reads(float32, 3), writes(float32, 3), _GRADIENT)
def backward(
    batch: Arrays, table: np.ndarray, of_queries: np.ndarray, sums: np.ndarray, gradient: Arrays
) -> None:
    """`forward` in reverse: from the queries' gradients to those of the gates and the sources."""
    (windows, items, decays), (slopes, touched) = batch, gradient
    row, gates = of_queries.shape[1], table.shape[1] - len(decays)
    for window in range(len(windows) - 1, -1, -1):
        for k in range(len(decays)):
            store(sums, 0, k, splat(0))
            touched[gates + k] = True
        for event in range(windows[window, 3] - 1, windows[window, 1] - 1, -1):
            item, of_query = items[event], splat(0)
            if event >= windows[window, 2]:
                row -= 1
                of_query = load(of_queries, 0, row)
            source, of_source = load(table, 0, item), load(slopes, 0, item)
            for k in range(len(decays)):
                later = load(sums, 0, k)
                of_source = of_source + later * load(table, 0, gates + k)
                store(slopes, 0, gates + k, load(slopes, 0, gates + k) + later * source)
                store(sums, 0, k, splat(decays[k]) * later + of_query)
            store(slopes, 0, item, of_source)
            touched[item] = True


@inner
def _exp(x: np.float32) -> np.float32:
    """Exact at powers of two, and straight between them: a float's bits are its logarithm."""
    x = x if x < np.float32(_LIMIT) else np.float32(_LIMIT)
    x = x if x > np.float32(-_LIMIT) else np.float32(-_LIMIT)
    return np.int32(x * np.float32(2**23 / np.log(2)) + np.float32(127 * 2**23)).view(np.float32)


@kernel(
    *(_BATCH, types.Tuple((reads(int32), reads(float32))), reads(float32, 3), reads(float32, 3)),
    *(writes(float32, 2), writes(float32, 3), _GRADIENT),
)
def softmax(
    batch: Arrays,
    negatives: Arrays,
    table: np.ndarray,
    queries: np.ndarray,
    logits: np.ndarray,
    of_queries: np.ndarray,
    gradient: Arrays,
) -> None:
    """Turn the negatives' logits into their chances, and give the targets' part of the gradients.

    `negatives` has each item's column of `logits`, or one past the last, and how many items each
    column stands for. What the person has had by then stands for none.
    """
    (windows, items, _), (columns, counts), (slopes, touched) = batch, negatives, gradient
    row, live = 0, np.empty(len(counts) + 1, np.float32)
    for window in range(len(windows)):
        for column in range(len(counts)):
            live[column] = counts[column]
        for event in range(np.uint64(windows[window, 0]), np.uint64(windows[window, 2])):
            live[np.uint32(columns[np.uint32(items[event])])] = 0
        for event in range(windows[window, 2], windows[window, 3]):
            live[columns[items[event]]] = 0
            at, target = np.uint64(row), np.uint64(len(columns) + items[event])
            own = others = np.float32(0)
            for k in range(WIDTH):
                own += queries[0, at, k] * table[0, target, k]
            for column in range(len(counts)):
                logits[at, column] = odds = _exp(logits[at, column] - own) * live[column]
                others += odds
            chance = np.float32(1) / (np.float32(1) + others)
            for column in range(len(counts)):
                logits[at, column] *= chance
            miss = splat(-others * chance)
            store(of_queries, 0, row, miss * load(table, 0, target))
            store(slopes, 0, target, load(slopes, 0, target) + miss * load(queries, 0, row))
            touched[target] = True
            row += 1


@kernel(
    *(float32, reads(float32), writes(float32, 3), writes(boolean, 2)),
    *(writes(float32, 3), writes(float32, 3)),
)
def descend(
    kept: float,
    rates: np.ndarray,
    slopes: np.ndarray,
    touched: np.ndarray,
    squares: np.ndarray,
    table: np.ndarray,
) -> None:
    """A step of RMSprop down the sum of some gradients, which are spent.

    Only the touched rows move, and they first shrink to the share `kept`.
    """
    for row in range(table.shape[1]):
        slope, moves = splat(0), False
        for part in range(len(slopes)):
            if touched[part, row]:
                slope, moves = slope + load(slopes, part, row), True
                store(slopes, part, row, splat(0))
                touched[part, row] = False
        if moves:
            square = splat(_MEMORY) * load(squares, 0, row) + splat(1 - _MEMORY) * slope * slope
            move = splat(rates[row]) * slope / sqrt(square + splat(1e-6))
            store(table, 0, row, splat(kept) * load(table, 0, row) - move)
            store(squares, 0, row, square)
