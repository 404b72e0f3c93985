"""Where the alternating solvers begin."""

import numpy as np

from recsys.completion.features import ROUNDS
from recsys.completion.problem import Problem
from recsys.compute import slabs
from recsys.compute.blocks import Block
from recsys.compute.svd import rough_right_vectors

START_SIZE = 0.25
"""The items' factors start at this size, which is about what they end at."""


def starting_items(problem: Problem, rank: int) -> np.ndarray:
    """Rows of (bias, factors): an earlier fit's if there is one, with zeros for new items."""
    if (start := problem.start) is None:
        return np.pad(_spectral(problem, rank), ((0, 0), (1, 0)))
    return np.pad(start.items, ((0, problem.ratings.shape[1] - len(start.items)), (0, 0)))


def _spectral(problem: Problem, rank: int) -> np.ndarray:
    """Item factors along the top right singular vectors of the item-centred ratings."""
    grid, items = problem.grid, problem.ratings.shape[1]

    def add_ratings(block: Block, rows: slice, sums: np.ndarray) -> None:
        block.scatter(slabs.cut(np.ones((len(block), 1))), block.values, sums)

    counts = np.maximum(problem.counts[1], 1, dtype=np.float32)
    means = grid.visit(add_ratings, 1)[0][0, :, 0] / counts

    def gram(basis: np.ndarray) -> np.ndarray:
        table, width = slabs.cut(basis), basis.shape[1]

        def add(block: Block, rows: slice, sums: np.ndarray) -> None:
            cells = block.values - means.take(block.columns)
            block.scatter(block.gather(table, cells, slabs.empty(len(block), width)), cells, sums)

        return slabs.join(grid.visit(add, width)[0], width)

    return (
        START_SIZE * np.sqrt(items) * rough_right_vectors(gram, items, rank, ROUNDS, problem.seed)
    )
