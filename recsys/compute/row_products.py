"""The products of a few rows of a sparse matrix with a few others, without SciPy's overheads."""

import numpy as np
from numba import float32, int32, int64
from scipy.sparse import csr_array

from recsys.compute.jit import kernel, reads, writes


@kernel(
    *[reads(int32)] * 2, reads(float32), *[reads(int64)] * 2, writes(float32), writes(float32, 2)
)
def _multiply(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    some: np.ndarray,
    others: np.ndarray,
    dense: np.ndarray,
    out: np.ndarray,
) -> None:
    for j in range(len(others)):
        for cell in range(starts[others[j]], starts[others[j] + 1]):
            dense[columns[cell]] = values[cell]
        for i in range(len(some)):
            for cell in range(starts[some[i]], starts[some[i] + 1]):
                out[i, j] += values[cell] * dense[columns[cell]]
        for cell in range(starts[others[j]], starts[others[j] + 1]):
            dense[columns[cell]] = 0


def row_products(matrix: csr_array, some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`matrix[some] @ matrix[others].T`, as an array."""
    given = matrix.indptr, matrix.indices, matrix.data, some, others
    kinds = np.int32, np.int32, np.float32, np.int64, np.int64
    out = np.zeros((len(some), len(others)), np.float32)
    _multiply(*map(np.ascontiguousarray, given, kinds), np.zeros(matrix.shape[1], np.float32), out)
    return out
