"""The stored cells of sparse matrices: their rows, their values, and the best few of each row."""

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.threads import parallel, spans

_AT_ONCE = 1 << 18


def occurrences(values: np.ndarray, size: int) -> np.ndarray:
    """Count as `np.bincount` does, but in batches, as it copies its values to 64 bits."""
    counts = np.zeros(size, np.int64)
    for some in spans(len(values), max(_AT_ONCE, 4 * size)):
        counts += np.bincount(values[some], minlength=size)
    return counts


def taken(values: np.ndarray, places: np.ndarray, kind: type | None = None) -> np.ndarray:
    """`values[places]`, perhaps as another `kind` of number, shared among the threads."""
    out = np.empty(len(places), kind or values.dtype)

    def fill(some: slice) -> None:
        out[some] = values[places[some]]

    parallel(fill, spans(len(places), _AT_ONCE))
    return out


def top_cells(scores: csr_array, n: int, groups: np.ndarray | None = None) -> csr_array:
    """The `n` highest `scores` of each row, but no 0, stored best first. Earlier cells win ties.

    `groups` has a number for each column. Only the best of a group's cells is kept.
    """
    groups = np.arange(scores.shape[1]) if groups is None else groups
    values = scores.data.astype(np.float32, copy=False)
    columns = scores.indices.astype(np.int32, copy=False)
    room = min(n, np.diff(scores.indptr).max(initial=1))
    cells = _best(scores.indptr, columns, values, groups, room)
    kept = cells[cells >= 0]
    starts = np.append(0, (cells >= 0).sum(axis=1).cumsum()).astype(np.int32)
    return csr_array((values[kept], columns[kept], starts), scores.shape)


def largest(starts: np.ndarray, values: np.ndarray, n: int) -> np.ndarray:
    """For each run of values, the positions of its `n` largest positive ones, in order; then -1."""
    cells = np.arange(len(values), dtype=np.int32)
    return _best(starts, cells, np.maximum(values, 0, dtype=np.float32), cells, n)


def _best(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, groups: np.ndarray, n: int
) -> np.ndarray:
    from recsys.compute.highest import best_cells

    found = np.full((len(starts) - 1, n), -1, np.int64)
    groups, leaders = groups.astype(np.int32, copy=False), np.zeros(groups.max(initial=0) + 1, int)
    best_cells(starts.astype(np.int64), columns, values, groups, leaders, found)
    return found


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
