"""The compiled loops that score items. They check no bounds.

Person p has the pairs from `starts[p]` to `starts[p + 1]`. Each person is worked out alone, so
that their scores are the same to the bit in any company.
"""

# mypy: disable-error-code="call-arg, var-annotated"
# (mypy cannot follow Numba's intrinsics)

import numpy as np
from numba import float32, int32

from recsys.compute.jit import inner, kernel, reads, writes
from recsys.compute.lanes import load, splat, store
from recsys.compute.slabs import WIDTH

SPARSE = reads(int32), reads(int32), reads(float32)
_LN2 = float(np.log(2))


@inner
def _add_row(row: int, weight: float, matrix: tuple[np.ndarray, ...], total: np.ndarray) -> None:
    starts, columns, values = matrix
    for cell in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        total[np.uint32(columns[cell])] += weight * values[cell]


@kernel(*SPARSE, *SPARSE, writes(float32, 2))
def spread(
    starts: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[person] += Σ weight · the source's row of a sparse matrix."""
    for person in range(len(out)):
        total = out[person]
        for pair in range(starts[person], starts[person + 1]):
            if weights[pair] != 0:
                _add_row(sources[pair], weights[pair], (rows, columns, values), total)


@kernel(reads(float32, 2), *SPARSE, writes(float32, 2))
def spread_dense(
    weights: np.ndarray, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """out += weights · a sparse matrix, where most weights are 0."""
    for person in range(len(out)):
        total, own = out[person], weights[person]
        for row in range(len(own)):
            if own[row] != 0:
                _add_row(row, own[row], (rows, columns, values), total)


@kernel(*SPARSE, reads(float32, 3), reads(float32, 3), writes(float32, 3))
def project(
    starts: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    factors: np.ndarray,
    transposed: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[person] = Σ weight · the source's row of F·Fᵀ, where F and Fᵀ are given as slabs."""
    sums = np.empty((1, len(out), WIDTH), np.float32)
    for person in range(len(out)):
        total = splat(0)
        for pair in range(starts[person], starts[person + 1]):
            if weights[pair] != 0 and sources[pair] < factors.shape[1]:
                total = total + splat(weights[pair]) * load(factors, 0, sources[pair])
        store(sums, 0, person, total)
    for slab in range(len(transposed)):
        for person in range(len(out)):
            total = splat(0)
            for factor in range(WIDTH):
                total = total + splat(sums[0, person, factor]) * load(transposed, slab, factor)
            store(out, person, slab, total)


@inner
def _log1p(x: np.float32) -> np.float32:
    """Exact where 1 + x is a power of two, and straight between: a float's bits are its log."""
    bits = np.float32(np.float32(1) + x).view(np.int32)
    return np.float32(np.int32(bits - np.int32(0x3F800000))) * np.float32(_LN2 / 2**23)


@kernel(reads(float32, 2), reads(float32), reads(float32, 2), writes(float32, 2))
def bend(values: np.ndarray, knees: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out += Σ weight · ±log(1 + knee · |value|) over two knees, with each row's own weights."""
    low, high = knees[0], knees[1]
    for row in range(len(values)):
        first, second, given, total = weights[row, 0], weights[row, 1], values[row], out[row]
        for at in range(min(len(given), len(total))):
            size = abs(given[at])
            term = first * _log1p(low * size) + second * _log1p(high * size)
            total[at] += -term if given[at] < 0 else term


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
