"""What goes with an item: the other kinds of thing that share its baskets more than by chance.

Most pairs of items are too rare to count, but pairs of their types are not. So the lift of two
types is the prior for that of their items, which is the mean of a gamma–Poisson posterior.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.cells import cell_rows, mean_row, top_cells, values_at, with_values
from recsys.items.space import ItemSpace
from recsys.items.terms import content_of
from recsys.items.types import ItemGroups
from recsys.lists.baskets.counts import MOST_REPEATS, Baskets, Counts

_VAGUE_PRIOR, _TYPE_PRIOR = 3, 15
"""How many baskets a prior is worth: that the lift is 1, and that it is the two types' lift."""
_LEAST_LIFT = 1.2
"""Pairs under this are mostly chance, and are neither listed nor given as a reason."""
_SALES_POWER = 0.4
"""By lift alone the rarest items would lead, and at a power of 1 the best sellers would."""
_VARIANT, _MOST_VARIANTS = 0.5, 100
"""Two items that are more similar than the first are one thing in two colours or designs: neither
their buyers nor their names alone can make them so. A list looks past up to the second of them."""
_RELATED_TYPES = 50
"""Of this many types, the best seller is weighed even if it never shared a basket with the item."""


@dataclass(frozen=True, eq=False)
class Complements:
    """Scores for pairs of items. It is all derived from the events, so none of it is stored."""

    baskets: Baskets
    groups: ItemGroups
    space: ItemSpace | None = None
    """It tells which items are variants of one thing. Only the lists for items need it."""

    @property
    def types(self) -> np.ndarray:
        return self.groups.types

    @property
    def counts(self) -> Counts:
        return self.baskets.counts

    def best(self, items: np.ndarray, n: int, allowed: np.ndarray) -> csr_array:
        """One row: the `n` `allowed` items that best go with these `items`, and no substitutes."""
        codes = self.groups.substitutes
        scores = self._scores(items, allowed & ~np.isin(codes, codes[items]))
        return self._top(mean_row(scores), n, items[None])

    def best_of_each(self, items: np.ndarray, n: int, allowed: np.ndarray) -> csr_array:
        """A row for each of these `items`: the `n` `allowed` ones that `best` gives it."""
        scores, codes = self._scores(items, allowed), self.groups.substitutes
        scores.data[codes[scores.indices] == codes[items][cell_rows(scores)]] = 0
        return self._top(scores, n, items[:, None])

    def blocks(self, n: int) -> list[np.ndarray]:
        """Every item once, in blocks that fit in memory with `n` picks each."""
        every = np.arange(len(self.types))
        return self.counts.blocks(every, _RELATED_TYPES + min(n, len(every)))

    def figures(
        self, items: np.ndarray, rows: np.ndarray, picks: np.ndarray
    ) -> dict[str, np.ndarray]:
        """For each of the `picks`, beside the one of the `items` in that of the `rows`."""
        together = values_at(self.counts.together(items), rows, picks)
        lifts = self.lifts(items[rows], picks, together).astype(np.float64)
        return {"by_details": together == 0, "lift": lifts}

    def partners(self, cart: np.ndarray, picks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each of the `picks`, the item of the `cart` that it goes with, or -1.

        Also whether the two have met often: more than any one person could bring about.
        """
        together = self.counts.between(cart, picks).ravel()
        lifts = self.lifts(cart.repeat(len(picks)), np.tile(picks, len(cart)), together)
        often = (together > MOST_REPEATS * 1.001).reshape(len(cart), -1)
        lifts = lifts.reshape(often.shape)
        clear = lifts >= _LEAST_LIFT
        best = (clear * (often + 1 - 1 / lifts)).argmax(axis=0), np.arange(len(picks))
        return np.where(clear[best], cart[best[0]], -1), (clear & often)[best]

    def lifts(self, firsts: np.ndarray, seconds: np.ndarray, together: np.ndarray) -> np.ndarray:
        """How many times more often than by chance each pair meets, given its count `together`."""
        ones, others = self.types[firsts] + 1, self.types[seconds] + 1
        typed = (ones > 0) & (others > 0) & (ones != others)
        prior, worth = np.ones(len(firsts), np.float32), np.where(typed, _TYPE_PRIOR, _VAGUE_PRIOR)
        ones, others = ones[typed], others[typed]
        prior[typed] = self._type_lifts(ones, others, values_at(self._type_pairs, ones, others))
        return (together + worth) / (self.counts.by_chance(firsts, seconds) + worth / prior)

    def _scores(self, items: np.ndarray, allowed: np.ndarray) -> csr_array:
        """These `items` × the catalogue: under 1, for each `allowed` item that goes with one."""
        types, rows = np.unique(self.types[items], return_inverse=True)
        unmet = self.of_types(types, allowed, _RELATED_TYPES)[rows] * np.float32(1e-12)
        pairs = self.counts.together(items) + unmet
        pairs.data *= allowed[pairs.indices]
        pairs.eliminate_zeros()
        lifts = self.lifts(items[cell_rows(pairs)], pairs.indices, pairs.data)
        return with_values(pairs, self._score(lifts, pairs.indices))

    def of_types(self, types: np.ndarray, allowed: np.ndarray, n: int) -> csr_array:
        """These `types` × items: the `allowed` best sellers of the `n` types that go with each."""
        pairs, order = self._type_pairs[types + 1], self._by_sales[allowed[self._by_sales]]
        leaders = np.full(pairs.shape[1], -1, np.int32)
        leaders[self.types[order[::-1]] + 1] = order[::-1]
        ones, items = types[cell_rows(pairs)] + 1, leaders[pairs.indices]
        scores = self._score(self._type_lifts(ones, pairs.indices, pairs.data), items)
        scores *= (ones > 0) & (items >= 0)
        cells = scores, np.maximum(items, 0), pairs.indptr
        return top_cells(csr_array(cells, (len(types), len(self.types))), n)

    def _top(self, scores: csr_array, n: int, asked: np.ndarray) -> csr_array:
        """Each row's `n` best, but no variant of a better one or of its row of `asked` items."""
        from recsys.items.kernels import drop_variants

        narrow, codes = self.groups.has_narrow_type, self.groups.substitutes
        if narrow[asked].all() or self._names is None:
            return top_cells(scores, n, codes)
        best = top_cells(scores, n + _MOST_VARIANTS, codes)
        given = asked.astype(np.int32), best.indptr, best.indices
        drop_variants(self._names.arrays, narrow, _VARIANT, n, *given, best.data)
        return top_cells(best, n)

    @cached_property
    def _names(self) -> ItemSpace | None:
        """The item space with only buyers and words, as complements too can share a category."""
        words = content_of(self.groups.catalogue, ["word"])
        if self.space is None or not words.nnz:
            return None
        return replace(
            self.space,
            terms=words[np.argsort(self.space.ranks)],
            rating=self.space.rating[:, :0],
            types=np.full_like(self.types, -1),
        )

    def _score(self, lifts: np.ndarray, items: np.ndarray) -> np.ndarray:
        strengths = (lifts >= _LEAST_LIFT) * (lifts - 1) * self._sales[items]
        return strengths / (1 + strengths)

    def _type_lifts(self, ones: np.ndarray, others: np.ndarray, together: np.ndarray) -> np.ndarray:
        return (together + _VAGUE_PRIOR) / (self._of_types.by_chance(ones, others) + _VAGUE_PRIOR)

    @cached_property
    def _sales(self) -> np.ndarray:
        return self.counts.shares**_SALES_POWER

    @cached_property
    def _by_sales(self) -> np.ndarray:
        """The items that have a type, the best seller first."""
        order = np.argsort(-self._sales, kind="stable")
        return order[self.types[order] >= 0]

    @cached_property
    def _of_types(self) -> Counts:
        """Column 0 stands for all the items without a type."""
        return self.baskets.of_types(self.types + 1).counts

    @cached_property
    def _type_pairs(self) -> csr_array:
        return self._of_types.together(np.arange(self.types.max() + 2)).sorted_indices()
