"""What is known at one moment of whether each person will choose any item of a set, or target."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array

from recsys.compute.svd import rough_right_vectors
from recsys.dataset.history import Histories
from recsys.dataset.meanings import Meaning

DAY = 86_400
HALF_LIVES = (14, 60, 240)
"""In days. Every count is decayed at each of these."""
RANK, BROAD_RANK, MOST_ITEMS = 96, 32, 20_000
"""Likeness is learned with so many singular vectors, or more broadly with the first few, among so
many of the most had items."""
_UNDATED_AGE = 365
"""In days, that of an event without a date."""
_MOST_SILENCE = 20
"""A longer `Past.silence` says no more, and would unsettle a regression."""


class Past:
    """Some people's events before a moment, `now`."""

    def __init__(self, people: Histories, now: float, items: int) -> None:
        people = people.counted
        events, owners, self.shape = people.events, people.owners, (len(people), items)
        ages = (now - events.times) / DAY
        ages = np.nan_to_num(ages.astype(np.float32), nan=_UNDATED_AGE).clip(0)
        weights = [np.exp2(ages / -half_life) for half_life in HALF_LIVES]
        self.had = chosen(people, items)
        self.decayed = _summed(people, weights, items)
        """People × items, for each of the `HALF_LIVES`."""

        days = np.nan_to_num(events.times) // DAY
        new_day = (np.diff(days, prepend=np.inf) != 0) | (np.diff(owners, prepend=-1) != 0)
        self.visits = np.bincount(owners[new_day], minlength=len(people))
        """On how many days each person had an event."""
        known = people.counts > 0
        self.away, tenure = np.full((2, len(people)), _UNDATED_AGE, np.float32)
        self.away[known] = np.minimum.reduceat(ages, people.starts[:-1][known])
        tenure[known] = np.maximum.reduceat(ages, people.starts[:-1][known])
        self.span = tenure - self.away
        """The days from each one's first event to their last, since which they have been `away`."""
        self.silence = (self.visits - 1).clip(0) * np.log1p(self.away / (self.span + 1))
        """Minus the log of the chance of being away so long, at a steady but unknown pace. That
        chance is the share of the whole time that the visits span, to the power of their gaps."""
        counts = [matrix.sum(axis=1) + 0.3 for matrix in self.decayed]
        counts += [np.bincount(owners[new_day], w[new_day], len(people)) + 0.1 for w in weights]
        counts += [self.away + 1, tenure + 1, np.diff(self.decayed[0].indptr) + 1]
        self.activity = [np.log(count, dtype=np.float32)[:, None] for count in counts]
        """A column for each feature of how active the people are."""
        self.habits = [*self.activity, self.silence.clip(max=_MOST_SILENCE).astype("f")[:, None]]
        """Those that tell whether they will come back."""

    def affinities(self, likenesses: list[np.ndarray]) -> list[np.ndarray]:
        """People × targets for each likeness: what their items add up to, by its measure."""
        _, recent, lasting = (_tempered(matrix) for matrix in self.decayed)
        histories = lasting, lasting, recent, lasting
        return [rows @ each for rows, each in zip(histories, likenesses, strict=True)]


@dataclass(frozen=True)
class Targets:
    """Sets of items, with what a sample of people's `Past` says of each."""

    members: csr_array
    """Items × targets."""
    likenesses: list[np.ndarray]
    """Items × targets, by each measure. Each is scaled so that the average affinity is 1."""
    popularity: list[np.ndarray]
    """A row for each feature of the targets alone."""
    several: bool
    """Whether any has more than one item."""

    def features(self, past: Past) -> tuple[list[np.ndarray], np.ndarray]:
        """Arrays that broadcast to people × targets, and a mask of who has had each target."""
        own = [np.log1p(3 * (matrix @ self.members).toarray()) for matrix in past.decayed]
        near = [np.log(each.clip(0) + 0.2) for each in past.affinities(self.likenesses)]
        had = (past.had @ self.members).toarray() > 0
        return [*past.activity, *self.popularity, *own, *near], had


