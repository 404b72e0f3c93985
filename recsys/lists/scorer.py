"""Signals and their blend, ready to find candidates and to score them. Items are ranks here."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np

from recsys.lists.blend import Blend
from recsys.lists.packing import LargeArrays, packed
from recsys.lists.signals.family import Signal, ranks_of
from recsys.lists.signals.operators import Bias, Embedding, Links
from recsys.lists.signals.weighting import Pairs, Weighting
from recsys.lists.softmax import Choices

HEAD = 3072
"""So many of the most had items are in every pool of candidates. EASE points at no others."""
_SHORTLISTED, _POSTINGS = 4, 16
"""For each candidate wanted, how many items the embeddings score, and an overlap points at."""
_EMBEDDED_A_HEAD = 28_000
"""The head, and what the embeddings score, grow by as much again for so many items with vectors."""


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
    """What a person's list and a cart share: they differ only in their signals and their blend."""

    def __init__(
        self,
        signals: Sequence[Signal],
        blend: Blend,
        weight_rows: Mapping[Weighting, int],
        order: np.ndarray,
        head: np.ndarray | None = None,
        saved: LargeArrays | None = None,
    ) -> None:
        """`order` has the catalogue row at each rank, and `weight_rows` each weighting's row of
        `Pairs.weights`. The `head` is in every pool; left out, it is the first ranks."""
        self.signals, self.blend, self.ranks = signals, blend, ranks_of(order)
        self.rows = np.append(order, np.int32(-1))
        """The `order`, and then -1, so that no rank gives no row."""
        self.unlinked = np.repeat([not isinstance(each.operator, Links) for each in signals], 2)
        """A mask of the features whose part `candidates` does not give."""
        self._packed = packed(signals, weight_rows, len(order), saved)
        embeddings = [each.operator for each in signals if isinstance(each.operator, Embedding)]
        scanned, self._n_embedded = (
            max(
                (len(e.targets[: e.n_targets]) for e in embeddings if e.offers == offers), default=0
            )
            for offers in (True, False)
        )
        self._breadth = max(1, self._n_embedded // _EMBEDDED_A_HEAD)
        first = np.arange(min(len(order), max(scanned, HEAD * self._breadth)), dtype=np.int32)
        self._head = first if head is None else head
        self._biases: dict[int, np.ndarray] = {}
        self._offered: dict[tuple[int, int], np.ndarray] = {}

    @property
    def large_arrays(self) -> LargeArrays:
        return LargeArrays.of(self._packed)

    def with_blend(self, blend: Blend) -> "Scorer":
        """The same signals, under another `blend`."""
        other = copy(self)
        other.blend, other._biases, other._offered = blend, {}, {}
        return other

    def offered(self, use: int, count: int, log_weights: np.ndarray | None = None) -> np.ndarray:
        """The head, and the `count` items that are best for a `use` whatever the history."""
        from recsys.compute.highest import highest

        if log_weights is None and (use, count) in self._offered:
            return self._offered[use, count]
        biases = self._biases_for(use)
        best = highest((biases if log_weights is None else biases + log_weights)[None], count)[0]
        offered = np.append(self._head, best[best >= 0])
        if log_weights is None:
            self._offered[use, count] = offered
        return offered

    def candidates(
        self,
        people: Weighted,
        count: int,
        offered: np.ndarray,
        log_weights: np.ndarray | None = None,
        postings: int = 4096,
    ) -> tuple[np.ndarray, np.ndarray]:
        """People × `count` items in no order, then -1; and what the links add to their logits.

        `offered` are items to consider for everyone. `log_weights` are added to the items' logits,
        and −∞ rules one out. An overlap may point at no fewer items than `postings`.
        """
        from recsys.lists.candidates import Search, find_candidates

        out = np.full((len(people.blends), min(count, len(self.ranks))), -1, np.int32)
        linked = np.zeros(out.shape, np.float32)
        search = Search(
            offered,
            np.empty(0, np.float32) if log_weights is None else log_weights,
            barred_starts=np.array(people.barred[0], np.int32),
            barred=np.array(people.barred[1], np.int32),
            n_postings=max(_POSTINGS * count, postings),
            n_embedded=self._n_embedded,
            n_shortlisted=_SHORTLISTED * self._breadth * count,
        )
        if out.size:
            scales = self.blend.scales.ravel()
            find_candidates(self._packed, people.pairs, scales, people.blends, search, out, linked)
        return out, linked

    def features(self, people: Weighted, items: np.ndarray, plain: bool = False) -> np.ndarray:
        """People × features × their `items`. A signal with no weight for a person is left at 0.

        If `plain`, both features of a signal are its value as it is.
        """
        from recsys.lists.kernels import find_features

        out = np.zeros((*people.blends.shape, items.shape[1]), np.float32)
        scales = self.blend.scales.ravel()
        scales = np.zeros_like(scales) if plain else scales
        find_features(self._packed, people.pairs, scales, people.blends, items, out)
        return out

    def choices(
        self, people: Weighted, items: np.ndarray, hits: np.ndarray, used: np.ndarray
    ) -> Choices:
        """Examples to learn the `used` features' weights from. An item of -1 stands for none."""
        blends = np.tile(used.astype(np.float32), (len(items), 1))
        features = self.features(Weighted(people.pairs, blends, people.barred), items)[:, used]
        offsets = np.where(items < 0, np.float32(-1e9), np.float32(0))
        return Choices(features, offsets, hits.astype(np.float32))

    def _biases_for(self, use: int) -> np.ndarray:
        """The part of each item's logit that is the same for everybody."""
        if use not in self._biases:
            found = np.zeros(len(self.ranks), np.float32)
            for signal, weight in zip(self.signals, self.blend.weights[use, ::2], strict=True):
                if isinstance(signal.operator, Bias):
                    found[: len(signal.operator.values)] += weight * signal.operator.values
            self._biases[use] = found
        return self._biases[use]
