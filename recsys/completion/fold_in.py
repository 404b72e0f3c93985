"""People's posteriors, which follow their ratings while the shared model stays as it is.

This is the one caller of the kernels: it gives their arrays the right shapes and types. Importing
it loads Numba, so the rest of the package imports it only when there is work.
"""

import threading
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from recsys.completion import fold_kernels, pair_kernels
from recsys.completion.layouts import Folded, Predictor, Priors
from recsys.dataset.history import Histories

_as = np.ascontiguousarray
_UNDATED = np.empty(0)
_scratch = threading.local()


class Predictions(NamedTuple):
    """Each has a value for every pair of a person and an item."""

    mean: np.ndarray
    """The predicted rating, before it is clipped to the scale."""
    deviation: np.ndarray
    liking: np.ndarray
    """P(like). It is never quite zero, so that surely disliked items keep an order."""
    drift: np.ndarray
    """The part of the mean that is the person's drift."""


@dataclass(frozen=True)
class Summands:
    """For each of some pairs, `baseline + drift + effects.sum(1)` is the unclipped prediction."""

    baseline: np.ndarray
    drift: np.ndarray
    effects: csr_array
    """Pairs × items: what each of the person's ratings adds, by the factors and as a neighbour."""
    ratings: np.ndarray
    """Those ratings, in the order of `effects.data`."""


class FoldIn:
    """The posteriors of some people. Get one from `RatingModel.fold_in`.

    Pairs are two arrays: `people`, by their position here, and `items`, where -1 is an unknown
    one. Nothing takes time in proportion to the catalogue.
    """

    def __init__(
        self, priors: Priors, predictor: Predictor, people: Histories, which: np.ndarray | None
    ) -> None:
        self._priors, self._predictor, self._people = priors, predictor, people
        self._which = np.arange(len(people)) if which is None else _as(which, np.int64)
        room = len(people.events) if which is None else self._events_of(which)
        self._folded = self._fold(self._which, room, roots=False)

    @property
    def means(self) -> np.ndarray:
        """A row of (bias, factors) for each person."""
        return self._folded.means

    @property
    def variances(self) -> np.ndarray:
        """The variance of each of those, given the rest."""
        return self._folded.variances

    def predict(
        self, people: np.ndarray, items: np.ndarray, times: np.ndarray | None = None
    ) -> Predictions:
        """It is quickest where each person's pairs come together. `times` are epoch seconds."""
        out = np.empty((len(Predictions._fields), len(items)))
        dates = _UNDATED if times is None else _as(times, np.float64)
        pairs = _as(people, np.int64), _as(items, np.int64), dates
        pair_kernels.predict(self._predictor, self._folded, *pairs, self._marks(), out)
        return Predictions(out[0], out[1], out[2], out[3])

    def terms(
        self, people: np.ndarray, items: np.ndarray, times: np.ndarray | None = None
    ) -> Summands:
        distinct, positions = np.unique(people, return_inverse=True)
        solved, (n_items, size) = self._with_roots(distinct), self._predictor.items.shape
        counts = solved.starts[1:] - solved.starts[:-1]
        owners = np.arange(len(counts)).repeat(counts)
        by_item = np.argsort(owners << 32 | solved.items[: len(owners)])
        pair = np.arange(len(items)).repeat(counts[positions])
        starts = np.append(0, counts[positions].cumsum())
        cells = by_item[np.arange(len(pair)) + (solved.starts[positions] - starts[:-1])[pair]]
        effects, work = np.empty(len(cells)), (self._marks(), np.empty(size))
        pair_kernels.effects(
            self._predictor, solved, positions, _as(items, np.int64), cells, work, effects
        )
        found = self.predict(people, items, times)
        baseline = found.mean - found.drift - np.bincount(pair, effects, len(items))
        matrix = csr_array((effects, solved.items[cells], starts), (len(items), n_items))
        return Summands(baseline, found.drift, matrix, solved.ratings[cells])

    def information_gain(self, person: int, items: np.ndarray) -> np.ndarray:
        """How much a rating of each of some items would tell about this person, in nats."""
        solved, rows = self._with_roots(np.array([person])), self._predictor.items[items]
        inverse = np.linalg.inv(np.tril(solved.roots[0])).T.astype(np.float32)
        whitened = inverse[0] + rows[:, 1:] @ inverse[1:]
        variance = np.einsum("ik,ik->i", whitened, whitened)
        return np.log1p(variance / (solved.noise[0] + self._predictor.item_noise[items])) / 2

    def agreements(self, links: csr_array) -> np.ndarray:
        """For each link between two items: how many here rated both, and Σ error × error."""
        out = np.zeros((links.nnz, 2), np.float32)
        cells = _as(links.indptr, np.int32), _as(links.indices, np.int32)
        pair_kernels.agree(self._folded, *cells, self._marks(), out)
        return out

    def _with_roots(self, people: np.ndarray) -> Folded:
        """Some of the people solved afresh, with the Cholesky factor of each one's precision."""
        which = self._which[people]
        return self._fold(which, self._events_of(which), roots=True)

    def _events_of(self, which: np.ndarray) -> int:
        starts = self._people.starts
        return int(np.maximum(starts[which + 1] - starts[which], 0).sum())

    def _fold(self, which: np.ndarray, room: int, roots: bool) -> Folded:
        people, rows = self._people, self._people.events
        out = Folded.empty(self._predictor, len(which), room, roots)
        histories = (
            *(_as(people.starts, np.int32), _as(people.users, np.int32)),
            *(_as(rows.items, np.int32), _as(rows.ratings), _as(rows.times)),
        )
        trained = np.zeros(len(people), bool) if roots else _as(people.trained)
        fold_kernels.fold(
            self._priors, self._predictor, histories, which, trained, self._marks(), out
        )
        return out

    def _marks(self) -> np.ndarray:
        """This thread's two zeros for each item. Every kernel leaves them as it found them."""
        if len(getattr(_scratch, "marks", ())) < len(self._predictor.items):
            _scratch.marks = np.zeros((len(self._predictor.items), 2), np.float32)
        return _scratch.marks