class Likeness:
    """Which items go with a target: by broad and fine tastes, shared people and terms.

    The model's own item space cannot serve, as it has seen the events that are to be foretold.
    """

    def __init__(self, sample: Past, terms: csr_array) -> None:
        self._sample, self._terms = sample, terms
        counts = sample.decayed[-1].sqrt().sum(axis=0)
        self._by_item = (counts + 3) ** -0.35
        self._cells = (_tempered(sample.decayed[-1]) @ diags_array(self._by_item)).tocsc()
        self._known = np.argsort(-counts, kind="stable")[: min(MOST_ITEMS, (counts > 0).sum())]
        self._known_cells = cells = self._cells[:, self._known].tocsr()
        self._vectors = rough_right_vectors(
            lambda basis: cells.T @ (cells @ basis), cells.shape[1], RANK, rounds=3, seed=0
        )
        self._vectors = self._vectors[:, : 1 + min(cells.shape) // 4]  # all would say nothing
        self._squares = np.square(cells @ self._vectors).sum(axis=0) + 1e-6

    def targets(self, members: csr_array) -> Targets:
        """The targets that are the columns of items × targets."""
        cells, known = self._known_cells, self._known
        columns = (self._cells @ members).toarray()
        together = cells.T @ columns
        places = self._vectors.T @ together / self._squares[:, None]
        broad = self._vectors[:, :BROAD_RANK] @ places[:BROAD_RANK] * self._by_item[known, None]
        fine = (_directions(self._vectors) @ _directions(places.T).T).clip(0)
        shared = together / np.sqrt(cells.power(2).sum(axis=0) + 0.3)[:, None]
        shared /= np.sqrt(np.square(columns).sum(axis=0) + 0.3)
        described = self._terms[known] @ _directions((members.T @ self._terms).toarray()).T
        # Powers of the cosines leave only the near neighbours with a say.
        measures = (
            broad,
            fine * fine * fine,
            shared * shared * shared,
            np.square(np.square(described)),
        )
        others = members[known].toarray() == 0
        likenesses = [np.zeros(members.shape, np.float32) for _ in measures]
        for likeness, measure in zip(likenesses, measures, strict=True):
            likeness[known] = others * measure
        for likeness, found in zip(likenesses, self._sample.affinities(likenesses), strict=True):
            likeness /= found.clip(0).mean(axis=0) + 1e-12
        totals = [matrix.sum(axis=0) for matrix in self._sample.decayed]
        shares = [(total @ members + 0.1) / (total.sum() + 1) for total in totals]
        popularity = [np.log(each, dtype=np.float32) for each in [*shares, members.sum(axis=0)]]
        return Targets(
            members, likenesses, [row[None] for row in popularity], members.nnz > members.shape[1]
        )


def chosen(people: Histories, items: int) -> csr_array:
    """People × items, with a 1 for each event in which one was had and not taken back."""
    people = people.counted
    had = (people.events.meanings == Meaning.HAD).astype(np.float32)
    return csr_array((had, people.events.items, people.starts), (len(people), items))


def _summed(people: Histories, weights: list[np.ndarray], items: int) -> list[csr_array]:
    """People × items for each of some `weights` of the events, sorted once for them all."""
    places = np.arange(len(people.events), dtype=np.int32)
    cells = csr_array((places, people.events.items, people.starts), (len(people), items))
    cells = cells.tocsc().tocsr()
    sums = [
        csr_array((each[cells.data], cells.indices, cells.indptr), cells.shape, copy=True)
        for each in weights
    ]
    for matrix in sums:
        matrix.sum_duplicates()
    return sums


def _directions(rows: np.ndarray) -> np.ndarray:
    """The rows at about unit length, but for those that are so short as to be noise."""
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 0.02)


def _tempered(counts: csr_array) -> csr_array:
    """The counts with repeats, and the events of busy people, counting for less."""
    roots = counts.sqrt()
    roots.data *= ((roots.sum(axis=1) + 5) ** -0.5).repeat(np.diff(roots.indptr))
    return roots
