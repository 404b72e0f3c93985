"""Items that are liked by the same people, and watched by the same people."""

import numpy as np

from recsys.model import Model

EVIDENCE = 5.0
"""With this many ratings, half of an item's likeness to another is believed."""


def similarities(model: Model, loadings: np.ndarray, item: int) -> np.ndarray:
    """The mean of the two cosines to every item, shrunk for the items that few have rated."""
    spaces = loadings, model.interactions.embedding
    counts = model.item_counts
    usable = [space for space in spaces[: 2 if counts[item] else 1] if space[item].any()]
    cosines = [_cosines(space, item) for space in usable] or [np.zeros(len(counts))]
    return np.mean(cosines, axis=0, dtype=np.float64) * (counts + 1) / (counts + 1 + EVIDENCE)


def _cosines(space: np.ndarray, item: int) -> np.ndarray:
    lengths = np.sqrt(np.square(space, dtype=np.float64).sum(axis=1))
    return space @ space[item].astype(np.float64) / np.maximum(lengths * lengths[item], 1e-300)
