"""Where the alternating solvers begin."""

import numpy as np

from recsys.completion.features import ROUNDS
from recsys.completion.problem import Problem
from recsys.compute.blocks import multiply
from recsys.compute.svd import rough_right_vectors

START_SIZE = 0.25
"""Of the items' first factors: about what they end at."""


def starting_items(problem: Problem, rank: int) -> np.ndarray:
    """Rows of (bias, factors): an earlier fit's if there is one, with zeros for new items."""
    if (start := problem.start) is None:
        return np.pad(_spectral(problem, rank), ((0, 0), (1, 0)))
    return np.pad(start.items, ((0, problem.ratings.shape[1] - len(start.items)), (0, 0)))


def _spectral(problem: Problem, rank: int) -> np.ndarray:
    """Item factors along the top right singular vectors of the item-centred ratings."""
    grid, (users, items) = problem.grid, problem.ratings.shape
    sums = multiply(grid.items, np.ones((users, 1)))[:, 0]
    means = sums / np.maximum(grid.items.counts, 1, dtype=np.float32)

    def gram(basis: np.ndarray) -> np.ndarray:
        image = multiply(grid.users, basis, column_offsets=means)
        return multiply(grid.items, image, row_offsets=means)

    return (
        START_SIZE * np.sqrt(items) * rough_right_vectors(gram, items, rank, ROUNDS, problem.seed)
    )
