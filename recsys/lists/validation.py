"""Events to keep from the signals, so that the blend can be learned as it will be used."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.slabs import unit_rows
from recsys.dataset.events import Events
from recsys.dataset.history import Histories
from recsys.dataset.meanings import Meaning
from recsys.lists.signals.family import MOST_REPEATS, TrainingData

_RANDOM_SHARE, _LATEST_SHARE = 0.05, 0.1
"""Of a person's events. Signals weaken as more are held out."""
_HIDDEN_SHARE = 0.03
"""Of the items, which the blend meets as new ones."""
_EXAMPLES = 20_000
"""Held-out events for each order, counting ten at most for a person."""
_MOST_PEOPLE, _MOST_EVENTS = 8000, 1_000_000
"""Whose they are, and all that those people have, which bound the time that scoring takes."""
_KIND_WEIGHTS = 0.01, 4
"""The least and most that its kind makes an event count."""
_KIND_EVIDENCE = 50
"""With this many events, half of what a kind seems to be worth is believed."""
_KIND_SAMPLE = 200_000


@dataclass(frozen=True)
class ValidationSplit:
    events: Events
    kept: np.ndarray
    """A mask of the events that the signals are made from."""
    held: dict[bool, np.ndarray]
    """The positions of the events to foretell: the latest under True, random ones under False."""
    now: float
    """When the latest typically begin. What was popular after that could not have been known."""

    @classmethod
    def of(cls, events: Events, seed: int, hiding: bool) -> "ValidationSplit":
        """Some people give up their latest events, and some random ones. Where few, all give both.

        With `hiding`, a few items lose all their events, and so stand in for new ones. Only what
        was had is foretold.
        """
        had = events.rows.meanings == Meaning.HAD
        if had.any() and not had.all():
            alone = cls.of(replace(events, histories=events.histories.take(had)), seed, hiding)
            return alone._among(events, had)
        histories, rng = events.histories, np.random.default_rng(seed)
        starts, counts, times = histories.starts, histories.counts, histories.events.times
        at_random, latest = (
            np.ceil(share * counts).astype(np.int64) for share in (_RANDOM_SHARE, _LATEST_SHARE)
        )
        able = rng.permutation(np.flatnonzero(counts > 1))
        kept, held, now = np.ones(len(events), bool), {}, np.inf

        def events_of(people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The positions and owners of the events still kept, of enough of the first people."""
            enough = np.minimum(latest[people], 10).cumsum().searchsorted(_EXAMPLES)
            afforded = np.minimum(counts[people], 2000).cumsum().searchsorted(_MOST_EVENTS)
            people = np.sort(people[: 1 + min(enough, afforded, _MOST_PEOPLE)])
            owners = people.repeat(counts[people])
            positions = starts[owners] + turns(owners)
            return positions[kept[positions]], owners[kept[positions]]

        if events.dated:
            cuts = times[starts[1:] - np.maximum(latest, 1)]  # events at one time go together
            positions, owners = events_of(
                able[~np.isnan(cuts[able]) & (times[starts[able]] != cuts[able])]
            )
            held[True] = positions[times[positions] >= cuts[owners]]
            kept[held[True]] = False
            now = float(np.median(cuts[owners])) if len(owners) else now
        positions, owners = events_of(able[::-1])
        quotas = np.minimum(at_random, np.bincount(owners, minlength=len(counts)) - 1)
        shuffled = positions[np.argsort(owners + rng.random(len(owners)) / 2, kind="stable")]
        held[False] = np.sort(shuffled[turns(owners) < quotas[owners]])
        kept[held[False]] = False
        if hiding:
            kept &= (rng.random(events.shape[1]) >= _HIDDEN_SHARE)[events.rows.items]
        return cls(events, kept, held, now)

    def _among(self, events: Events, had: np.ndarray) -> "ValidationSplit":
        """The same split of more `events`, of which a mask gives these."""
        positions, owners, rows = np.flatnonzero(had), events.histories.owners, events.rows
        held = {later: positions[some] for later, some in self.held.items()}
        hidden = np.setdiff1d(rows.items[had], rows.items[positions[self.kept]])
        kept = ~np.isin(rows.items, hidden)
        if True in held:  # the present is halfway from the last kept purchase to the next
            firsts = np.unique(owners[held[True]], return_index=True)[1]
            after, before = held[True][firsts], positions[self.held[True][firsts] - 1]
            cuts = np.full(len(events.histories), np.inf)
            cuts[owners[after]] = (rows.times[before] + rows.times[after]) / 2
            kept &= ~(rows.times > cuts[owners])
        kept[positions] = self.kept
        return ValidationSplit(events, kept, held, self.now)

    def examples(
        self, later: bool, ranks: np.ndarray, sooner: bool = False
    ) -> tuple[Histories, csr_array]:
        """What is kept of those who gave up events, and how many each gave up at each rank.

        With `sooner`, an event at the k-th later time counts 1 / k.
        """
        held, histories = self.held[later], self.events.histories
        users, owners = np.unique(
            histories.starts.searchsorted(held, "right") - 1, return_inverse=True
        )
        steps = np.cumsum(sooner & (np.diff(self.events.rows.times[held], prepend=0) > 0))
        soon = 1 / np.float32(1 + steps - steps[owners.searchsorted(owners)])
        cells = soon, (owners, ranks[self.events.rows.items[held]])
        targets = csr_array(cells, (len(users), len(ranks)))
        np.minimum(targets.data, MOST_REPEATS, out=targets.data)
        return self.kept_of(users), targets

    def kept_of(self, users: np.ndarray) -> Histories:
        """The events of some `users` that the signals were shown."""
        starts, people = self.events.histories.starts, self.events.histories.people(users)
        owners = people.owners
        return people.take(self.kept[starts[users][owners] + turns(owners)])


def kind_weights(split: ValidationSplit, data: TrainingData, factors: np.ndarray) -> np.ndarray:
    """How like its person's held-out items each kind's item is, against the average event's."""
    vectors = unit_rows(factors)
    vectors -= np.float32(data.users / max(1, data.users.sum())) @ vectors
    people, targets = split.examples(False, data.ranks)
    wanted, theirs = (
        targets @ vectors / targets.sum(axis=1)[:, None],
        data.bounded.people(people.users),
    )
    some = slice(None, None, 1 + len(theirs.events) // _KIND_SAMPLE)
    similarity = (vectors[theirs.events.items[some]] * wanted[theirs.owners[some]]).sum(axis=1)
    size = len(data.events.kinds) + 1
    if similarity.sum() <= 0:
        return np.ones(size, np.float32)
    kinds = theirs.events.kinds[some] % size
    worths = np.bincount(kinds, similarity / similarity.mean(), size)
    weights = (worths + _KIND_EVIDENCE) / (np.bincount(kinds, minlength=size) + _KIND_EVIDENCE)
    return weights.clip(*_KIND_WEIGHTS).astype(np.float32)


def turns(owners: np.ndarray) -> np.ndarray:
    """Each entry's number among those of its owner, where owners ascend."""
    counts = np.bincount(owners)
    return np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
