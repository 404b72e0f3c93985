"""What completes an order: a learned blend of what the cart's items and its owner point to."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, hstack

from recsys.compute.cells import as_cells, cell_rows
from recsys.dataset.history import Histories
from recsys.lists.blend import Blend
from recsys.lists.scorer import HEAD, Scorer, Weighted
from recsys.lists.scoring import Scoring
from recsys.lists.signals.family import Signal
from recsys.lists.signals.operators import Bias, Links, Overlap
from recsys.lists.signals.weighting import Pairs, Plain, Steps, Weighting

_HABIT_DECAY = 0.9
"""For each of the person's orders since."""
_WEIGHT_ROWS: dict[Weighting, int] = {Plain.TOTAL: 0, Plain.ALL: 1, Steps(_HABIT_DECAY): 2}
"""A cart's items count once, or over the root of their number; its owner's count as habits."""


@dataclass(frozen=True, eq=False)
class CartSignals:
    """All that is counted from the baskets. An update counts it again."""

    ease: csr_array
    """Items × items: each best seller regressed on the others (Steck, 2019)."""
    cosine: csr_array
    """Items × items: the cosines of their columns of baskets, which also serve the long tail."""
    types: csr_array
    """Items × types, of ones."""
    of_types: csr_array
    """Types × items: what goes with each type, which also serves an item that never sold."""
    popularity: np.ndarray
    """The log of 1 more than each item's count in recent baskets."""

    def signals(self) -> list[Signal]:
        once, damped, habit = _WEIGHT_ROWS
        return [
            Signal("ease", Links.viewing(self.ease), once),
            Signal("cosine", Links.viewing(self.cosine), damped),
            Signal("types", Overlap(self.types, self.of_types.T.tocsr()), damped),
            Signal("habit", Links.identity(len(self.popularity)), habit),
            Signal("popularity", Bias(self.popularity), once, linear=True),
        ]

    def with_items(self, items: int) -> "CartSignals":
        """For a catalogue that has grown to so many `items`."""
        types = self.types.shape[1]
        shapes = (items, items), (items, items), (items, types), (types, items)
        matrices = [each.copy() for each in (self.ease, self.cosine, self.types, self.of_types)]
        for matrix, shape in zip(matrices, shapes, strict=True):
            matrix.resize(shape)
        popularity = np.pad(self.popularity, (0, items - len(self.popularity)))
        return CartSignals(*matrices, popularity=popularity)  # type: ignore[misc]


@dataclass(frozen=True, eq=False)
class Cart:
    """The cart's signals, and the blend that was learned by hiding one item of a basket."""

    signals: CartSignals
    blend: Blend
    """Its two uses are for a stranger, and for a customer."""

    @cached_property
    def scorer(self) -> Scorer:
        popularity = self.signals.popularity
        order = np.arange(len(popularity), dtype=np.int32)
        head = np.argsort(-popularity, kind="stable")[:HEAD].astype(np.int32)
        return Scorer(self.signals.signals(), self.blend, _WEIGHT_ROWS, order, head)

    def scoring(self, items: np.ndarray, people: Histories, again: bool) -> "CartScoring":
        """For a cart of these `items`. With `again`, the `people` may get what they have had."""
        items, counted, width = np.unique(items), people.counted, len(self.signals.popularity)
        carts = as_cells(np.ones((len(people), len(items)), np.float32), items, width)
        before = counted.take(~np.isin(counted.events.items, items))
        starts, had = people.barred_items(again)
        barred = (
            starts + carts.indptr,
            np.insert(had, starts[:-1].repeat(len(items)), carts.indices),
        )
        weighted = Weighted(
            cart_pairs(carts, before), self.blend.weights[np.sign(before.counts)], barred
        )
        return CartScoring(self.scorer, weighted, 0, 1, np.ones(width, bool))

    def with_items(self, items: int) -> "Cart":
        """For a catalogue that has grown to so many `items`."""
        return replace(self, signals=self.signals.with_items(items))

    def check(self, items: int) -> None:
        """Raise ValueError unless every part fits a catalogue of so many `items`."""
        signals = self.signals
        matrices = signals.ease, signals.cosine, signals.types, signals.of_types
        for matrix in matrices:
            matrix.check_format()
        types = signals.types.shape[1]
        shapes = [part.shape for part in (*matrices, signals.popularity, self.blend.weights)]
        if shapes != [
            *((items, items), (items, items), (items, types), (types, items), (items,)),
            (2, 2 * len(signals.signals())),
        ]:
            raise ValueError("the parts of its cart differ in size")


class CartScoring(Scoring):
    """The scoring of a cart, whose chances are of being the one item that it lacks."""

    def short_shares(self) -> None:
        """A cart's blend is learned on carts, so a short history needs no allowance."""

    def favourites(self, longest: int) -> None:
        """A cart is for one purpose, so its list is not shared among the person's tastes."""


def cart_pairs(carts: csr_array, owners: Histories) -> Pairs:
    """Each cart's items and then its owner's, with their weights as `_WEIGHT_ROWS` has them."""
    width = carts.shape[1]
    both = hstack([carts, _habits(owners, width)], "csr")
    in_cart, sizes = both.indices < width, np.diff(carts.indptr)[cell_rows(both)]
    weights = np.array([in_cart, in_cart / np.sqrt(sizes), both.data * ~in_cart], np.float32)
    return Pairs(both.indptr.astype(np.int32), (both.indices % width).astype(np.int32), weights)


def _habits(people: Histories, items: int) -> csr_array:
    """People × items: how often each was chosen, the more for being in a late order."""
    times = np.nan_to_num(people.events.times)
    orders = np.append(0, (np.diff(times) != 0).cumsum())[: len(times)]
    since = orders[people.starts[1:][people.owners] - 1] - orders
    cells = (_HABIT_DECAY**since).astype(np.float32), people.events.items, people.starts
    habits = csr_array(cells, (len(people), items), copy=True)
    habits.sum_duplicates()
    return habits
