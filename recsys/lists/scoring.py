"""Some people's candidates and their chances, for a list or for a cart."""

from itertools import pairwise

import numpy as np

from recsys.compute.threads import spans
from recsys.lists.scorer import Scorer, Weighted
from recsys.lists.signals.operators import Bias

_ITEMS_A_CANDIDATE, _CANDIDATES = 24, (128, 512)
_MOST_LOGIT = 60
"""Either side of the best candidate's; float32 holds little more."""
_UNKNOWN = 3
"""An unknown item's logit is this far under the worst candidate's, where a boost can reach it."""
_CELLS = 1 << 22


def n_candidates(items: int) -> int:
    """In a catalogue of so many items, a person's next event is taken to be among this many."""
    return min(max(items // _ITEMS_A_CANDIDATE, _CANDIDATES[0]), _CANDIDATES[1])


class Scoring:
    """Items are rows of the catalogue here, and an item of -1 stands for none."""

    def __init__(
        self,
        scorer: Scorer,
        people: Weighted,
        use: int,
        horizon: int,
        known: np.ndarray,
        given: np.ndarray | None = None,
    ) -> None:
        """Find the usual candidates, against which every chance is measured.

        Args:
            scorer: The signals and their blend.
            people: Those who are scored.
            use: The row of the blend whose best sellers are offered to everyone.
            horizon: An item's odds are this many times its share of the softmax.
            known: A mask of the items of which anything is known.
            given: Weights by which some items are favoured even as the usual candidates.
        """
        self.scorer, self.people, self._use, self._known = scorer, people, use, known
        self._count, self._given = n_candidates(len(known)), given
        self.usual, linked = self._candidates(self._count, given)
        """Each one's candidates where nothing more is favoured."""
        others = Weighted(people.pairs, people.blends * scorer.unlinked, people.barred)
        logits = linked + self.logits(self.usual, others)
        self._worst = logits.min(axis=1, keepdims=True, initial=0) - _UNKNOWN
        self._best = logits.max(axis=1, keepdims=True, initial=-1e30, where=self.usual >= 0)
        self._odds = self._exponentials(logits, self.usual)
        self._whole = np.maximum(self._odds.sum(axis=1, keepdims=True), 1) / horizon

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
        terms, starts, scorer = self.terms(items), self.people.pairs.starts, self.scorer
        terms[:, [isinstance(signal.operator, Bias) for signal in scorer.signals]] = 0
        ranks, lifts = scorer.ranks.take(items), np.zeros((starts[-1], items.shape[1]), np.float32)
        for person, (first, stop) in enumerate(pairwise(starts.tolist())):
            pairs = first + (~wanted[first:stop]).argsort(kind="stable")
            count = int(np.count_nonzero(wanted[first:stop]))
            apart = self.people.apart(person, pairs, count)
            for some in _spans(items.shape[1], apart.blends.size):
                each = ranks[person, None, some].repeat(count + 1, 0)
                parts = scorer.features(apart, each, plain=True)[:, ::2]
                values = parts.sum(axis=0)
                shares = terms[person, :, some] / (values + (values == 0))
                lifts[pairs[:count], some] = np.einsum("psi,si->pi", parts[:-1], shares)
        return lifts

    def _features(self, people: Weighted, items: np.ndarray) -> np.ndarray:
        return self.scorer.features(people, self.scorer.ranks.take(items))

    def _candidates(self, count: int, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        scorer, log_weights = self.scorer, None
        if weights is not None:
            with np.errstate(divide="ignore"):
                log_weights = np.log(weights.take(scorer.rows[:-1]), dtype=np.float32)
        offered = scorer.offered(self._use, count, log_weights)
        ranks, linked = scorer.candidates(self.people, count, offered, log_weights)
        return scorer.rows.take(ranks), linked

    def _exponentials(self, logits: np.ndarray, items: np.ndarray) -> np.ndarray:
        # An item of which nothing is known has no signal against it either, but belongs last.
        gaps = np.where(self._known.take(items), logits, self._worst) - self._best
        return np.exp(np.minimum(np.maximum(gaps, -_MOST_LOGIT), _MOST_LOGIT)) * (items >= 0)


def _spans(items: int, rows: int) -> list[slice]:
    """Few enough items at a time that so many rows of features take little memory."""
    return spans(max(1, items), max(_CANDIDATES[1], _CELLS // max(1, rows)))
