"""Training sequence vectors to predict each next event, by a sampled softmax (Jean et al., 2015).

    query = Σ_r gate_r ⊙ Σ_k r^k · source[the item k steps back]      logit[j] = query · target[j]

The sums over the `DECAYS` r are a recursion, and the rest is three matrix products for a batch.
Each step adds up the gradients of a fixed number of batches, in order, so that the result does not
depend on the number of threads.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recsys.compute import slabs
from recsys.compute.threads import parallel

DECAYS = np.array([0, 0.6, 0.87, 0.97], np.float32)
_NEGATIVES = 256
"""Shared by a batch. Half as many lose a third of the gain, and twice as many are no better for
their time."""
_NEGATIVE_POWER = 0.75
"""Negatives are drawn by this power of their counts."""
_WINDOW, _LEAD_IN = 32, 40
"""A window has this many targets in a row, and reads this many events before the first."""
_RECENT = 64
"""A window n events from the end of its history is drawn in proportion to (1 + n / this)^−½, as
lists are made at the ends of histories, and as much for quiet people as for busy ones."""
_BATCH, _BATCHES = 512, 4
"""The targets in a batch, and the batches in a step."""
_RATE = 0.01
"""For each pass: a short fit is a warm one, and has no time to settle from large steps. The rate
rises to this over the first `_RISE` of the steps, and then falls to 0."""
_RISE = 0.03
_WEIGHT_DECAY = 0.1
_START_SPREAD, _START_GATE, _START_SQUARE = 0.1, 0.5, 0.3


class Vectors(NamedTuple):
    sources: np.ndarray
    targets: np.ndarray
    gates: np.ndarray
    """A row for each of `DECAYS`."""


@dataclass(frozen=True, eq=False)
class Sequences:
    """Person p has the items from `starts[p]` to `starts[p + 1]`, oldest first and each once."""

    starts: np.ndarray
    items: np.ndarray
    n_items: int


def fit_vectors(
    sequences: Sequences, passes: float, rng: np.random.Generator, start: Vectors | None = None
) -> Vectors:
    """A pass has as many targets as there are events. Rows of 0 in `start` start afresh."""
    from recsys.lists.signals.sequence_kernels import descend

    table = _first_table(sequences.n_items, rng, start)
    squares, slopes = _zeros(table.shape[1], 1), _zeros(table.shape[1], _BATCHES)
    squares += _START_SQUARE
    touched = np.zeros(slopes.shape[:2], bool)
    # The gate of a long sum moves the query further, so it takes smaller steps.
    rates = np.ones(table.shape[1], np.float32)
    rates[-len(DECAYS) :] = np.sqrt(1 - DECAYS**2)
    batches, sampler = _batches(sequences, passes, rng), _Sampler(sequences, rng)

    def add(job: tuple[int, tuple[np.ndarray, np.ndarray]]) -> None:
        part, (windows, points) = job
        batch, gradient = (windows, sequences.items, DECAYS), (slopes[part, None], touched[part])
        add_gradient(batch, sampler.negatives(points), table, gradient)

    for first in range(0, len(batches), _BATCHES):
        step = zip(batches[first : first + _BATCHES], sampler.points(), strict=False)
        parallel(add, [*enumerate(step)])
        done = (first + _BATCHES / 2) / (len(batches) + _BATCHES)
        rate = _RATE * passes * min(done / _RISE, 1 - done)
        descend(1 - rate * _WEIGHT_DECAY, rate * rates, slopes, touched, squares, table)
    return Vectors(*np.split(table[0], [sequences.n_items, 2 * sequences.n_items]))


def add_gradient(
    batch: tuple[np.ndarray, np.ndarray, np.ndarray],
    negatives: tuple[np.ndarray, np.ndarray],
    table: np.ndarray,
    gradient: tuple[np.ndarray, np.ndarray],
) -> None:
    """Of a batch's loss. `negatives` has distinct items, and how many each stands for."""
    from recsys.lists.signals.sequence_kernels import backward, forward, softmax

    (windows, _, decays), (drawn, counts), (slopes, touched) = batch, negatives, gradient
    n_items, n_targets = (table.shape[1] - len(decays)) // 2, (windows[:, 3] - windows[:, 2]).sum()
    queries, of_queries = np.empty((2, 1, n_targets, slabs.WIDTH), np.float32)
    sums, rows = np.empty((1, len(decays), slabs.WIDTH), np.float32), n_items + drawn
    columns, vectors = np.full(n_items, len(drawn), np.int32), table[0].take(rows, 0)
    columns[drawn] = np.arange(len(drawn))

    forward(batch, table, sums, queries)
    chances = queries[0] @ vectors.T
    softmax(batch, (columns, counts), table, queries, chances, of_queries, gradient)
    slopes[0, rows] += chances.T @ queries[0]
    touched[rows] = True
    of_queries += chances @ vectors
    backward(batch, table, of_queries, sums, gradient)


