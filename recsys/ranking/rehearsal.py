"""Events to keep from the signals, so that the blend can be learned as it will be used."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from recsys.dataset.events import Events
from recsys.ranking.recipe import RECIPE
from recsys.ranking.signals import Signals

_KIND_SAMPLE = 200_000


@dataclass(frozen=True)
class Rehearsal:
    events: Events
    shown: np.ndarray
    """A mask of the events that the signals are made from."""
    held: dict[bool, np.ndarray]
    """The positions of the events to foretell: the latest under True, random ones under False."""
    now: float
    """When the latest typically begin. What was popular after that could not have been known."""

    def targets(self, later: bool, places: np.ndarray) -> tuple[np.ndarray, csr_array]:
        """The users who gave up events, and how many each gave up on the item at each place."""
        held, starts = self.held[later], self.events.histories.starts
        users, owners = np.unique(starts.searchsorted(held, "right") - 1, return_inverse=True)
        cells = np.ones(len(held), np.float32), (owners, places[self.events.rows.items[held]])
        return users, csr_array(cells, (len(users), len(places)))


def rehearse(events: Events, seed: int, hiding: bool) -> Rehearsal:
    """Some people give up their latest events, and some random ones. Where few, all give both.

    With `hiding`, a few items lose all their events, and so stand in for new ones.
    """
    histories, rng = events.histories, np.random.default_rng(seed)
    starts, counts, times = histories.starts, histories.counts, histories.events.times
    at_random, latest = (np.ceil(share * counts).astype(np.int64) for share in RECIPE.held_shares)
    able = rng.permutation(np.flatnonzero(counts > 1))
    shown, held, now = np.ones(len(events), bool), {}, np.inf

    def events_of(people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions and owners of the events still shown, of enough of the first people."""
        enough = np.minimum(latest[people], 10).cumsum().searchsorted(RECIPE.examples)
        people = np.sort(people[: 1 + min(enough, RECIPE.cells // events.shape[1])])
        owners = people.repeat(counts[people])
        positions = starts[owners] + _turns(owners)
        return positions[shown[positions]], owners[shown[positions]]

    if events.dated:
        cuts = times[starts[1:] - latest]  # events at one time are held out together
        positions, owners = events_of(
            able[~np.isnan(cuts[able]) & (times[starts[able]] != cuts[able])]
        )
        held[True] = positions[times[positions] >= cuts[owners]]
        shown[held[True]] = False
        now = float(np.median(cuts[owners])) if len(owners) else now
    positions, owners = events_of(able[::-1])
    quotas = np.minimum(at_random, np.bincount(owners, minlength=len(counts)) - 1)
    shuffled = positions[np.argsort(owners + rng.random(len(owners)) / 2, kind="stable")]
    held[False] = np.sort(shuffled[_turns(owners) < quotas[owners]])
    shown[held[False]] = False
    if hiding:
        shown &= (rng.random(events.shape[1]) >= RECIPE.hidden_share)[events.rows.items]
    return Rehearsal(events, shown, held, now)


def kind_worths(rehearsal: Rehearsal, signals: Signals) -> np.ndarray:
    """How like its person's held-out items each kind's item is, against the average event's."""
    assert signals.als
    events, vectors = rehearsal.events, signals.als.cosine.vectors
    vectors = vectors - np.float32(signals.users / max(1, signals.users.sum())) @ vectors
    users, targets = rehearsal.targets(False, signals.places)
    wanted, owners = targets @ vectors / targets.sum(axis=1)[:, None], events.histories.owners
    some = np.flatnonzero(rehearsal.shown & np.isin(owners, users))
    some = some[:: 1 + len(some) // _KIND_SAMPLE]
    theirs = vectors[signals.places[events.rows.items[some]]]
    likeness = (theirs * wanted[users.searchsorted(owners[some])]).sum(axis=1)
    size = len(events.kinds) + 1
    if likeness.sum() <= 0:
        return np.ones(size, np.float32)
    kinds, evidence = events.rows.kinds[some] % size, RECIPE.kind_evidence
    worths = np.bincount(kinds, likeness / likeness.mean(), size) + evidence
    worths /= np.bincount(kinds, minlength=size) + evidence
    return worths.clip(*RECIPE.worths).astype(np.float32)


def _turns(owners: np.ndarray) -> np.ndarray:
    """Each entry's number among those of its owner, where owners ascend."""
    counts = np.bincount(owners)
    return np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
