"""From the few items that are known to fit a word to all those that resemble them.

Each word is a ridge regression of "has it" on the items' vectors. All words share one design, so
the vectors are whitened once, and a word then costs the sum of its items' rows and one product.
A kernel regression cost more and found hidden tags less well.
"""

from collections.abc import Sequence

import numpy as np

from recsys.items.terms import Terms
from recsys.lists.signals.operators import unit_rows

MOST_ITEMS = 12_000
"""Words spread over this many of the best known items. The others fit by their own words alone."""
PENALTY = 3.0
"""In units of the vectors' mean variance. It is large, as a word is known of so few items."""
EVIDENCE = 5.0
"""With this many users, half of an item's factors is believed."""
GENRE_WEIGHT, GENRE_WIDTH = 0.8, 48
"""Against 1 for each kind of factors. More genres than this are projected at random to so many."""
WIDTH = 64
"""The leading principal axes are kept. The penalty leaves the others almost no weight."""
MOST_EXAMPLES = 300


class Spreader:
    """`factors` are the model's kinds of item factors, and `counts` each item's users."""

    def __init__(self, factors: Sequence[np.ndarray], genres: Terms, counts: np.ndarray) -> None:
        self._factors, self.counts, self._genres = factors, counts, genres.members.T.tocsr()
        count = len(genres.table)
        random = np.random.default_rng(0).standard_normal((count, GENRE_WIDTH))
        self._projection = np.eye(count) if count <= GENRE_WIDTH else random
        order = np.argsort(-counts, kind="stable")
        self.ranks = np.argsort(order)
        """Each item's popularity rank, from 0."""
        self.head = order[:MOST_ITEMS]
        """The catalogue rows that words spread over."""
        vectors, weights = self._described(self.head), self._belief(self.head) + 1e-3
        self._centre = np.average(vectors, axis=0, weights=weights[:, 0])
        vectors -= self._centre
        variances, axes = np.linalg.eigh((weights * vectors).T @ vectors)
        penalty = PENALTY * variances.sum() / max(1, len(variances)) + 1e-6
        self._whitening = (axes / np.sqrt(np.maximum(variances, 0) + penalty))[:, -WIDTH:]
        self.vectors = unit_rows(vectors @ self._whitening)
        """A row for each item of `head`."""

    def vectors_of(self, items: np.ndarray) -> np.ndarray:
        ranks = self.ranks[items]
        if (ranks < len(self.head)).all():
            return self.vectors[ranks]
        return unit_rows((self._described(items) - self._centre) @ self._whitening)

    def direction(self, items: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        """The regression's coefficients, for the word that these items have."""
        weights = certainty**2 * (self._belief(items)[:, 0] + 1e-3)
        if len(items) > MOST_EXAMPLES:
            best = np.argpartition(-weights, MOST_EXAMPLES)[:MOST_EXAMPLES]
            items, weights = items[best], weights[best]
        inside = self.ranks[items] < len(self.head)
        if inside.any():
            items, weights = items[inside], weights[inside]
        return weights @ self.vectors_of(items)

    def resemblance(self, direction: np.ndarray) -> np.ndarray:
        """By popularity rank: 1 for the item furthest in a direction, and 0 for an average one."""
        found = np.zeros(len(self.ranks), np.float32)
        # Not by matmul, whose threads would spin for longer than this takes.
        along = np.vecdot(self.vectors, direction.astype(np.float32), out=found[: len(self.head)])
        along /= max(along.max(), 1e-9)
        return found

    def _belief(self, items: np.ndarray) -> np.ndarray:
        counts = self.counts[items, None].astype(np.float32)
        return counts / (counts + EVIDENCE)

    def _described(self, items: np.ndarray) -> np.ndarray:
        parts = [self._belief(items) * unit_rows(factors[items]) for factors in self._factors]
        genres = GENRE_WEIGHT * unit_rows(self._genres[items] @ self._projection)
        return np.hstack([*parts, genres], dtype=np.float32)
