"""From the few items that are known to fit a word to all those that resemble them.

Each word is a ridge regression of "has it" on the items' vectors. All words share one design, so
the vectors are whitened once, and a word then costs the sum of its items' rows and one product.
A kernel regression cost more and found hidden tags less well.
"""

from collections.abc import Sequence

import numpy as np

from recsys.dataset.content import Terms
from recsys.signals.operators import unit_rows

MOST_ITEMS = 20_000
"""Words spread over this many of the best known items. The others fit by their own words alone."""
PENALTY = 3.0
"""In units of the vectors' mean variance. It is large, as a word is known of so few items."""
EVIDENCE = 5.0
"""With this many users, half of an item's factors is believed."""
GENRE_WEIGHT, GENRE_WIDTH = 0.8, 48
"""Against 1 for each kind of factors. More genres than this are projected at random to so many."""
MOST_EXAMPLES = 300


class Spreader:
    """`factors` are the model's kinds of item factors, and `counts` each item's users."""

    def __init__(self, factors: Sequence[np.ndarray], genres: Terms, counts: np.ndarray) -> None:
        self._factors, self.counts, self._genres = factors, counts, genres.members.T.tocsr()
        count = len(genres.table)
        random = np.random.default_rng(0).standard_normal((count, GENRE_WIDTH))
        self._projection = np.eye(count) if count <= GENRE_WIDTH else random
        self.head = np.argsort(-counts, kind="stable")[:MOST_ITEMS]
        """The catalogue rows that words spread over."""
        vectors, weights = self._described(self.head), self._belief(self.head) + 1e-3
        self._centre = np.average(vectors, axis=0, weights=weights[:, 0])
        vectors -= self._centre
        variances, axes = np.linalg.eigh((weights * vectors).T @ vectors)
        penalty = PENALTY * variances.sum() / max(1, len(variances)) + 1e-6
        self._whitening = axes / np.sqrt(np.maximum(variances, 0) + penalty)
        self.vectors = unit_rows(vectors @ self._whitening)
        """A row for each item of `head`."""
        self._positions = np.full(len(counts), len(self.head), np.int32)
        self._positions[self.head] = np.arange(len(self.head))

    def vectors_of(self, items: np.ndarray) -> np.ndarray:
        positions = self._positions[items]
        if (positions < len(self.head)).all():
            return self.vectors[positions]
        return unit_rows((self._described(items) - self._centre) @ self._whitening)

    def direction(self, items: np.ndarray, certainty: np.ndarray) -> np.ndarray:
        """The regression's coefficients, for the word that these items have."""
        weights = certainty**2 * (self._belief(items)[:, 0] + 1e-3)
        if len(items) > MOST_EXAMPLES:
            best = np.argpartition(-weights, MOST_EXAMPLES)[:MOST_EXAMPLES]
            items, weights = items[best], weights[best]
        inside = self._positions[items] < len(self.head)
        if inside.any():
            items, weights = items[inside], weights[inside]
        return weights @ self.vectors_of(items)

    def resemblance(self, directions: np.ndarray) -> np.ndarray:
        """Directions × all items: 1 for the item furthest along each, and 0 for an average one."""
        along = directions @ self.vectors.T
        padded = np.zeros((len(directions), len(self.head) + 1), np.float32)
        np.divide(along, np.maximum(along.max(axis=1, keepdims=True), 1e-9), out=padded[:, :-1])
        return padded.take(self._positions, axis=1)

    def _belief(self, items: np.ndarray) -> np.ndarray:
        counts = self.counts[items, None].astype(np.float32)
        return counts / (counts + EVIDENCE)

    def _described(self, items: np.ndarray) -> np.ndarray:
        parts = [self._belief(items) * unit_rows(factors[items]) for factors in self._factors]
        genres = GENRE_WEIGHT * unit_rows(self._genres[items] @ self._projection)
        return np.hstack([*parts, genres], dtype=np.float32)
