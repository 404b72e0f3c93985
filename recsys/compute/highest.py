"""Choosing the highest few of many values, without sorting them."""

import numpy as np
from numba import float32, int32

from recsys.compute.jit import inner, kernel, writes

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


def highest(rows: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's `count` highest cells. A row with too few above −∞ ends in -1."""
    found = np.full((len(rows), min(count, rows.shape[1])), -1, np.int32)
    _highest(np.require(rows, np.float32, ["C", "W"]), found)
    return found