class _Sampler:
    """Draws one negative from each of `_NEGATIVES` equal slices of the items' chances."""

    def __init__(self, sequences: Sequences, rng: np.random.Generator) -> None:
        weights = np.bincount(sequences.items, minlength=sequences.n_items) ** _NEGATIVE_POWER
        self._expected = weights * (_NEGATIVES / weights.sum())
        self._edges, self._rng = self._expected.cumsum(), rng

    def points(self) -> np.ndarray:
        return np.arange(_NEGATIVES) + self._rng.random((_BATCHES, _NEGATIVES)) * (1 - 1e-6)

    def negatives(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        drawn, times = np.unique(self._edges.searchsorted(points, "right"), return_counts=True)
        return drawn, (times / self._expected[drawn]).astype(np.float32)


def _batches(sequences: Sequences, passes: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Windows in the order of training, in which each one's turns are evenly spread."""
    starts = sequences.starts.astype(np.int64)
    owners, back = numbered(-(-np.maximum(np.diff(starts) - 1, 0) // _WINDOW))
    origins, stops = starts[owners], starts[owners + 1] - back * _WINDOW
    firsts = np.maximum(stops - _WINDOW, origins + 1)
    windows = np.column_stack([origins, np.maximum(firsts - _LEAD_IN, origins), firsts, stops])
    shares = (1 + back * _WINDOW / _RECENT) ** -0.5
    shares *= passes * len(sequences.items) / (shares @ (stops - firsts))
    turns = (shares + rng.random(len(shares))).astype(int)
    drawn, turn = numbered(turns)
    drawn = drawn[np.argsort((turn + rng.random(len(turn))) / turns[drawn], kind="stable")]
    sizes = (stops - firsts)[drawn]
    cuts = sizes.cumsum().searchsorted(np.arange(_BATCH, sizes.sum(), _BATCH))
    return np.split(windows[drawn], cuts)


def numbered(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For groups of these sizes laid end to end, each member's group and its number in that."""
    groups = np.arange(len(counts)).repeat(counts)
    return groups, np.arange(len(groups)) - (counts.cumsum() - counts)[groups]


def _first_table(n_items: int, rng: np.random.Generator, start: Vectors | None) -> np.ndarray:
    """An item starts as the same vector on both sides, which learns sooner than two would."""
    fresh = _START_SPREAD * rng.standard_normal((n_items, slabs.WIDTH), np.float32)
    gates = np.outer(np.sqrt(1 - DECAYS**2), np.full(slabs.WIDTH, _START_GATE))
    table = slabs.cut(np.vstack([fresh, fresh, gates]))
    if start:
        known = np.vstack(start)
        np.copyto(table[0], known, where=known.any(axis=1, keepdims=True))
    return table


def _zeros(rows: int, count: int) -> np.ndarray:
    zeros = slabs.empty(rows, count * slabs.WIDTH)
    zeros[:] = 0
    return zeros
