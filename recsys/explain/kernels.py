"""The compiled loops behind reasons. They check no bounds.

They take runs, person after person: person p has the cells from `starts[p]` to `starts[p + 1]`.
"""

import numpy as np
from numba import float32, int32
from scipy.sparse import csr_array

from recsys.compute.jit import kernel, reads, writes
from recsys.lists.baskets.kernels import keep_best

_RUNS = reads(int32), reads(int32), reads(int32, 2)


@kernel(*_RUNS, reads(int32), reads(int32), reads(float32), writes(float32), writes(float32, 2))
def _multiply(
    starts: np.ndarray,
    some: np.ndarray,
    others: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    dense: np.ndarray,
    out: np.ndarray,
) -> None:
    for person in range(len(others)):
        for j in range(others.shape[1]):
            other = others[person, j]
            for cell in range(rows[other], rows[other + 1]):
                dense[columns[cell]] = values[cell]
            for i in range(starts[person], starts[person + 1]):
                total = np.float32(0)
                for cell in range(np.uint64(rows[some[i]]), np.uint64(rows[some[i] + 1])):
                    total += values[cell] * dense[np.uint32(columns[cell])]
                out[i, j] = total
            for cell in range(rows[other], rows[other + 1]):
                dense[columns[cell]] = 0


def products(
    matrix: csr_array, starts: np.ndarray, some: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """For each person, `matrix[their run of some] @ matrix[their row of others].T`."""
    given = starts, some, others, matrix.indptr, matrix.indices, matrix.data
    out = np.empty((len(some), others.shape[1]), np.float32)
    arrays = map(np.ascontiguousarray, given, [*[np.int32] * 5, np.float32])
    _multiply(*arrays, np.zeros(matrix.shape[1], np.float32), out)
    return out


def largest(starts: np.ndarray, values: np.ndarray, n: int) -> np.ndarray:
    """For each run of values, the positions of its `n` largest positive ones, in order; then -1."""
    found = np.full((len(starts) - 1, n), -1, np.int64)
    cells = np.arange(len(values), dtype=np.int32)
    keep_best(starts.astype(np.int64), cells, np.maximum(values, 0, dtype=np.float32), cells, found)
    return found
