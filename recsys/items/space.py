"""The item space, which is the one measure of how alike two items are.

An item is three unit vectors side by side, weighted equally: its implicit factors, its rating
factors and its terms. They say who chooses it, who likes it and what it is. The vectors of a rarely
seen item are shortened, as less is known of it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.threads import spans

if TYPE_CHECKING:
    from recsys.items.kernels import SpaceArrays

HALF_SHRINKAGE_USERS = 5.0
"""The factors of an item with this many users are shortened by half."""
LEAST_TERMS_LENGTH = 0.5
"""The terms of an item that nobody has had keep this length, as they are all that it has."""
_MANY_TYPES = 30
_BLOCK_ITEMS = 4096


@dataclass(frozen=True, eq=False)
class ItemSpace:
    """Similarities between catalogue rows. It reads the model's own arrays."""

    ranks: np.ndarray
    """Each item's row in `implicit` and in `terms`."""
    implicit: np.ndarray
    """The implicit factors, at unit length."""
    terms: csr_array
    """The tf-idf weights of the terms, at unit length."""
    rating: np.ndarray
    """Each item's bias, which is not used, and then its rating factors."""
    users: np.ndarray
    """How many users each item has."""
    types: np.ndarray
    """Each item's type, or -1."""

    def similarity(self, items: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
        """How like each of the `items` (rows) each of the `others` (columns) is, up to 1.

        It is the cosine of their vectors times the length of the other's, so of two equally close
        items the better known comes first. Where the catalogue has types, half of the similarity
        is for being of the same one. Without `others`, the columns are the whole catalogue.
        """
        factors, terms = self._vectors
        to_unit = self._scales[items, 3]
        own_factors, own_terms = factors[items] * to_unit[:, None], terms[items]
        own_terms.data *= to_unit.repeat(np.diff(own_terms.indptr))
        # Scoring every item is quicker than copying the vectors of most of them.
        types, wanted = self.types, others
        if others is not None and len(others) < len(self.ranks) / 4:
            factors, terms = factors.take(others, axis=0), terms[others]
            types, wanted = types[others], None
        found = own_factors @ factors.T
        found += (terms @ own_terms.T.toarray(order="C")).T
        if self.has_types:
            same = (self.types[items, None] == types) & (types >= 0)
            found = (np.maximum(found, 0) + same) / 2
        return found if wanted is None else found[:, wanted]

    def mean_similarity(self, items: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """How like some `items` each item is on average, by their `weights`. Types do not count."""
        factors, terms = self._vectors
        weights = (weights * self._scales[items, 3] / weights.sum()).astype(np.float32)
        return factors @ (weights @ factors[items]) + terms @ (weights @ terms[items])

    def paired(self, items: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The `similarity` of each item to the other in the same place. The arrays broadcast."""
        from recsys.items.kernels import pair_similarities

        items, others = (np.array(each, np.int32) for each in np.broadcast_arrays(items, others))
        found = np.empty(items.size, np.float32)
        pair_similarities(self.arrays, items.ravel(), others.ravel(), found)
        return found.reshape(items.shape)

    def factors(self, items: np.ndarray) -> np.ndarray:
        """The dense part of the items' vectors: the implicit and rating factors, shortened."""
        parts = self.implicit[self.ranks[items]], self.rating[items, 1:]
        scaled = [part * self._scales[items, at, None] for at, part in enumerate(parts)]
        return np.hstack(scaled, dtype=np.float32)

    def weighted_terms(self, items: np.ndarray) -> csr_array:
        """The sparse part of the items' vectors: their terms, shortened."""
        terms = self.terms[self.ranks[items]]
        terms.data *= self._scales[items, 2].repeat(np.diff(terms.indptr))
        return terms

    @cached_property
    def shrinkage(self) -> np.ndarray:
        """The length of each item's factors, from 0 for an item without users towards 1."""
        return (self.users / (self.users + HALF_SHRINKAGE_USERS)).astype(np.float32)

    @cached_property
    def has_types(self) -> bool:
        return bool(self.types.max() >= 0)

    @cached_property
    def kinds_of_evidence(self) -> int:
        """How many of the three parts any item has, and at least 1.

        Types count as much again, unless they are too few for one person to like many of them.
        """
        parts = max(1, int(self._scales[:, :3].any(axis=0).sum()))
        return parts * 2 if self.types.max() >= _MANY_TYPES else parts

    @cached_property
    def arrays(self) -> "SpaceArrays":
        """The space in the form that compiled code takes."""
        from recsys.compute.jit import bundled
        from recsys.items.kernels import SpaceArrays

        return bundled(
            SpaceArrays,
            ranks=self.ranks,
            implicit=self.implicit,
            rating=self.rating,
            term_starts=self.terms.indptr,
            term_columns=self.terms.indices,
            term_weights=self.terms.data,
            scales=self._scales,
            types=self.types if self.has_types else self.types[:0],
        )

    @cached_property
    def _vectors(self) -> tuple[np.ndarray, csr_array]:
        """Every item's vector. Only dense products need this copy, and lists never make it."""
        items = np.arange(len(self.ranks))
        factors = np.empty((len(items), self.factors(items[:0]).shape[1]), np.float32)
        for block in spans(len(items), _BLOCK_ITEMS):
            factors[block] = self.factors(items[block])
        return factors, self.weighted_terms(items)

    @cached_property
    def _scales(self) -> np.ndarray:
        """For each item, the multipliers of its three parts, and then one over its length."""
        rating = self.rating[:, 1:]
        rating_lengths = np.sqrt(np.einsum("ij,ij->i", rating, rating))
        has_terms = np.diff(self.terms.indptr)[self.ranks] > 0
        lengths = np.array(
            [
                self.shrinkage * bool(self.implicit.size),
                self.shrinkage * (rating_lengths > 0),
                (LEAST_TERMS_LENGTH + (1 - LEAST_TERMS_LENGTH) * self.shrinkage) * has_terms,
            ]
        )
        lengths /= np.sqrt(max(1, int(lengths.any(axis=1).sum())))
        whole = np.sqrt(np.square(lengths).sum(axis=0))
        lengths[1] /= np.where(rating_lengths > 0, rating_lengths, 1)
        return np.column_stack([*lengths, 1 / np.where(whole > 0, whole, 1)]).astype(np.float32)
