"""Items whose details are like those of the person's items. New items depend on these alone."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from recsys.dataset.history import masked
from recsys.lists.signals.family import Signal, TrainingData
from recsys.lists.signals.operators import Overlap
from recsys.lists.signals.weighting import LAST_FIVE

NEW_USERS = 2
"""An item with no more users than this is new: it still depends on its details."""


@dataclass(frozen=True, eq=False)
class Content:
    terms: csr_array
    """Items × terms, in rows of unit length."""
    users: np.ndarray

    @classmethod
    def fit(cls, data: TrainingData, earlier: "Content | None") -> "Content":
        return cls(data.terms, data.users)

    def signals(self) -> list[Signal]:
        terms, scaled = self.terms, self.terms.copy()
        scaled.data *= novelty(self.users).repeat(np.diff(terms.indptr))
        alike = Overlap(terms, terms)
        return [
            # It is never dropped, so that new items are never in a senseless order.
            Signal("content all", alike, least=0.02),
            Signal("content medium", alike, LAST_FIVE, prior=0.05, dated=True),
            Signal("fresh all", Overlap(terms, masked(scaled, scaled.data != 0)), new=True),
        ]


def novelty(users: np.ndarray) -> np.ndarray:
    """From 1 for an item that nobody has had, to 0 for one that is no longer new."""
    return np.where(users <= NEW_USERS, 1 / (1 + users), 0).astype(np.float32)
