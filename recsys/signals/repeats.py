"""The person's own items, for lists that may hold them again: by how often and how lately."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from recsys.signals.family import Signal, TrainingData
from recsys.signals.operators import Links
from recsys.signals.weighting import Days, Plain


@dataclass(frozen=True, eq=False)
class Repeats:
    n_items: int

    @classmethod
    def fit(cls, data: TrainingData, earlier: "Repeats | None") -> "Repeats | None":
        repeated = len(data.events) > data.events.interactions.nnz
        return cls(len(data.order)) if repeated or earlier else None

    def signals(self) -> list[Signal]:
        ranks = np.arange(self.n_items + 1, dtype=np.int32)
        itself = Links(ranks, ranks[:-1], np.ones(self.n_items, np.float32))
        own = partial(Signal, operator=itself, again=True)
        return [
            own("own total", weighting=Plain.TOTAL, prior=1),
            own("own amount", weighting=Plain.AMOUNT, prior=0),
            own("own week", weighting=Days(7), prior=0, least=-np.inf, dated=True),
            own("own month", weighting=Days(30), prior=0.3, dated=True),
            own("own season", weighting=Days(120), prior=0.3, dated=True),
        ]
