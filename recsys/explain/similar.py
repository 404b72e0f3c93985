"""Items that the same people choose and like, and where few have, items with the same details."""

import numpy as np
import polars as pl

from recsys.model import Model
from recsys.signals.operators import unit_rows

EVIDENCE = 5.0
"""With this many users, half of what they say of an item's likeness to another is believed."""
DETAILS_WEIGHT = 0.5
"""Equal details promise less than the same audience."""


class Likeness:
    """`loadings` are the items' on the tastes."""

    def __init__(self, model: Model, loadings: np.ndarray) -> None:
        self._model, counts = model, model.item_counts
        spaces = [model.interactions.embedding, *([loadings] if model.ratings else [])]
        spaces = [unit_rows(space) for space in spaces if space.any()]
        # A product of two of these rows is the mean of the cosines in each space.
        self._vectors = np.hstack([np.empty((len(counts), 0), np.float32), *spaces])
        self._vectors /= np.sqrt(len(spaces) or 1)
        self._belief = (counts / (counts + EVIDENCE)).astype(np.float32)

    def nearest(self, items: list[int], n: int, allowed: np.ndarray) -> pl.DataFrame:
        """The allowed items that are most like these, on average. One of them is never listed."""
        content, counts = self._model.interactions.content, self._model.item_counts
        similarity = np.zeros(len(counts))
        for item in items:
            belief = self._belief * self._belief[item]
            similarity += belief * (self._vectors @ self._vectors[item])
            weight = 1 - (1 - DETAILS_WEIGHT) * self._belief[item]
            similarity += weight * (1 - belief) * (content @ content[[item]].toarray()[0])
        candidates = allowed & (similarity != 0)
        candidates[items] = False
        rows = np.flatnonzero(candidates)
        if len(rows) > n:
            rows = rows[similarity[rows] >= np.partition(similarity[rows], -n)[-n]]
        rows = rows[np.lexsort((-counts[rows], -similarity[rows]))][:n]
        by_details = pl.Series("by_details", (counts[rows] == 0) | (not counts[items].any()))
        found = pl.Series("similarity", similarity[rows] / len(items))
        return self._model.catalogue.describe(rows).hstack([found, by_details])
