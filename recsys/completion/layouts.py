"""The rating model and its people as the kernels see them. All is in standardised ratings."""

from typing import Annotated, NamedTuple

import numpy as np
from numba import float32, float64, int32

from recsys.compute.jit import reads, writes

Number = Annotated[float, float64]
Indices = Annotated[np.ndarray, reads(int32)]
Column = Annotated[np.ndarray, reads(float32)]
Table = Annotated[np.ndarray, reads(float32, 2)]
Vector = Annotated[np.ndarray, reads(float64)]
Matrix = Annotated[np.ndarray, reads(float64, 2)]


class Priors(NamedTuple):
    """What solving for a person takes; see `Factors`. A table that a model lacks has no rows."""

    offset: Number
    spread: Number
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


class Scorer(NamedTuple):
    """What predicting for a solved person takes; see `Factors`, `Drift` and `Neighbours`."""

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
    moods: Annotated[np.ndarray, writes(float64, 3)]
    means: Annotated[np.ndarray, writes(float32, 2)]
    variances: Annotated[np.ndarray, writes(float32, 2)]
    noise: Annotated[np.ndarray, writes(float64)]
    novelty: Annotated[np.ndarray, writes(float64)]
    roots: Annotated[np.ndarray, writes(float64, 3)]
    """The Cholesky factor of each one's precision, or else of the last that was solved."""
