"""The one caller of the fold-in's kernels: it gives their arrays the right shapes and types."""

import numpy as np
from scipy.sparse import csr_array

from recsys.completion import fold_kernels, pair_kernels
from recsys.completion.drift import Drift
from recsys.completion.drift_kernels import PROCESSES
from recsys.completion.factors import Factors
from recsys.completion.layouts import Folded, Priors, Scorer
from recsys.completion.neighbours import Neighbours
from recsys.compute.jit import bundled
from recsys.dataset.history import Histories

_as = np.ascontiguousarray


class Compiled:
    def __init__(
        self, factors: Factors, drift: Drift | None, neighbours: Neighbours | None
    ) -> None:
        self._priors, self._scorer = _priors(factors), _scorer(factors, drift, neighbours)
        self._catalogue, self._size = factors.items.shape
        self._marked = self._catalogue if neighbours else 0

    def fold(self, people: Histories, which: np.ndarray, roots: bool) -> Folded:
        starts, events, count, size = people.starts, people.events, len(which), self._size
        total = int(np.maximum(starts[which + 1] - starts[which], 0).sum())
        out = Folded(
            np.empty(count + 1, np.int32),
            np.empty(total, np.int32),
            np.empty(total),
            np.empty(total),
            np.empty(total),
            np.empty(total),
            np.empty((total if len(self._scorer.drift_variances) else 0, 2, PROCESSES)),
            np.empty((count, size), np.float32),
            np.empty((count, size), np.float32),
            np.empty(count),
            np.empty(count),
            np.empty((count if roots else 1, size, size)),
        )
        fold_kernels.fold(
            *(self._priors, self._scorer, _as(starts, np.int32), _as(events.items, np.int32)),
            *(_as(events.ratings), _as(events.times), _as(people.users, np.int32)),
            *(_as(which, np.int64), people.trained and not roots, out),
            np.empty(self._catalogue, np.int32),
            np.empty((4, size)),
            np.empty((PROCESSES + 2, PROCESSES)),
        )
        return out

    def guess(
        self, folded: Folded, people: np.ndarray, items: np.ndarray, times: np.ndarray
    ) -> np.ndarray:
        out, marks = np.empty((3, len(items))), np.zeros((self._marked, 2), np.float32)
        pairs = _as(people, np.int64), _as(items, np.int64), _as(times, np.float64)
        pair_kernels.guess(self._scorer, folded, *pairs, marks, out)
        return out

    def chances(self, guesses: np.ndarray, cut: float) -> np.ndarray:
        out = np.empty(guesses.shape[1])
        pair_kernels.exceed(guesses, cut, out)
        return out

    def effects(
        self, folded: Folded, people: np.ndarray, items: np.ndarray
    ) -> tuple[csr_array, np.ndarray]:
        """Pairs × rated items, with sorted columns, and the rating behind each cell."""
        counts = np.diff(folded.starts)
        owners = np.arange(len(counts), dtype=np.int64).repeat(counts)
        order = np.argsort(owners << 32 | folded.items[: len(owners)])
        starts = np.append(0, counts[people].cumsum())
        values, ratings, columns = (np.empty(starts[-1], kind) for kind in (float, float, np.int32))
        pairs = _as(people, np.int64), _as(items, np.int64)
        scratch = np.zeros(self._marked, np.float32), np.empty(self._size)
        pair_kernels.effects(
            self._scorer, folded, *pairs, order, *scratch, values, columns, ratings
        )
        return csr_array((values, columns, starts), (len(items), self._catalogue)), ratings

    def agreements(self, folded: Folded, links: csr_array) -> np.ndarray:
        marks, out = (np.zeros((rows, 2), np.float32) for rows in (self._catalogue, links.nnz))
        cells = _as(links.indptr, np.int32), _as(links.indices, np.int32)
        pair_kernels.agree(folded, *cells, marks, out)
        return out


def _priors(factors: Factors) -> Priors:
    users, new, size = factors.users, factors.newcomer, factors.rank + 1
    nothing = np.empty((0, size))
    return bundled(
        Priors,
        offset=factors.offset,
        spread=factors.spread or 1,
        item_variances=nothing if factors.item_variances is None else factors.item_variances,
        precision=factors.precision,
        prior_means=factors.prior_means,
        means=users.means,
        variances=users.variances,
        noise=users.noise,
        novelty=users.novelty,
        new_mean=new.mean,
        new_precision=new.precision,
        new_noise=new.noise,
        pull=nothing if new.pull is None else new.pull,
        centre=np.zeros(size) if new.centre is None else new.centre,
        activity=np.zeros((2, size)) if new.activity is None else new.activity,
        feature_strength=new.feature_strength,
        novelty_strength=new.novelty_strength,
        noise_strength=new.noise_strength,
        settled_count=new.settled_count or np.inf,
    )


def _scorer(factors: Factors, drift: Drift | None, neighbours: Neighbours | None) -> Scorer:
    mean, covariance, noise = factors.obscure_items
    drift = drift or Drift(variances=())
    neighbours = neighbours or Neighbours(csr_array((1, 1)))
    return bundled(
        Scorer,
        items=factors.items,
        item_noise=factors.item_noise,
        audience=factors.newcomer.audience,
        obscure_mean=mean,
        obscure_covariance=covariance,
        obscure_noise=noise,
        drift_variances=drift.variances,
        lifetimes=drift.lifetimes,
        pinning=drift.pinning,
        neighbour_starts=neighbours.weights.indptr,
        neighbours=neighbours.weights.indices,
        neighbour_weights=neighbours.weights.data,
        damping=neighbours.damping,
        strength=neighbours.strength,
    )
