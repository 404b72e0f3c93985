"""From a solver's solution to the factors that everything downstream works with."""

from dataclasses import replace

import numpy as np

from recsys.completion.axes import Axes, principal_axes
from recsys.completion.factors import Factors, Newcomer, UserPosterior, covariance_of
from recsys.completion.problem import Posterior, Problem, Solution
from recsys.compute import slabs
from recsys.compute.blocks import Rows, multiply
from recsys.compute.threads import parallel, spans

AUDIENCE_DAMPING = 5.0


def axes_of(problem: Problem, solution: Solution) -> Axes:
    return principal_axes(solution.users, solution.items, *problem.counts)


def finish(problem: Problem, solution: Solution, noise: float = 1.0) -> Factors:
    """Turn to principal axes, and work out how sure each prediction is.

    `noise` is the noise variance for a solver that learns none.
    """
    axes, posterior = axes_of(problem, solution), solution.posterior
    users, items = axes.users(solution.users), axes.items(solution.items)
    back = axes.of_items[:-1, :-1]
    precision = back @ solution.precision @ back.T
    squares = np.square(np.hstack([np.ones_like(items[:, :1]), items[:, 1:]]))
    if posterior is None:
        noises, moments = np.full(len(users), noise, np.float32), None
        precision /= noise
    else:
        noises, moments = 1 / posterior.noise_precision, _turned(posterior.item_table, axes)
        squares = moments[:, slabs.places(len(precision) + 1).diagonal()[:-1]]

    information = multiply(problem.grid.users, squares, pattern=True) / noises[:, None]
    variances = (1 / (np.diag(precision) + information)).astype(np.float32)
    rated = problem.counts[0] > 0
    average = users[rated].mean(axis=0, dtype=np.float64)
    factors = Factors(
        *problem.units,
        users=UserPosterior(users, variances, noises, novelty=np.zeros_like(noises)),
        items=items,
        item_noise=np.zeros(len(items), np.float32),
        item_counts=problem.counts[1],
        precision=precision,
        newcomer=Newcomer(
            average, precision, float(noises[rated].mean()), np.zeros_like(items[:, 0])
        ),
    )
    if posterior is None or moments is None:
        return factors
    return _with_posterior(factors, posterior, moments, axes, problem.grid.items)


def _with_posterior(
    factors: Factors, posterior: Posterior, moments: np.ndarray, axes: Axes, raters: Rows
) -> Factors:
    features, weights = posterior.user_features, posterior.user_weights
    prior_means = axes.users(features.values @ weights.astype(np.float32))
    # A newcomer's features are mostly unknown, so what they would explain is part of the doubt.
    covariance = np.linalg.inv(factors.precision) + covariance_of(prior_means)
    per_embedding = weights[1 : 1 + len(features.centre)] @ axes.of_users[:-1, :-1].T
    leanings = multiply(raters, (prior_means - factors.newcomer.mean)[:, 1:], pattern=True)
    audience = (leanings * factors.items[:, 1:]).sum(axis=1) / (raters.counts + AUDIENCE_DAMPING)
    newcomer = replace(
        factors.newcomer,
        audience=audience.astype(np.float32),
        precision=np.linalg.inv(covariance),
        pull=features.projection @ per_embedding.astype(np.float32),
        centre=features.centre @ per_embedding,
    )

    # Doubt about an item is the variance of x·t over its posterior, for a typical user's x.
    x = np.append(newcomer.mean, 1)
    typical = np.pad(covariance, (0, 1)) + np.outer(x, x)
    t = np.hstack([factors.regressors, factors.items[:, :1]])
    doubled = slabs.pack(2 * typical - np.diag(typical.diagonal())).astype(np.float32)
    item_noise = moments @ doubled - (t @ typical.astype(np.float32) * t).sum(axis=1)
    return replace(
        factors,
        item_noise=np.maximum(item_noise, 0),
        newcomer=newcomer,
        prior_means=prior_means,
        item_moments=moments,
    )


def _turned(table: np.ndarray, axes: Axes) -> np.ndarray:
    """The items' second moments in the new axes, a packed row each."""
    turn = axes.of_items.astype(np.float32)
    moments = np.empty((table.shape[1], slabs.packed_size(len(turn))), np.float32)

    def turn_rows(rows: slice) -> None:
        packed = slabs.join(table[:, rows], moments.shape[1])
        moments[rows] = slabs.pack(turn @ slabs.unpack(packed) @ turn.T)

    parallel(turn_rows, spans(len(moments), 256))
    return moments
