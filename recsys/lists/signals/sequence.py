"""Vectors that are trained to predict each next event, where histories are long and in order."""

from dataclasses import dataclass

import numpy as np

from recsys.dataset.history import Histories, kept_starts
from recsys.lists.signals.family import Signal, TrainingData
from recsys.lists.signals.operators import Embedding
from recsys.lists.signals.sequence_fit import DECAYS, Sequences, Vectors, fit_vectors, numbered
from recsys.lists.signals.weighting import Steps

_PASSES = 3.5
_WARM_PASSES = 0.25, 1
"""The least and the most. A warm fit makes the most once `_MUCH_NEW` of the events are new."""
_MUCH_NEW = 0.05
_MOST_EVENTS, _MOST_ITEMS, _LONGEST_HISTORY = 3_000_000, 20_000, 1000
"""These bound the work, and the last also bounds one person's part in it."""
_LEAST_USERS = 5
"""An item with fewer gets no vector."""
_LEAST_DENSITY, _LEAST_LENGTH = 100, 20
"""Events for each item, and for each person. With fewer, counting does as well."""
_FAR, _LEAST_ORDER, _LOOK = 10, 1.5, 200_000
"""Among this many events, pairs side by side must recur so many times as often as far ones."""


@dataclass(frozen=True, eq=False)
class SequenceVectors:
    """`sequence_fit.py` explains the model. Only the first ranks have vectors."""

    sources: np.ndarray
    targets: np.ndarray
    gates: np.ndarray
    decays: tuple[float, ...]
    n_events: int
    """How many the fit was given."""

    @classmethod
    def fit(cls, data: TrainingData, earlier: "SequenceVectors | None") -> "SequenceVectors | None":
        n_items = int(np.flatnonzero(data.users[:_MOST_ITEMS] >= _LEAST_USERS).max(initial=0)) + 1
        if not earlier and not (data.dated and _is_dense(data, n_items)):
            return None
        rng, n_events = np.random.default_rng(data.seed), len(data.events)
        if earlier:
            passes = float(np.interp(1 - earlier.n_events / n_events, (0, _MUCH_NEW), _WARM_PASSES))
            sides = (data.moved(side)[:n_items] for side in (earlier.sources, earlier.targets))
            start = Vectors(next(sides), next(sides), earlier.gates)
        elif _has_order(sequences_of(data.bounded, n_items, _LOOK, rng)):
            passes, start = _PASSES, None
        else:
            return None
        sequences = sequences_of(data.bounded, n_items, _MOST_EVENTS, rng)
        sources, targets, gates = fit_vectors(sequences, passes, rng, start)
        narrow = sources.astype(np.float16), targets.astype(np.float16)
        return cls(*narrow, gates.copy(), tuple(DECAYS.tolist()), n_events)

    def signals(self) -> list[Signal]:
        vectors = Embedding(self.sources, self.targets, self.gates, offers=True)
        steps = tuple(map(Steps, self.decays))
        return [Signal("sequence", vectors, steps, prior=0.5, dated=True, linear=True)]


def sequences_of(people: Histories, n_items: int, most: int, rng: np.random.Generator) -> Sequences:
    """The latest events on the first `n_items` of random people, about `most` events in all.

    Events at one time come in a random order, and a repeat is left out.
    """
    counts, chosen = np.minimum(people.counts, _LONGEST_HISTORY), rng.permutation(len(people))
    chosen = np.sort(chosen[: counts[chosen].cumsum().searchsorted(most) + 1])
    counts = counts[chosen]
    owners, turns = numbered(counts)
    positions = (people.starts[chosen + 1] - counts)[owners] + turns
    items, times = people.events.items[positions], np.nan_to_num(people.events.times[positions])
    later = (turns == 0) | (np.diff(times, prepend=0) != 0)
    if not later.all():
        items = items[np.argsort(later.cumsum() + rng.random(len(items)) / 2, kind="stable")]
    keep = np.zeros(len(items), bool)
    keep[np.unique(owners << 32 | items, return_index=True)[1]] = True
    keep &= items < n_items
    return Sequences(kept_starts(np.append(0, counts.cumsum()), keep), items[keep], n_items)


def _is_dense(data: TrainingData, n_items: int) -> bool:
    pairs = data.users[:n_items].sum()
    return pairs >= max(_LEAST_DENSITY * n_items, _LEAST_LENGTH * data.pattern.shape[0])


def _has_order(sequences: Sequences) -> bool:
    """Whether an item says more of the next one than of one that comes much later."""
    owners, items = numbered(np.diff(sequences.starts))[0], sequences.items.astype(np.int64)
    firsts = np.flatnonzero(owners[_FAR:] == owners[:-_FAR])

    def recurrences(gap: int) -> int:
        times = np.unique(items[firsts] << 32 | items[firsts + gap], return_counts=True)[1]
        return int(times @ (times - 1))

    return recurrences(1) > _LEAST_ORDER * recurrences(_FAR)
