"""Signals that are ready to offer candidates and to score them. Items are ranks here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recsys.dataset.history import Histories
from recsys.lists import packing
from recsys.lists.signals.families import Families
from recsys.lists.signals.family import Signal, ranks_of
from recsys.lists.signals.weighting import Norms, Pairs, Weigher

HEAD = 3072
"""So many of the most had items are in every pool of candidates. EASE points at no others."""
_KEPT, _HOLDERS = 4, 16
"""For each candidate wanted, how many items the embeddings score, and an overlap points at."""
_EMBEDDED_A_HEAD = 28_000
"""The head, and what the embeddings score, grow by as much again for so many items with vectors."""
_NO_FAVOUR = np.empty(0, np.float32)


@dataclass(frozen=True)
class Weighted:
    """Some people's weighted histories, with the blend that each is scored by."""

    pairs: Pairs
    blends: np.ndarray
    """People × features."""
    barred: tuple[np.ndarray, np.ndarray]
    """The items that are no candidates for each, as where each one's start, and the items."""

    def apart(self, person: int, pairs: np.ndarray, count: int) -> "Weighted":
        """The first `count` of a person's `pairs` as a history each, and the others as one more."""
        starts = np.arange(count + 2, dtype=np.int32)
        starts[-1] = len(pairs)
        own = Pairs(starts, self.pairs.items[pairs], self.pairs.weights.take(pairs, axis=1))
        return Weighted(own, self.blends[person, None].repeat(count + 1, 0), self.barred)


class Scorer:
    def __init__(
        self, signals: Sequence[Signal], families: Families, norms: Norms, order: np.ndarray
    ) -> None:
        self.signals, self.ranks = signals, ranks_of(order)
        weightings = (weighting for signal in signals for weighting in signal.weightings)
        self.weigher = Weigher(norms, weightings, self.ranks, families.has_evidence)
        self._packed = packing.packed(signals, self.weigher.rows)
        plan = self._packed.plan
        forms, targets = plan[:, packing.FORM], plan[:, packing.N_TARGETS]
        self.unlinked = (forms != packing.LINKS).repeat(2)
        """A mask of the features whose part `candidates` does not give."""
        scanned = targets[forms == packing.OFFERING]
        self._embedded = targets[forms == packing.EMBEDDING].max(initial=0)
        self._breadth = max(1, self._embedded // _EMBEDDED_A_HEAD)
        self._head = min(len(order), scanned.max(initial=HEAD * self._breadth))
        self._width = plan[:, packing.N_TERMS].max(initial=len(order))

    def barred(self, people: Histories, again: bool) -> tuple[np.ndarray, np.ndarray]:
        """What `Weighted.barred` holds."""
        starts, items = people.barred_items(again)
        return starts, self.ranks.take(items)

    def candidates(
        self,
        people: Weighted,
        scales: np.ndarray,
        count: int,
        offered: np.ndarray,
        favour: np.ndarray | None = None,
        holders: int = 4096,
    ) -> tuple[np.ndarray, np.ndarray]:
        """People × `count` items in no order, then -1; and what the links add to their logits.

        `offered` are items to consider for everyone. `favour` is added to each item's logit, and
        rules the item out if it is −∞. An overlap may point at no fewer than `holders`.
        """
        from recsys.lists.kernels import find_candidates

        out = np.full((len(people.blends), count), -1, np.int32)
        linked = np.zeros(out.shape, np.float32)
        given = self._packed, people.pairs, scales, people.blends, self._width, self._head
        favour = _NO_FAVOUR if favour is None else favour
        if count:
            sizes = self._embedded, _KEPT * self._breadth * count, max(_HOLDERS * count, holders)
            find_candidates(*given, *sizes, offered, favour, *people.barred, out, linked)
        return out, linked

    def features(self, people: Weighted, scales: np.ndarray, items: np.ndarray) -> np.ndarray:
        """People × features × their items. A signal with no weight for a person is left at 0."""
        from recsys.lists.kernels import find_features

        out = np.zeros((*people.blends.shape, items.shape[1]), np.float32)
        find_features(self._packed, people.pairs, scales, people.blends, self._width, items, out)
        return out
