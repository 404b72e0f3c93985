"""A signal is a weighting of a history times an item-to-item operator.

Items are named here by their place: their rank from the most had down. An operator that covers
only the well-known items then fills only the first columns.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from recsys.dataset.history import Histories, masked
from recsys.ranking.implicit_als import ImplicitFactors
from recsys.ranking.operators import Embedding, Links, Operator, Overlap, Rows, check_sparse
from recsys.ranking.recipe import RECIPE
from recsys.ranking.weightings import Pairs, Weighting


@dataclass(frozen=True, eq=False)
class Signals:
    order: np.ndarray
    """The catalogue row at each place."""
    users: np.ndarray
    """How many have had the item at each place."""
    recent: np.ndarray
    """Its events, of which the latest count the most."""
    content: csr_array
    """Catalogue rows × terms."""
    weighting: Weighting
    als: ImplicitFactors | None = None
    ease: Links | None = None
    together: Links | None = None
    forward: Links | None = None
    near: Links | None = None
    smooth: Embedding | None = None
    fresh_users: int = RECIPE.fresh_users

    @cached_property
    def places(self) -> np.ndarray:
        return places_of(self.order)

    @cached_property
    def popularities(self) -> np.ndarray:
        """A row for each of `POPULARITIES`."""
        users, recent = np.log1p(np.stack([self.users, self.recent]), dtype=np.float32)
        usual = self.users * np.float32(self.recent.sum() / max(1, self.users.sum()))
        return np.stack([users, recent, recent - np.log1p(usual, dtype=np.float32)])

    @cached_property
    def telling(self) -> np.ndarray:
        """Whether anything is known of the item at each place."""
        return (self.users > 0) | (np.diff(self.content.indptr) > 0)[self.order]

    @cached_property
    def operators(self) -> dict[str, Operator]:
        if self.als is None:
            return {}
        terms, places = self.content[self.order], np.arange(len(self.order))
        found = {name: part for name in _STORED if (part := getattr(self, name))}
        found["als"], found["cosine"] = self.als.whitened, self.als.cosine
        found["own"] = Links.of(places, places[:, None], np.ones((len(places), 1)), len(places))
        if self.near:
            near = self.near.matrix.copy()
            near.resize((len(places), len(places)))
            found["onward"] = Overlap(near, near.T.tocsr())
        users, fresh = self.users.repeat(np.diff(terms.indptr)), terms.copy()
        fresh.data /= 1 + users
        found["content"], found["theme"] = Overlap(terms, terms), Overlap(terms, terms, True)
        found["fresh"] = Overlap(terms, masked(fresh, users <= self.fresh_users))
        return found

    def offers(self, name: str) -> bool:
        """Whether a signal's operator is here, without the work of making it ready."""
        operator = name.split()[0].replace("onward", "near")
        return bool(self.als and (operator not in _STORED or getattr(self, operator)))

    def pairs(self, people: Histories) -> Pairs:
        pairs = self.weighting.pairs(people, self.places)
        if self.als:
            duals = self.als.fold_in(pairs.starts, pairs.items)[1]
            pairs.weights["fitted"] = duals * pairs.weights["all"]
        return pairs

    def named(self, name: str, pairs: Pairs) -> tuple[Operator, Rows]:
        """A signal's operator, and the weighted histories that it takes."""
        operator, weighting = name.split()
        return self.operators[operator], (pairs.starts, pairs.items, pairs.weights[weighting])

    def values(self, name: str, pairs: Pairs) -> np.ndarray:
        """People × the first places."""
        operator, people = self.named(name, pairs)
        return operator.apply(people) if people[2].any() else np.zeros((len(pairs), 1), np.float32)

    def check(self, items: int) -> None:
        shapes = {array.shape for array in (self.order, self.users, self.recent)}
        if shapes != {(items,)} or (np.sort(self.order) != np.arange(items)).any():
            raise ValueError("its lists are for other items")
        check_sparse(self.content, items)
        self.weighting.check()
        for name in ("als", *_STORED):
            if part := getattr(self, name):
                part.check(items)


_STORED = ("ease", "together", "forward", "near", "smooth")


def places_of(order: np.ndarray) -> np.ndarray:
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order))
    return places
