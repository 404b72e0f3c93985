"""From a solver's solution to the factors that everything downstream works with."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from recsys.completion.axes import Axes, principal_axes
from recsys.completion.factors import Factors, Newcomer, UserPosterior, covariance_of
from recsys.completion.problem import Posterior, Problem, Solution
from recsys.compute import slabs

AUDIENCE_DAMPING = 5.0
"""With this many raters, their leaning towards an item counts half."""
OBSCURE_DAMPING = 50.0
"""A few rarely rated items say little about an unknown one."""
FEWEST_TO_SETTLE = 60.0
"""A shorter history may be just the first few ratings that came to mind."""


def axes_of(problem: Problem, solution: Solution) -> Axes:
    return principal_axes(solution.users, solution.items, *problem.counts)


def finish(
    problem: Problem, solution: Solution, noise: float = 1.0, rank: int | None = None
) -> Factors:
    """Turn to principal axes, keep the first `rank`, and work out how sure each prediction is.

    `noise` is the noise variance for a solver that learns none.
    """
    axes, posterior = axes_of(problem, solution), solution.posterior
    back = axes.of_items[:-1, :-1]
    precision = back @ solution.precision @ back.T
    if rank is not None and rank + 1 < len(precision):
        axes, precision = (
            axes.cut(rank),
            np.linalg.inv(np.linalg.inv(precision)[: rank + 1, : rank + 1]),
        )
    users, items = axes.users(solution.users), axes.items(solution.items)
    squares, item_variances = np.square(items), None
    if posterior is None:
        noises, precision = np.full(len(users), noise, np.float32), precision / noise
    else:
        turn = axes.of_items[[-1, *range(1, len(precision))]]
        moments = _expected(posterior.item_table, turn[:, :, None] * turn[:, None])
        noises, item_variances = 1 / posterior.noise_precision, np.maximum(moments - squares, 0)
        squares += item_variances
    squares[:, 0] = 1

    information = problem.grid.users.sums(squares) / noises[:, None]
    variances = (1 / (np.diag(precision) + information)).astype(np.float32)
    rated = problem.counts[0] > 0
    average = users[rated].mean(axis=0, dtype=np.float64)
    factors = Factors(
        *problem.units,
        users=UserPosterior(users, variances, noises, novelty=(~rated).astype(np.float32)),
        items=items,
        item_noise=np.zeros(len(items), np.float32),
        item_counts=problem.counts[1],
        precision=precision,
        newcomer=Newcomer(
            average, precision, float(noises[rated].mean()), np.zeros_like(items[:, 0])
        ),
        item_variances=item_variances,
        obscure_damping=OBSCURE_DAMPING,
    )
    if posterior is not None:
        factors = _with_posterior(factors, posterior, axes, problem)
    if problem.rough:  # its users are only ever looked up, and never solved again
        return replace(factors, prior_means=users)
    return anchored(factors, problem.ratings)


def anchored(factors: Factors, ratings: csr_array) -> Factors:
    """Find the prior means under which each user's row is just what the fold-in finds.

    They make up for the items' covariances, of which only the diagonals are kept, and for what a
    solver without priors did.
    """
    from recsys.compute.residuals import gradients

    own, variances = factors.users, factors.item_variances
    if variances is None:
        variances = np.zeros_like(factors.items)
    units = factors.offset, factors.spread or 1
    slopes = gradients(ratings, units, own.means, factors.items, variances)
    shifts = np.linalg.solve(factors.precision, (slopes / own.noise[:, None]).T).T
    return replace(factors, prior_means=(own.means + shifts).astype(np.float32))


def _with_posterior(
    factors: Factors, posterior: Posterior, axes: Axes, problem: Problem
) -> Factors:
    features, weights, counts = posterior.user_features, posterior.user_weights, problem.counts[0]
    prior_means = axes.users(features.values @ weights.astype(np.float32))
    # A newcomer's features are mostly unknown, so what they would explain is part of the variance.
    covariance = np.linalg.inv(factors.precision) + covariance_of(prior_means[counts > 0])
    turned, raters = weights @ axes.of_users[:-1, :-1].T, problem.grid.items
    per_embedding, per_log_count = turned[1:-1], turned[-1]
    at_one = turned[0] + axes.of_users[:-1, -1] - features.usual_log_count * per_log_count
    leanings = raters.sums((prior_means - factors.newcomer.mean)[:, 1:])
    audience = (leanings * factors.items[:, 1:]).sum(axis=1) / (raters.counts + AUDIENCE_DAMPING)
    newcomer = replace(
        factors.newcomer,
        audience=audience.astype(np.float32),
        precision=np.linalg.inv(covariance),
        pull=features.projection @ per_embedding.astype(np.float32),
        centre=features.centre @ per_embedding,
        activity=np.stack([at_one, per_log_count]),
        settled_count=max(float(np.median(counts[counts > 0])), FEWEST_TO_SETTLE),
    )

    # An item's noise is the variance of x·t over its posterior, for a typical user's x.
    x = np.append(newcomer.mean, 1)
    typical = np.pad(covariance, (0, 1)) + np.outer(x, x)
    t = np.hstack([np.ones_like(factors.items[:, :1]), np.roll(factors.items, -1, axis=1)])
    whole = _expected(posterior.item_table, (axes.of_items.T @ typical @ axes.of_items)[None])
    item_noise = whole[:, 0] - (t @ typical.astype(np.float32) * t).sum(axis=1)
    return replace(factors, item_noise=np.maximum(item_noise, 0), newcomer=newcomer)


def _expected(table: np.ndarray, forms: np.ndarray) -> np.ndarray:
    """E[tᵀAt] for each row of a table of second moments, and each symmetric A of `forms`."""
    weights = slabs.cut(slabs.pack(forms * (2 - np.eye(forms.shape[1]))))
    total = np.zeros((table.shape[1], len(forms)), np.float32)
    for slab, strip in zip(table, weights, strict=True):
        total += slab @ strip.T
    return total
