"""What completes an order: a learned blend of what the cart's items and its owner point to."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from recsys.dataset.history import Histories
from recsys.lists.baskets.top import as_cells, cell_rows, with_values

SIGNALS = ("ease", "cosine", "types", "habit")
KNEES = (1.5, 10.0)
"""A signal counts as log(1 + knee · x) for each, where x is about 1 among its best items."""
_HABIT_DECAY = 0.9
"""For each of the person's orders since."""
_LEAST_LOGIT = -60
"""Below the best. A float32 holds little less."""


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

    def values(self, carts: csr_array, people: Histories) -> list[csr_array]:
        """Carts × items, for each of `SIGNALS`. `people` has the history of each cart's owner."""
        damped = with_values(carts, np.diff(carts.indptr)[cell_rows(carts)] ** -0.5)
        of_cart = carts @ self.ease, damped @ self.cosine, damped @ self.types @ self.of_types
        return [*of_cart, _habits(people, carts.shape[1])]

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
    scales: np.ndarray
    """What counts as a large value of each signal."""
    weights: np.ndarray
    """For a stranger, then for a customer: of each signal's knees, and last of the popularity."""

    def scoring(self, items: np.ndarray, people: Histories, again: bool) -> "CartScoring":
        """For a cart of these `items`. With `again`, the `people` may get what they have had."""
        items, counted = np.unique(items), people.counted
        width = len(self.signals.popularity)
        carts = as_cells(np.ones((len(people), len(items)), np.float32), items, width)
        before = counted.take(~np.isin(counted.events.items, items))
        weights = self.weights[np.sign(before.counts)]
        logits = self.terms(self.signals.values(carts, before), weights).toarray()
        logits += weights[:, -1:] * self.signals.popularity
        logits[:, items] = -np.inf
        barred = people.barred(again)
        logits[people.owners[barred], people.events.items[barred]] = -np.inf
        return CartScoring(logits)

    def terms(self, values: list[csr_array], weights: np.ndarray) -> csr_array:
        """Carts × items: the logits less popularity, from the signals' `values` and `weights`."""
        terms = []
        for at, signal in enumerate(values):
            own = weights[:, at * len(KNEES) : (at + 1) * len(KNEES)].T[:, cell_rows(signal)]
            terms.append(
                with_values(signal, (own * features(signal.data / self.scales[at])).sum(0))
            )
        return sum(terms[1:], terms[0])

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
        shapes = [part.shape for part in (*matrices, signals.popularity, self.scales, self.weights)]
        if shapes != [
            *((items, items), (items, items), (items, types), (types, items), (items,)),
            *((len(SIGNALS),), (2, len(SIGNALS) * len(KNEES) + 1)),
        ]:
            raise ValueError("the parts of its cart differ in size")


class CartScoring:
    """What the pipeline asks of a cart, from people × items of `logits`; −∞ bars an item."""

    def __init__(self, logits: np.ndarray) -> None:
        best = logits.max(axis=1, keepdims=True, initial=0)
        self._logits = logits - best
        self._whole = np.exp(self._logits).sum(axis=1, keepdims=True).clip(1)

    def candidates(self, count: int, weights: np.ndarray | None = None) -> np.ndarray:
        """People × up to `count` items, each favoured by its weight; one of 0 rules it out."""
        from recsys.compute.highest import highest

        with np.errstate(divide="ignore"):
            return highest(self._logits + (0 if weights is None else np.log(weights)), count)

    def chances(self, items: np.ndarray) -> np.ndarray:
        """For people × `items`: the chance of being what the cart lacks."""
        logits = np.take_along_axis(self._logits, items, axis=1)
        return np.exp(np.maximum(logits, _LEAST_LOGIT)) / self._whole * (items >= 0)

    def shortness(self) -> None:
        """A cart's blend is learned on carts, so a short history needs no allowance."""

    def favourites(self, longest: int) -> None:
        """A cart is for one purpose, so its list is not shared among the person's tastes."""


def features(values: np.ndarray) -> np.ndarray:
    """A signal's scaled `values` under each of the `KNEES`, along a new first axis."""
    return np.log1p(np.multiply.outer(np.array(KNEES, np.float32), values))


def _habits(people: Histories, items: int) -> csr_array:
    """People × items: how often each was chosen, the more for being in a late order."""
    times = np.nan_to_num(people.events.times)
    orders = np.append(0, (np.diff(times) != 0).cumsum())[: len(times)]
    since = orders[people.starts[1:][people.owners] - 1] - orders
    cells = (_HABIT_DECAY**since).astype(np.float32), people.events.items, people.starts
    habits = csr_array(cells, (len(people), items), copy=True)
    habits.sum_duplicates()
    return habits
