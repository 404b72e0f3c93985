"""How many people have had each item: ever, lately, and as a share of those who looked."""

from dataclasses import dataclass

import numpy as np

from recsys.dataset.events import Events
from recsys.dataset.history import History
from recsys.dataset.meanings import Meaning
from recsys.lists.signals.family import Signal, TrainingData, bounded
from recsys.lists.signals.operators import Bias

_RECENT_SHARE = 0.02
"""Recent popularity fades by e over this share of the events, whatever the clock's pace."""
_FADED = 12
"""An event that has faded by e this many times is passed over."""
_TIMES_SAMPLED = 500_000
_SHARES = np.linspace(0, 1, 201)


@dataclass(frozen=True, eq=False)
class Popularity:
    users: np.ndarray
    recent: np.ndarray
    """Its users, each of whom counts once, and the more for having had it lately."""
    lookers: np.ndarray | None = None
    """Those of its users who only showed interest, where any did."""

    @classmethod
    def fit(cls, data: TrainingData, earlier: "Popularity | None") -> "Popularity":
        events, recent, lookers = data.events, np.zeros(len(data.order)), None
        if data.dated:
            latest = bounded(events, 1).events
            recent = _lately(latest, _marks(latest.times, data.now), len(recent), data.now)
        if (earlier and earlier.looked_at) or not (events.rows.meanings == Meaning.HAD).all():
            lookers = data.users - _havers(events)[data.order].astype(np.int32)
        return cls(data.users, recent[data.order].astype(np.float32), lookers)

    def patched(
        self, before: Events, after: Events, times: np.ndarray, order: np.ndarray
    ) -> "Popularity":
        """Count some people's events `after` in place of those `before`, among all the `times`."""
        size, recent, lookers = len(order), self.recent, self.lookers
        old, new = (np.bincount(e.interactions.indices, minlength=size) for e in (before, after))
        if recent.any():
            marks = _marks(times, np.inf)
            earlier, later = (_lately(bounded(e, 1).events, marks, size) for e in (before, after))
            # The others' events fade as far as the new ones have pushed them back.
            kept = np.exp(-max((later - earlier).sum(), 0) / (_RECENT_SHARE * self.users.sum()))
            recent = np.maximum(recent * kept + (later - earlier)[order], 0).astype(np.float32)
        if lookers is not None:
            more = (new - _havers(after)) - (old - _havers(before))
            lookers = (np.pad(lookers, (0, size - len(lookers))) + more[order]).astype(np.int32)
        return Popularity((self.users + (new - old)[order]).astype(np.int32), recent, lookers)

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


def _marks(times: np.ndarray, now: float) -> np.ndarray | None:
    """The quantiles at `_SHARES` of the times up to `now`, if there are any."""
    sample = times[:: 1 + len(times) // _TIMES_SAMPLED]
    return np.quantile(sample[known], _SHARES) if (known := sample <= now).any() else None


def _lately(
    events: History, marks: np.ndarray | None, size: int, now: float = np.inf
) -> np.ndarray:
    """Each item's events up to `now`, which fade with their place among the `marks`."""
    if marks is None:
        return np.zeros(size)
    kept = events.times >= np.interp(1 - _FADED * _RECENT_SHARE, _SHARES, marks)
    kept &= events.times <= now
    fading = np.exp((np.interp(events.times[kept], marks, _SHARES) - 1) / _RECENT_SHARE)
    return np.bincount(events.items[kept], fading, size)


def _havers(events: Events) -> np.ndarray:
    """How many people have had each item, and not only looked at it."""
    pairs = events.histories.pairs(events.rows.meanings == Meaning.HAD)
    return np.bincount(pairs.indices, minlength=events.shape[1])
