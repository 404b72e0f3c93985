"""EASE (Steck, 2019): the ridge regression of each well-known item on all the others."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from recsys.lists.signals.family import Signal, TrainingData
from recsys.lists.signals.operators import Links, pruned
from recsys.lists.signals.weighting import Plain


@dataclass(frozen=True, eq=False)
class Ease:
    links: Links

    @classmethod
    def fit(cls, data: TrainingData, earlier: "Ease | None") -> "Ease":
        if earlier and data.few_new:
            # The inverse is slow, and waits until a new item is among the better half of its items.
            links = data.moved_links(earlier.links)
            if np.diff(links.starts[: len(data.gram.covered) // 2 + 1]).all():
                return cls(links)
        weights = partial(ease_weights, data.gram.precision)
        return cls(pruned(weights, data.ranks[data.gram.covered], len(data.order)))

    def signals(self) -> list[Signal]:
        return [
            Signal("ease all", self.links, prior=0.5),
            Signal("ease liking", self.links, Plain.LIKING),
            Signal("ease amount", self.links, Plain.AMOUNT),
        ]


def ease_weights(precision: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
    """Column j holds the regression of item j, given the inverse of the penalised Gram matrix."""
    weights = precision[rows] / -precision.diagonal()
    np.fill_diagonal(weights[:, rows], 0)
    return weights
