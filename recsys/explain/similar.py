"""Alternatives: items of the same type, with the same audience and the same details."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.threads import spans
from recsys.lists.baskets.top import as_cells, cell_rows, mean_row, top_cells
from recsys.lists.signals.operators import unit_rows
from recsys.model import Model

EVIDENCE = 5.0
"""With this many users, half of what they say of an item's similarity to another is believed."""
DETAILS_WEIGHT = 0.5
"""Equal details promise less than the same audience."""
_STEADY_SHARE, _TIE_BREAK = 0.5, 1e-4
"""The share that goes to the details of items that sell, however well the audience is known. In a
shop the same people buy spaghetti and ketchup. Elsewhere it only puts the better known first."""
_OTHERS = 4000
"""Where an item's own type cannot fill its list, so many of other types are weighed."""
_BLOCK_CELLS = 1_000_000


class Alternatives:
    """Similarities of up to 1, of which half is for the same type in a catalogue that has types.

    `loadings` are the items' on the rating model's factors.
    """

    def __init__(self, model: Model, loadings: np.ndarray | None) -> None:
        self._content, counts = model.interactions.content, model.item_counts
        self._types, self._titles = model.kinship.types, model.kinship.titles
        self._typed = self._types.max() >= 0
        self._steady = _STEADY_SHARE if self._typed or model.events.grouping else _TIE_BREAK
        self._belief = (counts / (counts + EVIDENCE)).astype(np.float32)
        spaces = model.interactions.embedding, loadings
        units = [unit_rows(space) for space in spaces if space is not None and space.any()]
        # A product of two of these rows is the mean of the cosines in each space, as believed.
        self._vectors = np.hstack([np.empty((len(counts), 0)), *units], dtype=np.float32)
        self._vectors *= self._belief[:, None] * np.sqrt((1 - self._steady) / (len(units) or 1))

    def best(self, items: np.ndarray, n: int, allowed: np.ndarray) -> csr_array:
        """One row: the `n` `allowed` items most like these `items` on average."""
        scores = self._scores(items, self._candidates(items, n + len(items), allowed))
        scores.data[np.isin(scores.indices, items)] = 0
        return top_cells(mean_row(scores), n, self._titles)

    def best_of_each(self, items: np.ndarray, n: int, allowed: np.ndarray) -> csr_array:
        """A row for each of these `items` of one type: the `n` `allowed` that `best` gives it."""
        scores = self._scores(items, self._candidates(items[:1], n + 1, allowed))
        scores.data[scores.indices == items[cell_rows(scores)]] = 0
        return top_cells(scores, n, self._titles)

    def blocks(self, n: int) -> list[np.ndarray]:
        """Every item once, in blocks of one type that fit in memory with `n` picks each."""
        blocks = []
        for items in self._of_type:
            typed = len(items) and self._types[items[0]] >= 0
            width = len(items) + max(n, _OTHERS) if typed else len(self._types)
            blocks += [items[rows] for rows in spans(len(items), max(16, _BLOCK_CELLS // width))]
        return blocks

    def figures(
        self, items: np.ndarray, rows: np.ndarray, picks: np.ndarray
    ) -> dict[str, np.ndarray]:
        """For each of the `picks`, beside the one of the `items` in that of the `rows`."""
        return {"by_details": self._belief[items[rows]] * self._belief[picks] == 0}

    def _candidates(self, items: np.ndarray, count: int, allowed: np.ndarray) -> np.ndarray:
        """An item's own type leads its list, so a type with a `count` of titles needs no other."""
        if (types := np.unique(self._types[items]))[0] < 0:
            return np.flatnonzero(allowed)
        own = np.concatenate([self._of_type[each + 1] for each in types])
        own = own[allowed[own]]
        if len(types) == 1 and len(np.unique(self._titles[own])) >= count:
            return own
        return np.union1d(own, self._leaders[allowed[self._leaders]][: max(_OTHERS, 4 * count)])

    @cached_property
    def _of_type(self) -> list[np.ndarray]:
        """The items without a type, and then those of each type, the best known first."""
        order = np.lexsort((-self._belief, self._types))
        return np.split(order, np.bincount(self._types + 1).cumsum()[:-1])

    @cached_property
    def _leaders(self) -> np.ndarray:
        """Each type's best known item, then each one's second, and so on."""
        ranks = np.concatenate([np.arange(len(items)) for items in self._of_type])
        items = np.concatenate(self._of_type)
        return items[np.lexsort((-self._belief[items], ranks))]

    def _scores(self, items: np.ndarray, targets: np.ndarray) -> csr_array:
        # Scoring every item is quicker than copying the rows of most of them.
        whole = len(targets) > len(self._types) / 4
        among = slice(None) if whole else targets
        own, steady = self._belief[items, None], self._steady
        weights = (1 - steady) * (1 - (1 - DETAILS_WEIGHT) * own)
        content = self._content if whole else self._content[targets]
        scores = weights + (steady - weights * own) * self._belief[among]
        scores *= (content @ self._content[items].T.toarray(order="C")).T
        scores += self._vectors[items] @ self._vectors[among].T
        if self._typed:
            types = self._types[items, None]
            same = (types == self._types[among]) & (types >= 0)
            scores = (np.maximum(scores, 0) + same) / 2
        return as_cells(scores[:, targets] if whole else scores, targets, len(self._types))
