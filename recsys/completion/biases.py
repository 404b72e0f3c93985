"""The model of rank 0: an offset for each user and each item."""

import numpy as np
from scipy.sparse import csr_array

from recsys.completion.problem import Solution

PENALTY = 5.0
ROUNDS = 15


def about_mean(matrix: csr_array) -> csr_array:
    return csr_array(
        (matrix.data - matrix.data.mean(), matrix.indices, matrix.indptr), matrix.shape
    )


def fit_biases(matrix: csr_array) -> tuple[np.ndarray, np.ndarray, csr_array]:
    """Ridge estimates of the users' and items' offsets from zero, and the ratings less both."""
    user_bias, item_bias = _offsets(matrix, 0.0)
    rest = matrix.data - user_bias.repeat(np.diff(matrix.indptr)) - item_bias[matrix.indices]
    return user_bias, item_bias, csr_array((rest, matrix.indices, matrix.indptr), matrix.shape)


def _offsets(matrix: csr_array, mean: float) -> tuple[np.ndarray, np.ndarray]:
    """Ridge estimates of the users' and items' offsets from a `mean`."""
    users, items = matrix.shape
    cells = csr_array((matrix.data - np.float64(mean), matrix.indices, matrix.indptr), matrix.shape)
    user_sums, item_sums = cells @ np.ones(items), cells.T @ np.ones(users)
    cells.data[:] = 1
    user_counts, item_counts = np.diff(matrix.indptr), cells.T @ np.ones(users)
    user_bias, item_bias = np.zeros(users), np.zeros(items)
    for _ in range(ROUNDS):
        item_bias = (item_sums - cells.T @ user_bias) / (item_counts + PENALTY)
        user_bias = (user_sums - cells @ item_bias) / (user_counts + PENALTY)
    return user_bias, item_bias


def with_biases(
    biases: tuple[np.ndarray, np.ndarray], left: np.ndarray, right: np.ndarray, errors: list[float]
) -> Solution:
    """The solution of a solver that has no penalty, given its mean squared errors.

    New ratings still need a prior: it is the spread of the users' own rows.
    """
    users, items = np.column_stack([biases[0], left]), np.column_stack([biases[1], right])
    precision = max(errors[-1], 1e-4) / np.maximum(users.var(axis=0), 1e-6)
    return Solution(users, items, np.diag(precision), errors)


def baseline_predictions(
    matrix: csr_array, users: np.ndarray, items: np.ndarray
) -> dict[str, np.ndarray]:
    """What the overall mean, and the biases alone, predict for pairs of rows; -1 is unknown."""
    mean = matrix.data.mean(dtype=np.float64)
    user_bias, item_bias = _offsets(matrix, mean)
    return {
        "global_mean": np.full(len(users), mean),
        "biases": mean + np.append(user_bias, 0)[users] + np.append(item_bias, 0)[items],
    }
