"""Will-watch: how likely someone is to rate an item at all, judged by what they have rated.

It mixes two models of the 0/1 matrix: implicit-feedback ALS, which covers any catalogue, and EASE,
an item-to-item ridge regression over the most rated items. Popularity fills in for short histories.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from recsys.compute import slabs
from recsys.compute.blocks import Block
from recsys.dataset.history import Histories, History

CONFIDENCE = 4.0
"""ALS trusts a rated cell this many times more than an empty one."""
POPULARITY_WEIGHT = 1.0


@dataclass(frozen=True)
class Shares:
    """What lifted each of some items, for one person."""

    sources: np.ndarray
    """The distinct items in their history."""
    lifts: np.ndarray
    """A row for each lifted item, and a column for each of `sources`."""
    popularity: np.ndarray
    """What each owes to popularity, in the same units."""


@dataclass(frozen=True)
class InteractionModel:
    """Everything here but `user_factors` is in the order of `order`, and so are the scores."""

    order: np.ndarray
    """Catalogue rows: those that EASE covers and then the rest, each ascending."""
    popularity: np.ndarray
    user_factors: np.ndarray
    item_factors: np.ndarray
    als_penalty: float
    ease: np.ndarray
    """As slabs: the weight from each covered item to each."""
    ease_share: float

    @cached_property
    def places(self) -> np.ndarray:
        """Where each catalogue row lies in `order`."""
        return np.argsort(self.order)

    @cached_property
    def embedding(self) -> np.ndarray:
        """The implicit factors of each item, in catalogue order."""
        return self.item_factors[self.places]

    def embed(self, people: Histories) -> np.ndarray:
        """The implicit factors of each person."""
        if people.trained:
            return self.user_factors[people.users]
        return np.array([self.fold_in(self._weights(people[at])) for at in range(len(people))])

    def scores(self, people: Histories) -> np.ndarray:
        """People × items: how likely each is to interact with each."""
        rows = vstack([self._weights(people[at]) for at in range(len(people))], "csr")
        return self._scores(rows, self.embed(people))[:, self.places]

    def shares(self, history: History, items: np.ndarray, order: str) -> "Shares":
        weights = self._weights(history)
        popular = self.popularity[self.places[items]] / (1 + weights.nnz)
        return Shares(weights.indices, self.sources(weights, items), popular)

    def _weights(self, history: History) -> csr_array:
        items = np.unique(history.items)
        return csr_array((np.ones(len(items)), items, [0, len(items)]), (1, len(self.order)))

    def _scores(self, history: csr_array, factors: np.ndarray) -> np.ndarray:
        """A positive row for each user, from the weights of what they rated and their factors."""
        scores = (factors * (1 - self.ease_share)).astype(np.float32) @ self.item_factors.T
        if covered := self.ease.shape[1]:
            if len(scores) == 1:  # not worth loading Numba for
                places = self.places[history.indices]
                weights = (self.ease_share * history.data[places < covered]).astype(np.float32)
                strips = weights[None] @ self.ease[:, places[places < covered]]
            else:
                block = Block.of(history[:, self.order[:covered]])
                strips = block.times(self.ease, self.ease_share * block.values)
            scores[:, :covered] += slabs.join(strips, covered)
        np.maximum(scores, 0, out=scores)
        doubt = POPULARITY_WEIGHT / (1 + np.diff(history.indptr).astype(np.float32))
        scores += doubt[:, None] * self.popularity
        return scores

    def fold_in(self, history: csr_array) -> np.ndarray:
        """The factors that ALS would give the one user whose row this is."""
        return self._influence(history) @ history.data

    def sources(self, history: csr_array, items: np.ndarray) -> np.ndarray:
        """What each item in one user's history adds to the score of each of `items`."""
        places, watched = self.places[items], self.places[history.indices]
        shares = (1 - self.ease_share) * self.item_factors[places] @ self._influence(history)
        to, of = places < self.ease.shape[1], watched < self.ease.shape[1]
        slab, column = np.divmod(places[to, None], slabs.WIDTH)
        shares[np.ix_(to, of)] += self.ease_share * self.ease[slab, watched[of], column]
        return shares * history.data

    def _influence(self, history: csr_array) -> np.ndarray:
        rated = self.item_factors[self.places[history.indices]].astype(np.float64)
        normal = self._gram + (CONFIDENCE - 1) * rated.T @ rated
        return CONFIDENCE * np.linalg.solve(normal, rated.T)

    @cached_property
    def _gram(self) -> np.ndarray:
        factors = self.item_factors
        return factors.T @ factors + self.als_penalty * np.eye(factors.shape[1])


def pattern_of(matrix: csr_array) -> csr_array:
    """A 1 for each rating, whatever its value."""
    return csr_array((np.ones(matrix.nnz, np.float32), matrix.indices, matrix.indptr), matrix.shape)


def popularity_of(matrix: csr_array) -> np.ndarray:
    """The share of users who rated each item; never quite zero, so that liking still counts."""
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    return ((counts + 0.1) / matrix.shape[0]).astype(np.float32)


def by_popularity(matrix: csr_array) -> InteractionModel:
    """The will-watch that learns nothing about anyone."""
    users, items = (np.zeros((length, 0), np.float32) for length in matrix.shape)
    no_ease = np.zeros((0, 0, slabs.WIDTH), np.float32)
    return InteractionModel(
        np.arange(len(items)), popularity_of(matrix), users, items, 1.0, no_ease, 0.0
    )
