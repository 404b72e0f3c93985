"""The loops behind reasons, against NumPy."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import random_array

from recsys.explain.kernels import largest, products


def test_products_equal_the_dense_ones():
    matrix = random_array((9, 7), density=0.4, rng=0, format="csr")
    dense, some, others = (
        matrix.toarray(),
        np.array([3, 0, 3, 5]),
        np.array([[8, 3], [1, 1], [5, 0]]),
    )
    wanted = np.vstack([dense[some[:3]] @ dense[others[0]].T, dense[some[3:]] @ dense[others[2]].T])
    assert_allclose(products(matrix, np.array([0, 3, 3, 4]), some, others), wanted, atol=1e-6)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_the_largest_of_each_run_are_those_of_a_stable_sort(n):
    rng = np.random.default_rng(n)
    starts = np.append(0, rng.integers(0, 8, 200).cumsum())
    values = rng.integers(-2, 5, starts[-1]).astype(float)
    for found, run in zip(largest(starts, values, n), pairwise(starts), strict=True):
        best = sorted((at for at in range(*run) if values[at] > 0), key=lambda at: -values[at])
        assert found.tolist() == [*best, *[-1] * n][:n]
