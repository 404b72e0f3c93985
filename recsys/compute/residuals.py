"""Compiled loops over the stored cells of a CSR matrix, for the solvers that keep residuals."""

# mypy: disable-error-code="call-arg"
# (mypy cannot follow Numba's intrinsics)

import numpy as np
from numba import float32, float64, int32, int64
from scipy.sparse import csr_array

from recsys.compute.blocks import Block
from recsys.compute.jit import kernel, reads, writes
from recsys.compute.lanes import prefetch_run
from recsys.compute.threads import parallel, spans

_CSR = (reads(int32), reads(int32), writes(float64), int64, int64)


@kernel(*_CSR, reads(float64, 2), reads(float64, 2))
def _subtract(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    first: int,
    last: int,
    left: np.ndarray,
    right: np.ndarray,
) -> None:
    for row in range(first, last):
        for cell in range(starts[row], starts[row + 1]):
            column, total = np.uint32(columns[cell]), 0.0
            for k in range(left.shape[1]):
                total += left[row, k] * right[column, k]
            values[cell] -= total


def residuals(matrix: csr_array, left: np.ndarray, right: np.ndarray) -> csr_array:
    """matrix − left @ right.T on the stored cells alone, in float64."""
    out = csr_array(matrix, dtype=np.float64, copy=True)
    arrays = out.indptr.astype(np.int32), out.indices.astype(np.int32, copy=False), out.data
    left, right = (np.ascontiguousarray(side, np.float64) for side in (left, right))
    parallel(
        lambda rows: _subtract(*arrays, rows.start, rows.stop, left, right), spans(len(left), 1024)
    )
    return out


@kernel(
    *(reads(int32), reads(int32), reads(float64), float64, float64),
    *(reads(float32, 2), reads(float32, 2), reads(float32, 2), writes(float64, 2)),
)
def _gradients(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    offset: float,
    spread: float,
    left: np.ndarray,
    right: np.ndarray,
    variances: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(left)):
        for cell in range(starts[row], starts[row + 1]):
            column, soon = np.uint32(columns[cell]), columns[min(cell + 8, len(columns) - 1)]
            prefetch_run(right, soon * left.shape[1])
            prefetch_run(variances, soon * left.shape[1])
            error = (values[cell] - offset) / spread - left[row, 0] - right[column, 0]
            for k in range(1, left.shape[1]):
                error -= left[row, k] * right[column, k]
            out[row, 0] -= error
            for k in range(1, left.shape[1]):
                out[row, k] += variances[column, k] * left[row, k] - error * right[column, k]


def gradients(
    matrix: csr_array,
    units: tuple[float, float],
    left: np.ndarray,
    right: np.ndarray,
    variances: np.ndarray,
) -> np.ndarray:
    """The gradient of half the expected squared error in each row of `left`.

    Both sides are (bias, factors), `right` has these `variances`, and `units` are the offset and
    spread that standardise a cell.
    """
    whole, out = Block.of(matrix), np.zeros(left.shape)
    left, *other = (np.ascontiguousarray(part, np.float32) for part in (left, right, variances))

    def fill(rows: slice) -> None:
        own = whole[rows]
        cells = own.starts, own.columns, own.data.astype(np.float64, copy=False)
        _gradients(*cells, *units, left[rows], *other, out[rows])

    parallel(fill, spans(len(left), 1024))
    return out


@kernel(*_CSR, *[reads(float64)] * 4, writes(float64), writes(float64))
def regress(
    starts: np.ndarray,
    columns: np.ndarray,
    residual: np.ndarray,
    first: int,
    last: int,
    late_rows: np.ndarray,
    late_columns: np.ndarray,
    regressor: np.ndarray,
    penalties: np.ndarray,
    coefficient: np.ndarray,
    change: np.ndarray,
) -> None:
    """Move each row's coefficient on one regressor to its ridge optimum, residuals and all.

    First the residuals catch up with the other side's last step, `late_rows` ⊗ `late_columns`.
    """
    for row in range(first, last):
        cells = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
        late, along, size = late_rows[row], 0.0, 0.0
        for cell in cells:
            column = np.uint32(columns[cell])
            residual[cell] -= late * late_columns[column]
            along += residual[cell] * regressor[column]
            size += regressor[column] ** 2
        step = (along - penalties[row] * coefficient[row]) / (size + penalties[row])
        for cell in cells:
            residual[cell] -= step * regressor[np.uint32(columns[cell])]
        coefficient[row] += step
        change[row] = step
