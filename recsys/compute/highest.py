"""Choosing the highest few of many values, without sorting them."""

import numpy as np
from numba import float32, int32, int64

from recsys.compute.jit import inner, kernel, reads, writes

_HALVINGS = 24
"""As many as a float32 has bits of precision."""


@inner
def choose_highest(values: np.ndarray, out: np.ndarray) -> int:
    """Fill `out` with the positions of the highest values, and say how many there were.

    They come in no order of value. Of equals, the first are taken, and −∞ never is. The cut is
    found by bisection, as counting the values above a bar takes a few vector instructions.
    """
    low, high, count = np.float32(np.inf), np.float32(-np.inf), 0
    for value in values:
        if value > -np.inf:
            low, high, count = min(low, value), max(high, value), count + 1
    for _ in range(_HALVINGS if count > len(out) else 0):
        middle, above = np.float32((low + high) / 2), np.int32(0)
        for at in range(len(values)):
            above = np.int32(above + (values[at] > middle))
        low, high = middle if above >= len(out) else low, middle if above <= len(out) else high
        if above == len(out):
            break
    filled = 0
    for at in range(len(values)):
        if filled == len(out):
            break
        out[filled] = at  # written in any case, as a branch here would be hard to foresee
        filled += values[at] > high
    for at in range(len(values) if filled < len(out) else 0):
        if low <= values[at] <= high and filled < len(out):
            out[filled] = at
            filled += 1
    if filled < len(out):
        out[filled] = -1
    return filled


@kernel(writes(float32, 2), writes(int32, 2))
def _highest(rows: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(rows)):
        choose_highest(rows[row], out[row])


@kernel(reads(int64), reads(int32), reads(float32), reads(int32), writes(int64), writes(int64, 2))
def best_cells(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    groups: np.ndarray,
    leaders: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each sparse row's highest cells, best first: no 0, and one of a group of columns.

    Cells that pass a bar are gathered, and whenever those fill up, the best stay and raise the bar.
    `leaders` starts at 0, and holds one more than each group's best cell so far.
    """
    cells, chosen = np.empty(4 * out.shape[1] + 1, np.int64), np.empty(out.shape[1], np.int32)
    scratch = np.empty(len(cells), np.float32)
    for row in range(len(out)):
        best, first, stop = out[row], starts[row], starts[row + 1]
        count, bar = 0, np.float32(-np.inf)
        for cell in range(first, stop):
            if values[cell] > bar and values[cell] != 0:
                leader = leaders[groups[columns[cell]]] - 1
                if leader < first or values[leader] < values[cell]:
                    leaders[groups[columns[cell]]], cells[count] = cell + 1, cell
                    count += 1
            if count == len(cells) or cell == stop - 1:
                for at in range(count):
                    leads = leaders[groups[columns[cells[at]]]] == cells[at] + 1
                    scratch[at] = values[cells[at]] if leads else -np.inf
                count = choose_highest(scratch[:count], chosen)
                for at in range(count):
                    _insert(best, at, cells[chosen[at]], values)
                for at in range(count):
                    cells[at] = best[at]
                bar = values[best[-1]] if count == len(best) > 0 else bar


@inner
def _insert(best: np.ndarray, at: int, cell: int, values: np.ndarray) -> None:
    """One step of an insertion sort: put a cell among the `at` that are in order already."""
    while at and values[best[at - 1]] < values[cell]:
        best[at], at = best[at - 1], at - 1
    best[at] = cell


def highest(rows: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's `count` highest cells. A row with too few above −∞ ends in -1."""
    found = np.full((len(rows), min(count, rows.shape[1])), -1, np.int32)
    _highest(np.require(rows, np.float32, ["C", "W"]), found)
    return found
