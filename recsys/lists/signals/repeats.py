"""The person's own items: those looked at, and those had, by how often and how lately."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from recsys.dataset.meanings import Meaning
from recsys.lists.signals.family import Signal, TrainingData
from recsys.lists.signals.operators import Links
from recsys.lists.signals.weighting import Days, Plain


@dataclass(frozen=True, eq=False)
class Repeats:
    n_items: int
    repeated: bool = True
    """Whether anyone came back to an item."""
    interest: bool = False
    """Whether anyone only looked at one, which any list may then hold."""

    @classmethod
    def fit(cls, data: TrainingData, earlier: "Repeats | None") -> "Repeats | None":
        if earlier:
            return replace(earlier, n_items=len(data.order))
        repeated = len(data.events) > data.events.interactions.nnz
        interest = bool((data.events.rows.meanings == Meaning.INTEREST).any())
        return cls(len(data.order), repeated, interest) if repeated or interest else None

    def signals(self) -> list[Signal]:
        itself = Links.identity(self.n_items)
        own = partial(Signal, operator=itself, again=True)
        looked = Signal("own interest", itself, Plain.LIKED, prior=0, least=-np.inf, size=1)
        return [looked] * self.interest + self.repeated * [
            own("own total", weighting=Plain.TOTAL, prior=1),
            own("own amount", weighting=Plain.AMOUNT, prior=0),
            own("own week", weighting=Days(7), prior=0, least=-np.inf, dated=True),
            own("own month", weighting=Days(30), prior=0.3, dated=True),
            own("own season", weighting=Days(120), prior=0.3, dated=True),
        ]
