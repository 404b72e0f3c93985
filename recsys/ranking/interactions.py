"""P(interact): how likely someone is to have each item next, judged by what they have had."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.threads import spans
from recsys.dataset.history import Histories
from recsys.lists.query import Query
from recsys.ranking.blend import POPULAR, Blend
from recsys.ranking.operators import Asked
from recsys.ranking.recipe import RECIPE
from recsys.ranking.signals import Signals
from recsys.ranking.weightings import Pairs

if TYPE_CHECKING:
    from recsys.ranking.lists import Picks

_BLOCK_CELLS, _BLOCK_PEOPLE = 1 << 18, 8
_LEAST_LOGIT = -60
"""Below the best; float32 holds little less."""


@dataclass(frozen=True)
class Shares:
    """What each pick's logit is made of. Together they are its lead over an unknown item."""

    lifts: csr_array
    """Picks × catalogue rows: what each item of the person's history added, or took away."""
    popularity: np.ndarray


@dataclass(frozen=True, eq=False)
class InteractionModel:
    """Everything that goes in and comes out is in catalogue order."""

    signals: Signals
    blend: Blend
    horizon: int = RECIPE.horizon

    @property
    def content(self) -> csr_array:
        """Items × terms of their details, in rows of unit length."""
        return self.signals.content

    @cached_property
    def users(self) -> np.ndarray:
        """How many have had each item."""
        return self.signals.users[self.signals.places]

    @cached_property
    def embedding(self) -> np.ndarray:
        """The implicit factors of each item."""
        als, places = self.signals.als, self.signals.places
        return als.factors[places] if als else np.zeros((len(places), 0), np.float32)

    def embed(self, people: Histories) -> np.ndarray:
        """The implicit factors of each person."""
        if self.signals.als is None:
            return np.zeros((len(people), 0), np.float32)
        pairs = people.pairs(np.ones(len(people.events), bool))
        starts = pairs.indptr.astype(np.int32, copy=False)
        return self.signals.als.fold_in(starts, self.signals.places[pairs.indices])[0]

    def scores(self, people: Histories, order: str = "score", again: bool = False) -> np.ndarray:
        """People × items: the chance of each being among the person's next few, never quite 0."""
        odds = self.logits(people, order, again)
        if not again:
            odds[people.owners, people.events.items] = np.finfo(np.float32).min
        odds -= odds.max(axis=1, keepdims=True)
        np.exp(np.maximum(odds, _LEAST_LOGIT, out=odds), out=odds)
        return np.divide(odds, odds + odds.sum(axis=1, keepdims=True) / self.horizon, out=odds)

    def logits(self, people: Histories, order: str = "score", again: bool = False) -> np.ndarray:
        """People × items: the blend's sums, of which `scores` takes the softmax."""
        signals, pairs = self.signals, self.signals.pairs(people)
        uses = self._uses(people, pairs, order, again)
        found = self.blend.logits(uses, self._popular, lambda n: signals.values(n, pairs))
        return found.take(signals.places, axis=1)

    def shares(self, query: Query, picks: "Picks") -> Shares:
        """Each signal's term is split among the person's items by their part in its value."""
        signals, blend, people = self.signals, self.blend, query.people
        places, pairs = signals.places[picks.items], signals.pairs(people)
        uses = self._uses(people, pairs, query.order, query.again)[picks.people]
        sizes = np.diff(pairs.starts)[picks.people]
        starts = picks.people.searchsorted(np.arange(len(people) + 1)).astype(np.int32)
        asked = Asked(starts, places, np.append(0, sizes.cumsum(dtype=np.int64)))
        lifts = np.zeros(asked.cells[-1], np.float32)
        for signal, weights in blend.active(uses):
            operator, histories = signals.named(blend.names[signal], pairs)
            if not histories[2].any():
                continue
            parts = operator.parts(histories, asked)
            values, terms = np.zeros((2, len(places), 1), np.float32)
            values[sizes > 0, 0] = np.add.reduceat(parts, asked.cells[:-1][sizes > 0])
            blend.add(signal, values, weights, terms)
            parts *= (terms / np.where(values == 0, 1, values)).repeat(sizes)
            lifts += parts
        sources = np.arange(len(lifts)) + (pairs.starts[picks.people] - asked.cells[:-1]).repeat(
            sizes
        )
        cells = lifts, signals.order[pairs.items][sources], asked.cells
        return Shares(
            csr_array(cells, (len(places), len(signals.order))), self._popular[uses, places]
        )

    def check(self, shape: tuple[int, int]) -> None:
        """Raise ValueError if compiled code would read out of bounds for users × items."""
        self.signals.check(shape[1])
        self.blend.check()
        if not all(map(self.signals.offers, self.blend.names)):
            raise ValueError("its blend needs an operator that it does not have")

    @cached_property
    def _popular(self) -> np.ndarray:
        return self.blend.popular(self.signals.popularities)

    def _uses(self, people: Histories, pairs: Pairs, order: str, again: bool) -> np.ndarray:
        """Each person's row of the blend."""
        uses = np.full(len(people), 2 * again)
        if order == "score" and self.signals.forward:
            uses[people.owners[~np.isnan(people.events.times)]] += 1
        telling = np.zeros(len(people), bool)
        if self.blend.names:
            telling[pairs.owners[pairs.welcome & self.signals.telling[pairs.items]]] = True
        return np.where(telling, uses, POPULAR)


def blocks_of(people: int, items: int) -> list[slice]:
    """Few enough people for their scores to stay in the cache."""
    return spans(people, max(_BLOCK_PEOPLE, _BLOCK_CELLS // items))
