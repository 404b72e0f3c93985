"""The rating model and its people as the kernels see them.

Ratings are standardised throughout, unless a field says otherwise.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numba import float32, float64, int32
from scipy.sparse import csr_array

from recsys.completion.drift import PROCESSES, Drift
from recsys.completion.factors import Factors
from recsys.completion.neighbours import Neighbours
from recsys.compute.jit import bundled, reads, writes

Number = Annotated[float, float64]
Indices = Annotated[np.ndarray, reads(int32)]
Column = Annotated[np.ndarray, reads(float32)]
Table = Annotated[np.ndarray, reads(float32, 2)]
Vector = Annotated[np.ndarray, reads(float64)]
Matrix = Annotated[np.ndarray, reads(float64, 2)]


class Priors(NamedTuple):
    """What solving for a person takes; see `Factors`. A table that a model lacks has no rows."""

    item_variances: Table
    precision: Matrix
    prior_means: Table
    means: Table
    variances: Table
    noise: Column
    novelty: Column
    new_mean: Vector
    new_precision: Matrix
    new_noise: Number
    pull: Table
    centre: Vector
    activity: Matrix
    feature_strength: Number
    novelty_strength: Number
    noise_strength: Number
    settled_count: Number

    @classmethod
    def of(cls, factors: Factors) -> "Priors":
        users, new, size = factors.users, factors.newcomer, factors.rank + 1
        nothing = np.empty((0, size))
        return bundled(
            cls,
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


class Predictor(NamedTuple):
    """What predicting for a solved person takes; see `Factors`, `Drift` and `Neighbours`."""

    offset: Number
    spread: Number
    liked_cut: Number
    """On the ratings' own scale."""
    items: Table
    item_noise: Column
    audience: Column
    obscure_mean: Vector
    obscure_covariance: Matrix
    obscure_noise: Number
    drift_variances: Vector
    lifetimes: Vector
    pinning: Number
    neighbour_starts: Indices
    neighbours: Indices
    neighbour_weights: Column
    damping: Number
    strength: Number

    @classmethod
    def of(
        cls, factors: Factors, liked_cut: float, drift: Drift | None, neighbours: Neighbours | None
    ) -> "Predictor":
        mean, covariance, noise = factors.obscure_items
        drift = drift or Drift(variances=())
        neighbours = neighbours or Neighbours(csr_array((1, 1)))
        return bundled(
            cls,
            offset=factors.offset,
            spread=factors.spread,
            liked_cut=liked_cut,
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


class Folded(NamedTuple):
    """Some people, solved. Person p has the ratings from `starts[p]` to `starts[p + 1]`."""

    starts: Annotated[np.ndarray, writes(int32)]
    items: Annotated[np.ndarray, writes(int32)]
    ratings: Annotated[np.ndarray, writes(float64)]
    """The latest of each item, oldest first, on their own scale."""
    times: Annotated[np.ndarray, writes(float64)]
    pulls: Annotated[np.ndarray, writes(float64)]
    """ω (y − c): a rating adds this times its item's z to the right-hand side."""
    errors: Annotated[np.ndarray, writes(float64)]
    """What the factors and the drift leave."""
    drifts: Annotated[np.ndarray, writes(float64, 3)]
    """The smoother's sums at each rating, which `drift_kernels.py` describes."""
    means: Annotated[np.ndarray, writes(float32, 2)]
    variances: Annotated[np.ndarray, writes(float32, 2)]
    noise: Annotated[np.ndarray, writes(float64)]
    novelty: Annotated[np.ndarray, writes(float64)]
    roots: Annotated[np.ndarray, writes(float64, 3)]
    """The Cholesky factor of each one's precision, or else of the last that was solved."""
    work: Annotated[np.ndarray, writes(float64, 2)]
    """Scratch space for one person's solve, and then for their smoother."""

    @classmethod
    def empty(cls, predictor: Predictor, people: int, ratings: int, roots: bool) -> "Folded":
        size = predictor.items.shape[1]
        return cls(
            starts=np.empty(people + 1, np.int32),
            items=np.empty(ratings, np.int32),
            ratings=np.empty(ratings),
            times=np.empty(ratings),
            pulls=np.empty(ratings),
            errors=np.empty(ratings),
            drifts=np.empty((ratings if len(predictor.drift_variances) else 0, 2, PROCESSES)),
            means=np.empty((people, size), np.float32),
            variances=np.empty((people, size), np.float32),
            noise=np.empty(people),
            novelty=np.empty(people),
            roots=np.empty((people if roots else 1, size, size)),
            work=np.empty((PROCESSES + 2, max(size, PROCESSES))),
        )
