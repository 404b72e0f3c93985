"""The compiled inner loops: two sparse-times-dense products, and a batch of small inverses.

They check no bounds. `blocks.py` and `halfsweep.py` are their only callers, and shape the arrays.
"""

# mypy: disable-error-code="call-arg, var-annotated"
# (mypy cannot follow Numba's intrinsics)

import numpy as np
from numba import boolean, float32, int32, int64

from recsys.compute.jit import inner, kernel, reads, writes
from recsys.compute.lanes import AHEAD, load, prefetch, splat, sqrt, store
from recsys.compute.slabs import WIDTH

_ROWS_AHEAD = 8
_CSR = reads(int32), reads(int32), reads(float32)


@kernel(*_CSR, int64, int64, boolean, reads(float32, 3), writes(float32, 3))
def gather(
    starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    first: int,
    stop: int,
    adding: bool,
    table: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[row] = Σ weight · table[column], over each row's cells, or += if `adding`.

    With no weights, each is 1.
    """
    last = np.uint64(len(columns) - 1)
    for slab in range(len(table)):
        for row in range(first, stop):
            if adding:
                if starts[row] == starts[row + 1]:
                    continue
                prefetch(out, slab, row + _ROWS_AHEAD)
            total = load(out, slab, row) if adding else splat(0)
            for cell in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                prefetch(table, slab, columns[min(cell + np.uint64(AHEAD), last)])
                weight = weights[cell] if len(weights) else np.float32(1)
                total = total + splat(weight) * load(table, slab, columns[cell])
            store(out, slab, row, total)


@kernel(*_CSR, reads(float32, 3), writes(float32, 3))
def scatter(
    starts: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
) -> None:
    """sums[column] += weight · table[row], over every cell. With no weights, each is 1."""
    last = np.uint64(len(columns) - 1)
    for slab in range(len(table)):
        for row in range(len(starts) - 1):
            own = load(table, slab, row)
            for cell in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                prefetch(sums, slab, columns[min(cell + np.uint64(AHEAD), last)])
                weight, column = weights[cell] if len(weights) else np.float32(1), columns[cell]
                store(sums, slab, column, load(sums, slab, column) + splat(weight) * own)


@inner
def _to_lanes(slabs: np.ndarray, first: int, count: int, lanes: np.ndarray) -> None:
    """Turn `count` rows so that each lies in one lane."""
    for slab in range(len(slabs)):
        for column in range(WIDTH):
            store(lanes, slab, column, splat(0))
        for row in range(count):
            for column in range(WIDTH):
                lanes[slab, column, row] = slabs[slab, np.uint64(first + row), column]


@inner
def _from_lanes(lanes: np.ndarray, first: int, count: int, slabs: np.ndarray) -> None:
    for slab in range(len(slabs)):
        for row in range(count):
            for column in range(WIDTH):
                slabs[slab, np.uint64(first + row), column] = lanes[slab, column, row]


@inner
def _factor(a: np.ndarray, size: int) -> None:
    """Cholesky in place: L below the diagonal, and the reciprocals of its diagonal on it.

    Row `size` holds a right-hand side h, which becomes L⁻¹h on the way.
    """
    for i in range(size + 1):
        for j in range(min(i + 1, size)):
            rest = load(a, i, j)
            for k in range(j):
                rest = rest - load(a, i, k) * load(a, j, k)
            store(a, i, j, splat(1) / sqrt(rest) if i == j else rest * load(a, j, j))


@inner
def _substitute(a: np.ndarray, size: int) -> None:
    """Turn row `size` from L⁻¹h into the solution L⁻ᵀL⁻¹h."""
    for j in range(size - 1, -1, -1):
        rest = load(a, size, j)
        for k in range(j + 1, size):
            rest = rest - load(a, k, j) * load(a, size, k)
        store(a, size, j, rest * load(a, j, j))


@inner
def _invert(a: np.ndarray, size: int) -> None:
    """Turn the lower triangle from L into (LLᵀ)⁻¹, by way of L⁻ᵀ in the upper one."""
    for j in range(size):
        for i in range(j + 1, size):
            total = splat(0)
            for k in range(j, i):
                total = total - load(a, i, k) * load(a, j, k)
            store(a, j, i, total * load(a, i, i))
    for j in range(size):
        for i in range(size - 1, j - 1, -1):
            total = splat(0)
            for k in range(i, size):
                total = total + load(a, i, k) * load(a, j, k)
            store(a, i, j, total)


@kernel(
    *(writes(float32, 3), writes(float32, 3), int64, reads(float32, 3), reads(float32, 2)),
    *(reads(int64, 2), float32, boolean, *[writes(float32, 3)] * 3),
)
def solve(
    sums: np.ndarray,
    targets: np.ndarray,
    begin: int,
    priors: np.ndarray,
    precision: np.ndarray,
    places: np.ndarray,
    stretch: float,
    covariances: bool,
    packed: np.ndarray,
    vectors: np.ndarray,
    a: np.ndarray,
) -> None:
    """Solve each row's normal equations, `WIDTH` rows at a time; see `halfsweep.py` for t and x.

    The rows of `sums` and `targets` from `begin` on are solved, as many as `priors` has.
    In, for each row: `sums` is Σ E[ttᵀ], packed; `targets` is Σ y t; `priors` is Λμ, then ω,
    then a vector that is taken from `stretch` times the solution to give the row's mean.
    Out: `sums` is the row's own E[ttᵀ]; `targets` is the diagonal of L⁻¹, then the expected
    squared error less Σ y². The last three arguments are scratch space.
    """
    size = len(precision)
    for first in range(0, priors.shape[1], WIDTH):
        count = min(WIDTH, priors.shape[1] - first)
        target, prior = vectors[: len(targets)], vectors[len(targets) :]
        _to_lanes(sums, begin + first, count, packed)
        _to_lanes(targets, begin + first, count, target)
        _to_lanes(priors, first, count, prior)

        weight = load(prior, 0, size)
        for j in range(size):
            for i in range(j, size):
                store(a, i, j, splat(precision[j, i]) + weight * load(packed, 0, places[j, i]))
            pull = load(target, 0, j) - load(packed, 0, places[j, size])
            store(a, size, j, load(prior, 0, j) + weight * pull)
        _factor(a, size)
        _substitute(a, size)
        for j in range(size):
            store(a, size, j, splat(stretch) * load(a, size, j) - load(prior, 0, size + 1 + j))
        store(a, size, size, splat(1))

        error = splat(0)
        for j in range(size + 1):
            error = error - load(a, size, j) * load(target, 0, j)
            store(target, 0, j, load(a, j, j))
        if covariances:
            _invert(a, size)
        for j in range(size + 1):  # a becomes E[xxᵀ], whose last row is x itself
            for i in range(j, size + 1):
                moment = load(a, size, i) * load(a, size, j)
                if covariances and i < size:
                    moment = moment + load(a, i, j)
                store(a, i, j, moment)
                share = splat(0.5 if i == j else 1.0)
                error = error + share * moment * load(packed, 0, places[j, i])
        store(target, 0, size, error + error)

        for j in range(size + 1):  # t is x with its ends swapped
            for i in range(j, size + 1):
                p = size - i if i == 0 or i == size else i
                q = size - j if j == 0 or j == size else j
                store(packed, 0, places[p, q], load(a, i, j))
        _from_lanes(packed, begin + first, count, sums)
        _from_lanes(target, begin + first, count, targets)
