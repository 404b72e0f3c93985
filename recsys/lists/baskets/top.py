"""The best few cells of each row, with at most one from any group of items."""

import numpy as np
from scipy.sparse import csr_array


def top_cells(scores: csr_array, n: int, groups: np.ndarray | None = None) -> csr_array:
    """The `n` highest `scores` of each row, but no 0, stored best first. Earlier cells win ties.

    `groups` has a number for each column. Only the best of a group's cells is kept.
    """
    from recsys.lists.baskets.kernels import keep_best

    rows, width = scores.shape
    groups = np.arange(width) if groups is None else groups
    values = scores.data.astype(np.float32, copy=False)
    cells = np.full((rows, min(n, np.diff(scores.indptr).max(initial=1))), -1)
    columns = scores.indices.astype(np.int32, copy=False)
    starts = scores.indptr.astype(np.int64)
    keep_best(starts, columns, values, groups.astype(np.int32, copy=False), cells)
    kept = cells[cells >= 0]
    starts = np.append(0, (cells >= 0).sum(axis=1).cumsum()).astype(np.int32)
    return csr_array((values[kept], columns[kept], starts), scores.shape)


def mean_row(scores: csr_array) -> csr_array:
    """The mean of the rows of some `scores`, as a matrix of one row."""
    return scores if scores.shape[0] == 1 else csr_array(scores.mean(axis=0)[None])


def as_cells(dense: np.ndarray, columns: np.ndarray, width: int) -> csr_array:
    """A `dense` matrix as these `columns` of a sparse one that is `width` wide."""
    starts = np.arange(len(dense) + 1, dtype=np.int32) * len(columns)
    cells = dense.ravel(), np.tile(columns.astype(np.int32), len(dense)), starts
    return csr_array(cells, (len(dense), width))


def cell_rows(matrix: csr_array) -> np.ndarray:
    """The row of each stored cell of a `matrix`."""
    return np.arange(matrix.shape[0], dtype=np.int32).repeat(np.diff(matrix.indptr))


def values_at(matrix: csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The cells of a `matrix` in these `rows` and `columns`. For none, SciPy's is not an array."""
    return matrix[rows, columns] if len(rows) else np.empty(0, matrix.dtype)


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """The stored cells of a `matrix`, with other `values`."""
    cells = values.astype(np.float32, copy=False), matrix.indices, matrix.indptr
    return csr_array(cells, matrix.shape)
