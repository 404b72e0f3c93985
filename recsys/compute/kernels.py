"""The compiled inner loops: a sparse-times-dense product, and a batch of small inverses.

They check no bounds. `blocks.py` and `halfsweep.py` are their only callers, and shape the arrays.
"""

# mypy: disable-error-code="call-arg, var-annotated"
# (mypy cannot follow Numba's intrinsics)

import numpy as np
from numba import boolean, float32, int32, int64

from recsys.compute.jit import inner, kernel, reads, writes
from recsys.compute.lanes import load, splat, sqrt, store
from recsys.compute.slabs import WIDTH


@kernel(reads(int32, 2), reads(int32), reads(float32), reads(float32, 3), writes(float32, 3))
def accumulate(
    bounds: np.ndarray, columns: np.ndarray, weights: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    """out[row] = Σ weight · table[column], over each row's cells; `table` and `out` are slabs.

    A row's cells in the t-th tile of columns run from bounds[t, row] to bounds[t + 1, row].
    """
    for slab in range(len(table)):
        for tile in range(len(bounds) - 1):
            for row in range(bounds.shape[1]):
                total = load(out, slab, row) if tile else splat(0)
                for cell in range(np.uint64(bounds[tile, row]), np.uint64(bounds[tile + 1, row])):
                    total = total + splat(weights[cell]) * load(table, slab, columns[cell])
                store(out, slab, row, total)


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
    *(writes(float32, 3), writes(float32, 3), reads(float32, 3), reads(float32, 2)),
    *(
        reads(int64, 2),
        float32,
        boolean,
        writes(float32, 3),
        writes(float32, 3),
        writes(float32, 3),
    ),
)
def solve(
    sums: np.ndarray,
    targets: np.ndarray,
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

    In, for each row: `sums` is Σ E[ttᵀ], packed; `targets` is Σ y t; `priors` is Λμ, then ω,
    then a vector that is taken from `stretch` times the solution to give the row's mean.
    Out: `sums` is the row's own E[ttᵀ]; `targets` is the diagonal of L⁻¹, then the expected
    squared error less Σ y². The last three arguments are scratch space.
    """
    size = len(precision)
    for first in range(0, sums.shape[1], WIDTH):
        count = min(WIDTH, sums.shape[1] - first)
        target, prior = vectors[: len(targets)], vectors[len(targets) :]
        _to_lanes(sums, first, count, packed)
        _to_lanes(targets, first, count, target)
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
        _from_lanes(packed, first, count, sums)
        _from_lanes(target, first, count, targets)
