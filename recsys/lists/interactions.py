"""P(interact): how likely someone is to have each item next, judged by what they have had."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from recsys.dataset.history import Histories
from recsys.lists.blend import POPULARITY, USES, Blend, short_share
from recsys.lists.packing import LargeArrays
from recsys.lists.scorer import Scorer, Weighted
from recsys.lists.scoring import Scoring
from recsys.lists.signals.content import Content
from recsys.lists.signals.families import Families
from recsys.lists.signals.family import Signal, ranks_of
from recsys.lists.signals.weighting import Norms, Plain, Weigher

HORIZON = 10
"""An item's odds are this many times its chance of being the very next event."""


@dataclass(frozen=True, eq=False)
class InteractionModel:
    """What goes in and comes out names items by their rows in the catalogue."""

    order: np.ndarray
    """The catalogue row at each rank."""
    norms: Norms
    families: Families
    blend: Blend

    @cached_property
    def ranks(self) -> np.ndarray:
        return ranks_of(self.order)

    @cached_property
    def content(self) -> csr_array:
        """Items × terms of their details, in rows of unit length."""
        return self.families.content.terms[self.ranks]

    @cached_property
    def users(self) -> np.ndarray:
        """How many have had each item."""
        return self.families.popularity.users[self.ranks]

    @cached_property
    def has_evidence(self) -> np.ndarray:
        return self.families.has_evidence[self.ranks]

    @cached_property
    def embedding(self) -> np.ndarray:
        """The implicit factors of each item."""
        als = self.families.als
        return als.factors[self.ranks] if als else np.zeros((len(self.order), 0), np.float32)

    @cached_property
    def signals(self) -> list[Signal]:
        """Those of the blend."""
        offered = {signal.name: signal for signal in self.families.signals()}
        return [offered[name] for name in self.blend.names]

    @cached_property
    def scorer(self) -> Scorer:
        saved = vars(self).get("_saved")
        return Scorer(self.signals, self.blend, self.weigher.rows, self.order, saved=saved)

    def adopt(self, saved: LargeArrays) -> None:
        """Let the scorer use arrays that were saved with this very model. A copy will not."""
        width = max(len(self.order), self.families.content.terms.shape[1])
        if not 0 <= saved.columns.min(initial=0) <= saved.columns.max(initial=0) < width:
            raise ValueError("its packed signals are for other items")
        vars(self)["_saved"] = saved

    @cached_property
    def weigher(self) -> Weigher:
        weightings = (weighting for signal in self.signals for weighting in signal.weightings)
        return Weigher(self.norms, weightings, self.ranks, self.families.has_evidence)

    def with_blend(self, blend: Blend) -> "InteractionModel":
        """Under another `blend` of the same signals, which are not packed again."""
        model = replace(self, blend=blend)
        vars(model).update(signals=self.signals, scorer=self.scorer.with_blend(blend))
        return model

    def barred(self, people: Histories, again: bool) -> tuple[np.ndarray, np.ndarray]:
        """The ranks that may not be listed for each person, as `Weighted.barred` has them."""
        starts, items = people.barred_items(again)
        return starts, self.ranks.take(items)

    def embed(self, people: Histories) -> np.ndarray:
        """The implicit factors of each person."""
        if self.families.als is None:
            return np.zeros((len(people), 0), np.float32)
        pairs = people.counted.pairs(np.ones(len(people.counted.events), bool))
        starts = pairs.indptr.astype(np.int32, copy=False)
        return self.families.als.fold_in(starts, self.ranks[pairs.indices])[0]

    def directions(self, items: np.ndarray) -> np.ndarray:
        """Some items' implicit factors at unit length, along one more axis."""
        if self.families.als is None:
            return np.zeros((*items.shape, 0), np.float32)
        return self.families.als.directions.take(self.ranks.take(items), axis=0)

    def with_items(self, terms: csr_array) -> "InteractionModel":
        """With further items that nobody has had, given the terms of the whole catalogue."""
        old, new = self.families, np.arange(len(self.order), terms.shape[0], dtype=np.int32)
        order = np.append(self.order, new)

        def padded(rows: np.ndarray) -> np.ndarray:
            return np.pad(rows, [(0, len(new)), (0, 0)][: rows.ndim])

        users, recent = padded(old.popularity.users), padded(old.popularity.recent)
        popularity = replace(old.popularity, users=users, recent=recent)
        als = old.als and replace(old.als, whitened=padded(old.als.whitened))
        content = Content(terms[order], popularity.users)
        families = replace(old, popularity=popularity, content=content, als=als)
        return replace(self, order=order, families=families)

    def scoring(
        self,
        people: Histories,
        later: bool = False,
        again: bool = False,
        given: np.ndarray | None = None,
    ) -> "HistoryScoring":
        """For lists of what comes `later` for those with dates, and that may repeat if `again`.

        With weights that are `given`, chances are measured among the items that those favour.
        """
        pairs, (lengths, dated) = self.weigher.pairs(people.counted)
        uses = dated * later + 2 * again
        blends = self._blends[uses, np.minimum(lengths, self._blends.shape[1] - 1)]
        weighted = Weighted(pairs, blends, self.barred(people, again))
        return HistoryScoring(self, weighted, lengths, later + 2 * again, given)

    def check(self, items: int) -> None:
        """Raise ValueError or LookupError if compiled code would read out of bounds."""
        if not np.array_equal(np.sort(self.order), np.arange(items)):
            raise ValueError("its lists are for other items")
        als, counts = self.families.als, self.families.popularity.users
        sizes = {
            len(counts),
            self.families.content.terms.shape[0],
            len(als.whitened) if als else items,
        }
        if (
            sizes != {items}
            or len(self.blend.weights) != len(USES)
            or POPULARITY not in self.blend.names
        ):
            raise ValueError("its signals are for other items")
        for operator in {id(signal.operator): signal.operator for signal in self.signals}.values():
            operator.check(items)

    @cached_property
    def _blends(self) -> np.ndarray:
        return self.blend.by_length(self.norms.usual_length)


class HistoryScoring(Scoring):
    """The scoring of people's own lists, which also knows how long their histories are."""

    def __init__(
        self,
        model: InteractionModel,
        people: Weighted,
        lengths: np.ndarray,
        use: int,
        given: np.ndarray | None,
    ) -> None:
        super().__init__(model.scorer, people, use, HORIZON, model.has_evidence, given)
        self.model, self._lengths, self._shortest = model, lengths, min(lengths.tolist() or [0])

    def short_shares(self) -> np.ndarray | None:
        """Give each history's `short_share`, and 0 for an empty one; or None if none is short."""
        if self._shortest >= (usual := self.model.norms.usual_length):
            return None
        return short_share(self._lengths, usual) * (self._lengths > 0)

    def favourites(self, longest: int) -> np.ndarray | None:
        """People × their items that are liked or unrated, for histories of 2 to `longest`."""
        if self._shortest > longest or not len(self.people.pairs.items):
            return None
        short = (self._lengths >= 2) & (self._lengths <= longest)
        starts, ranks, weights = self.people.pairs
        cells = starts[:-1, None] + np.arange(longest)
        own = (cells < starts[1:, None]) & short[:, None]
        own &= weights[Plain.LIKED].take(cells, mode="clip") > 0
        return np.where(own, self.model.order[ranks.take(cells, mode="clip")], -1)
