"""Known cells of a table, hidden so that a fill of them can be scored."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.sparse import csr_array

from recsys.dataset.splits import FOLDS, in_even_folds
from recsys.tables.components import column_moments

FEWEST_CELLS = 10
HELD_CELLS = 3000
"""Folds are added until this many cells are held out, which fixes an RMSE to about 2%."""
HELD_PER_COLUMN = 30
"""There must also be this many for each column, as each has its own error and interval."""


@dataclass(frozen=True)
class HiddenCells:
    rows: np.ndarray
    """The table without the hidden cells."""
    cells: tuple[np.ndarray, np.ndarray]
    """Their rows and columns."""
    truth: np.ndarray
    clips: bool

    def errors(self, fills: np.ndarray) -> np.ndarray:
        """Of fills that are kept within each column's range, as the real ones will be."""
        return (within(fills, *ranges(self.rows)) if self.clips else fills)[self.cells] - self.truth


def holdouts_of(values: np.ndarray, seed: int, *, centred: bool, clips: bool) -> list[HiddenCells]:
    """Folds that each hide a fifth of every row, as many as it takes; none for a tiny table."""
    rows, columns = np.nonzero(~np.isnan(values))
    if len(rows) < FEWEST_CELLS:
        return []
    wanted = max(HELD_CELLS, HELD_PER_COLUMN * min(values.shape))
    folds = in_even_folds(np.searchsorted(rows, np.arange(len(values) + 1)), seed)
    holdouts = []
    for held in folds[: ceil(FOLDS * wanted / len(rows))]:
        cells, seen = (rows[held], columns[held]), values.copy()
        seen[cells] = np.nan
        centre = column_moments(seen)[0] * centred  # the hidden cells must not set it
        holdouts.append(HiddenCells(seen - centre, cells, values[cells] - centre[cells[1]], clips))
    return holdouts


def ranges(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest value; NaN where it has none."""
    (count, width), fold = values.shape, 1024 // values.shape[1]
    parts = [values, values]
    if values.flags.c_contiguous and count > fold > 1:  # NumPy is slow over many short rows
        folded, rest = values[count % fold :].reshape(-1, fold * width), values[: count % fold]
        ends = np.fmin.reduce(folded), np.fmax.reduce(folded)
        parts = [np.vstack([end.reshape(fold, width), rest]) for end in ends]
    return np.fmin.reduce(parts[0]), np.fmax.reduce(parts[1])


def within(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.fmin(np.fmax(values, low), high)


def stored_cells(values: np.ndarray) -> csr_array:
    """The known cells, zeros included."""
    known = ~np.isnan(values)
    cells = csr_array(known, dtype=np.float64)
    cells.data = values[known]
    return cells
