"""The compiled loop behind `top_cells`. It checks no bounds."""

import numpy as np
from numba import float32, int32, int64

from recsys.compute.jit import kernel, reads, writes


@kernel(reads(int64), reads(int32), reads(float32), reads(int32), writes(int64, 2))
def keep_best(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, groups: np.ndarray, out: np.ndarray
) -> None:
    """An insertion sort of each row's cells into its row of `out`, which few cells enter."""
    room = out.shape[1]
    for row in range(len(out)):
        kept, count, bar = out[row], 0, np.float32(-np.inf)
        for cell in range(starts[row], starts[row + 1]):
            if not values[cell] > bar or values[cell] == 0:
                continue
            # The cell displaces the one of its own group, or else the last.
            at, group = 0, groups[columns[cell]]
            while at < min(count, room - 1) and groups[columns[kept[at]]] != group:
                at += 1
            if at == count:
                count += 1
            elif values[kept[at]] >= values[cell]:
                continue
            while at and values[kept[at - 1]] < values[cell]:
                kept[at] = kept[at - 1]
                at -= 1
            kept[at] = cell
            if count == room:
                bar = values[kept[room - 1]]
