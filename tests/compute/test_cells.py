"""The loops behind reasons, against NumPy."""

from itertools import pairwise

import numpy as np
import pytest

from recsys.compute.cells import largest


@pytest.mark.parametrize("n", [1, 2, 3])
def test_the_largest_of_each_run_are_those_of_a_stable_sort(n):
    rng = np.random.default_rng(n)
    starts = np.append(0, rng.integers(0, 8, 200).cumsum())
    values = rng.integers(-2, 5, starts[-1]).astype(float)
    for found, run in zip(largest(starts, values, n), pairwise(starts), strict=True):
        best = sorted((at for at in range(*run) if values[at] > 0), key=lambda at: -values[at])
        assert found.tolist() == [*best, *[-1] * n][:n]
