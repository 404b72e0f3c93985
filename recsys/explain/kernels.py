"""The compiled loops behind reasons. They check no bounds.

They take runs, person after person: person p has the cells from `starts[p]` to `starts[p + 1]`.
"""

import numpy as np

from recsys.lists.baskets.kernels import keep_best


def largest(starts: np.ndarray, values: np.ndarray, n: int) -> np.ndarray:
    """For each run of values, the positions of its `n` largest positive ones, in order; then -1."""
    found = np.full((len(starts) - 1, n), -1, np.int64)
    cells = np.arange(len(values), dtype=np.int32)
    keep_best(starts.astype(np.int64), cells, np.maximum(values, 0, dtype=np.float32), cells, found)
    return found
