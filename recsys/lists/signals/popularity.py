"""How many people have had each item: ever, lately, and as a share of those who looked."""

from dataclasses import dataclass

import numpy as np

from recsys.dataset.meanings import Meaning
from recsys.lists.signals.family import Signal, TrainingData, bounded
from recsys.lists.signals.operators import Bias

_RECENT_SHARE = 0.02
"""Recent popularity fades by e over this share of the events, whatever the clock's pace."""
_FADED = 12
"""An event that has faded by e this many times is passed over."""
_TIMES_SAMPLED = 500_000


@dataclass(frozen=True, eq=False)
class Popularity:
    users: np.ndarray
    recent: np.ndarray
    """Its users, each of whom counts once, and the more for having had it lately."""
    lookers: np.ndarray | None = None
    """Those of its users who only showed interest, where any did."""

    @classmethod
    def fit(cls, data: TrainingData, earlier: "Popularity | None") -> "Popularity":
        recent: np.ndarray = np.zeros(len(data.order))
        latest = bounded(data.events, 1).events
        if data.dated and len(sample := _known_times(latest.times, data.now)):
            marks = np.quantile(sample, shares := np.linspace(0, 1, 201))
            lately = latest.times >= np.interp(1 - _FADED * _RECENT_SHARE, shares, marks)
            lately &= latest.times <= data.now
            fading = np.exp((np.interp(latest.times[lately], marks, shares) - 1) / _RECENT_SHARE)
            recent = np.bincount(latest.items[lately], fading, len(data.order))
        events, lookers = data.events, None
        if not (had := events.rows.meanings == Meaning.HAD).all() or (
            earlier and earlier.looked_at
        ):
            havers = np.bincount(events.histories.pairs(had).indices, minlength=len(data.order))
            lookers = data.users - havers[data.order].astype(np.int32)
        return cls(data.users, recent[data.order].astype(np.float32), lookers)

    @property
    def looked_at(self) -> bool:
        return self.lookers is not None

    def signals(self) -> list[Signal]:
        usual = self.users * np.float32(self.recent.sum() / max(1, self.users.sum()))
        ever, lately, expected = np.log1p([self.users, self.recent, usual], dtype=np.float32)
        found = [
            Signal("users", Bias(ever), least=0.01, linear=True),
            Signal("recent", Bias(lately), prior=0.05, least=-np.inf, dated=True, linear=True),
            Signal("rising", Bias(lately - expected), prior=0, dated=True, linear=True),
        ]
        if self.lookers is not None:
            users = self.users[: len(self.lookers)]
            rate = np.log((users - self.lookers + 1) / (users + 1), dtype=np.float32)
            found.append(Signal("conversion", Bias(rate), prior=0.5, linear=True))
        return found


def _known_times(times: np.ndarray, now: float) -> np.ndarray:
    """An even sample of the times up to `now`."""
    sample = times[:: 1 + len(times) // _TIMES_SAMPLED]
    return sample[sample <= now]
