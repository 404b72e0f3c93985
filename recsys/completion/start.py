"""Where the alternating solvers begin."""

import numpy as np

from recsys.compute.blocks import BlockedMatrix, multiply
from recsys.compute.svd import rough_right_vectors

START_SIZE = 0.25


def spectral_start(grid: BlockedMatrix, rank: int, seed: int) -> np.ndarray:
    """Item factors along the top right singular vectors of the item-centred ratings."""
    users, items = grid.shape
    means = multiply(grid.items, np.ones((users, 1)))
    means /= np.maximum(grid.items.counts, 1)[:, None]

    def gram(basis: np.ndarray) -> np.ndarray:
        image = multiply(grid.users, basis) - multiply(grid.users, means * basis, pattern=True)
        return multiply(grid.items, image) - means * multiply(grid.items, image, pattern=True)

    return START_SIZE * np.sqrt(items) * rough_right_vectors(gram, items, rank, 4, seed)
