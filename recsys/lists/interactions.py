"""P(interact): how likely someone is to have each item next, judged by what they have had."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.threads import spans
from recsys.dataset.history import Histories
from recsys.lists.blend import FAME, Blend, shortness
from recsys.lists.scorer import Scorer, Weighted
from recsys.lists.signals.content import Content
from recsys.lists.signals.families import Families
from recsys.lists.signals.family import Signal, ranks_of
from recsys.lists.signals.operators import Bias
from recsys.lists.signals.weighting import Norms, Plain

HORIZON = 10
"""P(interact) is the chance of being among this many next events."""
_ITEMS_A_CANDIDATE, _CANDIDATES = 24, (128, 512)
_MOST_LOGIT = 60
"""Either side of the best candidate's; float32 holds little more."""
_UNKNOWN = 3
"""An unknown item's logit is this far under the worst candidate's, where a boost can reach it."""
_CELLS = 1 << 22


def n_candidates(items: int) -> int:
    """In a catalogue of so many items, a person's next event is taken to be among this many."""
    return min(max(items // _ITEMS_A_CANDIDATE, _CANDIDATES[0]), _CANDIDATES[1])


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
    def rows(self) -> np.ndarray:
        """The `order`, and then -1, so that no rank gives no row."""
        return np.append(self.order, np.int32(-1))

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
        return Scorer(self.signals, self.families, self.norms, self.order)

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
    ) -> "Scoring":
        """For lists of what comes `later` for those with dates, and that may repeat if `again`.

        With weights that are `given`, chances are measured among the items that those favour.
        """
        pairs, (lengths, dated) = self.scorer.weigher.pairs(people.counted)
        uses = dated * later + 2 * again
        blends = self._blends[uses, np.minimum(lengths, self._blends.shape[1] - 1)]
        weighted = Weighted(pairs, blends, self.scorer.barred(people, again))
        return Scoring(self, weighted, lengths, later + 2 * again, given)

    def offered(self, use: int, count: int, favour: np.ndarray | None = None) -> np.ndarray:
        """The ranks of the items that are best for a use whatever the history, given `favour`."""
        from recsys.compute.highest import highest

        if favour is not None:
            found = highest((self._biases[use] + favour)[None], count)[0]
            return found[found >= 0]
        if (use, count) not in self._offered:
            self._offered[use, count] = highest(self._biases[[use]], count)[0]
        return self._offered[use, count]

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
        if sizes != {items} or FAME not in self.blend.names:
            raise ValueError("its signals are for other items")
        for operator in {id(signal.operator): signal.operator for signal in self.signals}.values():
            operator.check(items)

    @cached_property
    def _blends(self) -> np.ndarray:
        return self.blend.by_length(self.norms.usual_length)

    @cached_property
    def _biases(self) -> np.ndarray:
        """Uses × ranks: the part of the logit that is the same for everybody."""
        found = np.zeros((len(self.blend.weights), len(self.order)), np.float32)
        for signal, weights in zip(self.signals, self.blend.weights.T[::2], strict=True):
            if isinstance(signal.operator, Bias):
                values = signal.operator.values
                found[:, : len(values)] += weights[:, None] * values
        return found

    @cached_property
    def _offered(self) -> dict[tuple[int, int], np.ndarray]:
        return {}


class Scoring:
    """Some people's candidates, and their chances. An item of -1 stands for none."""

    def __init__(
        self,
        model: InteractionModel,
        people: Weighted,
        lengths: np.ndarray,
        use: int,
        given: np.ndarray | None,
    ) -> None:
        self.model, self.people, self._lengths, self._use = model, people, lengths, use
        self._count, self._shortest = n_candidates(len(model.order)), min(lengths.tolist() or [0])
        self._given, (self.usual, linked) = given, self._candidates(self._count, given)
        """Each one's candidates where nothing more is favoured."""
        others = Weighted(people.pairs, people.blends * model.scorer.unlinked, people.barred)
        logits = linked + self.logits(self.usual, others)
        self._worst = logits.min(axis=1, keepdims=True, initial=0) - _UNKNOWN
        self._best = logits.max(axis=1, keepdims=True, initial=-1e30, where=self.usual >= 0)
        self._odds = self._exponentials(logits, self.usual)
        self._whole = np.maximum(self._odds.sum(axis=1, keepdims=True), 1) / HORIZON

    def shortness(self) -> np.ndarray | None:
        """Of each history, as the blend has it; 0 for one that tells nothing. None if all are 0."""
        if self._shortest >= (usual := self.model.norms.usual_length):
            return None
        return shortness(self._lengths, usual) * (self._lengths > 0)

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

    def candidates(self, count: int, weights: np.ndarray | None = None) -> np.ndarray:
        """People × up to `count` items, each favoured by its weight; one of 0 rules it out."""
        if weights is self._given and count == self._count:
            return self.usual
        return self._candidates(count, weights)[0]

    def chances(self, items: np.ndarray) -> np.ndarray:
        """P(interact) for people × items. It is measured against the person's usual candidates, so
        it is the same whatever else is asked for."""
        odds = self._odds if items is self.usual else self._exponentials(self.logits(items), items)
        return odds / (odds + self._whole)

    def logits(self, items: np.ndarray, people: Weighted | None = None) -> np.ndarray:
        blends = (people := people or self.people).blends
        parts = [
            (blends[:, None] @ self._features(people, items[:, some]))[:, 0]
            for some in _spans(items.shape[1], blends.size)
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def terms(self, items: np.ndarray) -> np.ndarray:
        """People × signals × items: what each signal adds to the logit."""
        terms = self.people.blends[:, :, None] * self._features(self.people, items)
        return terms[:, ::2] + terms[:, 1::2]

    def lifts(self, items: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """People's pairs × their `items`: what each of their own adds to the logit of each.

        Each signal's term is split by the pairs' parts in its value. With the biases, which are no
        item's doing, the lifts add up to the logit. Those of pairs that are not `wanted` stay 0.
        """
        terms, starts, model = self.terms(items), self.people.pairs.starts, self.model
        terms[:, [isinstance(signal.operator, Bias) for signal in model.signals]] = 0
        ranks, plain = model.ranks.take(items), np.zeros_like(model.blend.scales)
        lifts = np.zeros((starts[-1], items.shape[1]), np.float32)
        for person, (first, stop) in enumerate(pairwise(starts.tolist())):
            pairs = first + (~wanted[first:stop]).argsort(kind="stable")
            count = int(np.count_nonzero(wanted[first:stop]))
            apart = self.people.apart(person, pairs, count)
            for some in _spans(items.shape[1], apart.blends.size):
                each = ranks[person, None, some].repeat(count + 1, 0)
                parts = model.scorer.features(apart, plain, each)[:, ::2]
                values = parts.sum(axis=0)
                shares = terms[person, :, some] / (values + (values == 0))
                lifts[pairs[:count], some] = np.einsum("psi,si->pi", parts[:-1], shares)
        return lifts

    def _features(self, people: Weighted, items: np.ndarray) -> np.ndarray:
        model = self.model
        return model.scorer.features(people, model.blend.scales, model.ranks.take(items))

    def _candidates(self, count: int, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        model, favour = self.model, None
        if weights is not None:
            with np.errstate(divide="ignore"):
                favour = np.log(weights.take(model.order), dtype=np.float32)
        offered = model.offered(self._use, count, favour)
        ranks, linked = model.scorer.candidates(
            self.people, model.blend.scales, len(offered), offered, favour
        )
        return model.rows.take(ranks), linked

    def _exponentials(self, logits: np.ndarray, items: np.ndarray) -> np.ndarray:
        # An item of which nothing is known has no signal against it either, but belongs last.
        gaps = np.where(self.model.has_evidence.take(items), logits, self._worst) - self._best
        return np.exp(np.minimum(np.maximum(gaps, -_MOST_LOGIT), _MOST_LOGIT)) * (items >= 0)


def _spans(items: int, rows: int) -> list[slice]:
    """Few enough items at a time that so many rows of features take little memory."""
    return spans(max(1, items), max(_CANDIDATES[1], _CELLS // max(1, rows)))
