"""How many people have had each item: ever, lately, and lately against ever."""

from dataclasses import dataclass

import numpy as np

from recsys.signals.family import Signal, TrainingData, bounded
from recsys.signals.operators import Bias

_RECENT_SHARE = 0.02
"""Recent popularity fades by e over this share of the events, whatever the clock's pace."""
_TIMES_SAMPLED = 500_000


@dataclass(frozen=True, eq=False)
class Popularity:
    users: np.ndarray
    recent: np.ndarray
    """Its users, each of whom counts once, and the more for having had it lately."""

    @classmethod
    def fit(cls, data: TrainingData, earlier: "Popularity | None") -> "Popularity":
        recent: np.ndarray = np.zeros(len(data.order))
        latest = bounded(data.events, 1).events
        if data.dated and (known := latest.times <= data.now).any():
            times, shares = latest.times[known], np.linspace(0, 1, 201)
            marks = np.quantile(times[:: 1 + len(times) // _TIMES_SAMPLED], shares)
            fading = np.exp((np.interp(times, marks, shares) - 1) / _RECENT_SHARE)
            recent = np.bincount(latest.items[known], fading, len(data.order))
        return cls(data.users, recent[data.order].astype(np.float32))

    def signals(self) -> list[Signal]:
        usual = self.users * np.float32(self.recent.sum() / max(1, self.users.sum()))
        ever, lately, expected = np.log1p([self.users, self.recent, usual], dtype=np.float32)
        return [
            Signal("users", Bias(ever), least=0.01, linear=True),
            Signal("recent", Bias(lately), prior=0.05, least=-np.inf, dated=True, linear=True),
            Signal("rising", Bias(lately - expected), prior=0, dated=True, linear=True),
        ]
