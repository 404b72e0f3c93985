"""What to have instead of an item: its nearest in the item space, with no title twice."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.cells import as_cells, cell_rows, mean_row, top_cells
from recsys.compute.threads import spans
from recsys.items.space import ItemSpace

_OTHERS = 4000
"""Where an item's own type cannot fill its list, this many items of other types are weighed."""
_BLOCK_CELLS = 1_000_000


class Alternatives:
    """The lists of `similar`. Items whose `titles` have the same number count as one."""

    def __init__(self, space: ItemSpace, titles: np.ndarray) -> None:
        self._space, self._titles = space, titles
        self._types, self._users = space.types, space.users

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
        return {"by_details": (self._users[items[rows]] == 0) | (self._users[picks] == 0)}

    def _candidates(self, items: np.ndarray, count: int, allowed: np.ndarray) -> np.ndarray:
        """An item's own type leads its list, so a type with a `count` of titles needs no other."""
        if (types := np.unique(self._types[items]))[0] < 0:
            return np.flatnonzero(allowed)
        own = np.concatenate([self._of_type[each + 1] for each in types])
        own = own[allowed[own]]
        if len(types) == 1 and len(np.unique(self._titles[own])) >= count:
            return own
        others = self._leaders[allowed.take(self._leaders)][: max(_OTHERS, 4 * count)]
        return np.sort(np.append(own, others[~np.isin(self._types[others], types)]))

    @cached_property
    def _of_type(self) -> list[np.ndarray]:
        """The items without a type, and then those of each type, the best known first."""
        order = np.lexsort((-self._users, self._types))
        return np.split(order, np.bincount(self._types + 1).cumsum()[:-1])

    @cached_property
    def _leaders(self) -> np.ndarray:
        """Each type's best known item, then each one's second, and so on."""
        ranks = np.concatenate([np.arange(len(items)) for items in self._of_type])
        items = np.concatenate(self._of_type)
        return items[np.lexsort((-self._users[items], ranks))]

    def _scores(self, items: np.ndarray, targets: np.ndarray) -> csr_array:
        return as_cells(self._space.similarity(items, targets), targets, len(self._types))
