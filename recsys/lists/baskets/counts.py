"""How often things share a basket, counted so that no one person or long basket decides it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.cells import cell_rows, with_values
from recsys.dataset.baskets import Grouping

MOST_REPEATS = 5.0
"""All of one person's baskets count for no more than this many, for any item and any pair."""
_LONGEST = 300
"""A basket of more items is a stock order or an import. It would cost its square."""
_MOST_PAIRS = 400_000_000
"""Pairs within baskets. Past this many the oldest baskets are left out, which bounds the time."""
_FADING = 2.0
"""The oldest basket counts e to this power less than the newest, as ranges and seasons change."""
_BLOCK_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Baskets:
    """Baskets, person after person, with what each counts for."""

    matrix: csr_array
    """Baskets × items, of ones."""
    rows: np.ndarray
    """Each one's row in the `Grouping`."""
    owners: np.ndarray
    ages: np.ndarray
    """The share of all choices that came later: from 0 to 1, and 0 without dates."""

    @classmethod
    def of(cls, grouping: Grouping) -> "Baskets":
        """The baskets of a `grouping` that are worth counting."""
        matrix, owners = grouping.matrix, grouping.owners
        # Time passes by bounded counts, so one person's flood of baskets makes no others old.
        choices = _bounded(matrix, owners, np.ones(len(owners))).sum(axis=1, dtype=np.float64)
        _, moments = np.unique(np.nan_to_num(grouping.times, nan=-np.inf), return_inverse=True)
        ages = 1 - np.bincount(moments, choices).cumsum()[moments] / choices.sum()
        sizes = np.diff(matrix.indptr).astype(np.int64)
        newest = np.argsort(ages, kind="stable")
        newest = newest[sizes[newest] <= _LONGEST]
        kept = newest[np.square(sizes[newest]).cumsum() <= _MOST_PAIRS]
        return cls(matrix, np.arange(len(ages)), owners, ages).take(np.sort(kept))

    def take(self, rows: np.ndarray) -> "Baskets":
        """The baskets in some `rows`, which ascend."""
        return Baskets(self.matrix[rows], self.rows[rows], self.owners[rows], self.ages[rows])

    def of_types(self, types: np.ndarray) -> "Baskets":
        """The same baskets as holding types. `types` has each item's, from 0."""
        cells = self.matrix.data, types[self.matrix.indices], self.matrix.indptr
        matrix = csr_array(cells, (len(self.owners), types.max() + 1), copy=True)
        matrix.sum_duplicates()
        matrix.data[:] = 1
        return replace(self, matrix=matrix)

    def popularity(self, fading: float) -> np.ndarray:
        """How many baskets hold each item, where the oldest counts e^`fading` less."""
        return _bounded(self.matrix, self.owners, np.exp(-fading * self.ages)).sum(axis=0)

    @cached_property
    def counts(self) -> "Counts":
        """Any two items say less of each other in a long basket, so it counts by 1 / √size."""
        sizes = np.diff(self.matrix.indptr)
        weights = np.exp(-_FADING * self.ages) / np.sqrt(sizes)
        weights *= sizes.sum() / (weights @ sizes or 1)
        return Counts(_bounded(self.matrix, self.owners, weights).sqrt())


@dataclass(frozen=True, eq=False)
class Counts:
    """Weighted counts of the baskets that hold an item or a pair, and what chance would give."""

    roots: csr_array
    """Baskets × items. The product of two columns is the count of that pair."""

    @cached_property
    def alone(self) -> np.ndarray:
        """The count of each item."""
        return self.roots.power(2).sum(axis=0)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each item's share of all pairs."""
        return self._partners / (self._total or 1)

    def together(self, items: np.ndarray) -> csr_array:
        """The count of each of these `items` with every other item."""
        pairs = self._by_item[items] @ self.roots
        pairs.data[pairs.indices == items[cell_rows(pairs)]] = 0
        pairs.eliminate_zeros()
        return pairs

    def between(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """The count of each of the `firsts` with each of the `seconds`, as a dense matrix."""
        return (self._by_item[firsts] @ self._by_item[seconds].T).toarray()

    def by_chance(self, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """The count of each pair if the rest of the first's baskets were filled at random."""
        partners = self._partners[firsts]
        return partners * self._partners[seconds] / np.maximum(self._total - partners, 1e-9)

    def blocks(self, items: np.ndarray, besides: int = 0) -> list[np.ndarray]:
        """These `items` in runs whose pairs fit in memory, with so many `besides` for each."""
        met = self._by_item[items].sign() @ np.diff(self.roots.indptr)
        cells = (np.minimum(met, self.roots.shape[1]) + besides).cumsum()
        return np.split(items, np.flatnonzero(np.diff(cells // _BLOCK_CELLS)) + 1)

    @cached_property
    def _by_item(self) -> csr_array:
        return self.roots.T.tocsr()

    @cached_property
    def _partners(self) -> np.ndarray:
        """The sum of each item's counts with the others."""
        others = self.roots.sum(axis=1)[cell_rows(self.roots)] - self.roots.data
        return with_values(self.roots, self.roots.data * others).sum(axis=0)

    @cached_property
    def _total(self) -> float:
        return float(self._partners.sum(dtype=np.float64))


def _bounded(matrix: csr_array, owners: np.ndarray, weights: np.ndarray) -> csr_array:
    """Each cell as its basket's weight, scaled down where a person's sum for an item is too high.

    By the Cauchy–Schwarz inequality, the products of the cells' roots have the same bound.
    """
    by_item = matrix.T.tocsr()
    people, values = owners[by_item.indices], weights[by_item.indices]
    runs = (np.diff(people, prepend=-1) != 0) | (np.diff(cell_rows(by_item), prepend=-1) > 0)
    runs = runs.cumsum(dtype=np.int32) - 1
    values *= np.minimum(1, MOST_REPEATS / np.bincount(runs, values))[runs]
    return with_values(by_item, values).T.tocsr()
