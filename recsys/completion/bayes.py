"""Variational Bayes: alternating least squares in which every row keeps its covariance.

Every step lowers one objective, the free energy, and that includes the steps that learn the priors
and the noise. So there is no penalty to tune. `docs/methods.md` has the equations. After Lim and
Teh, "Variational Bayesian approach to movie rating prediction" (2007).
"""

from itertools import count
from typing import Any

import numpy as np
from scipy.linalg import eigh

from recsys.completion.factors import NOISE_STRENGTH
from recsys.completion.problem import Posterior, Problem, Report, Solution
from recsys.completion.start import starting_items
from recsys.compute.blocks import Rows
from recsys.compute.halfsweep import Prior, Totals, half_sweep, means_of, new_table, table_of
from recsys.dataset.splits import SMALL

MOST_PRECISION = 1e4
"""Beyond this, noiseless ratings exhaust float32."""
START_PRECISION = 10.0
"""Of the first priors. Looser ones cost a sweep."""
THIN_START_PRECISION = 4.0
"""With few ratings for each row, tighter ones prune real factors."""
HELD_PRECISION = 10.0
"""Of the noise, while it is held low so that weak factors can form."""
FEATURE_PENALTY = 10.0
"""Keeps a prior from fitting the rows of a small set by their features alone."""
OVERSHOOT = 0.6
"""Steps go past their optimum by this share of their length, which saves most of the sweeps.
Below 1, a step on a quadratic still lowers it."""
PRECISION_OVERSHOOT = 0.95
"""The same for a precision that rises, as spare factors die slowly."""
TOLERANCE = 5e-4
"""Once a sweep lowers the free energy by less for each rating, held-out error has settled."""
LARGE_SLACK = 3.0
"""On large data the refit goes on from validation's fit, so each may stop this much sooner."""
MOST_SWEEPS = 60
"""Few fits need half as many."""


def fit(problem: Problem, rank: int, held_sweeps: float, report: Report) -> Solution:
    """The first `held_sweeps` take the noise to be small.

    On thin data that keeps weak factors from being pruned as noise before they have formed.
    """
    grid, (user_features, item_features) = problem.grid, problem.features
    counts = grid.users.counts
    first = np.eye(rank + 1)
    first *= THIN_START_PRECISION if problem.thin else START_PRECISION
    users = _Side(grid.users, user_features.values, first)
    items = _Side(grid.items, item_features.values, first)
    relative, held = np.ones(len(counts)), int(held_sweeps)
    noise_precision = np.full(len(counts), HELD_PRECISION if held else 1, np.float32)
    users.table = new_table(len(counts), rank)
    if (start := problem.start) and start.item_variances is not None:
        users.resume(start.users.means, start.users.variances)
        items.table = table_of(*items.resume(start.items, start.item_variances))
        noise_precision[:] = 1 / start.newcomer.noise
        noise_precision[: len(start.users.noise)] = 1 / start.users.noise
        relative = noise_precision / noise_precision.mean(dtype=np.float64)
    else:
        items.table = table_of(starting_items(problem, rank))
    objective: list[float] = []
    item_energy = done = 0.0
    slack = 1.0
    if problem.ratings.nnz > SMALL and not problem.thin and (problem.rough or problem.start):
        slack = LARGE_SLACK
    if problem.rough:  # with more numbers than ratings, the last sweeps just shrink spare factors
        slack = max(slack, (rank + 1) / problem.density)
    tolerance = slack * TOLERANCE

    for sweep in count():
        totals = users.solve(items, row_weights=noise_precision)
        overshoot = OVERSHOOT if sweep else 0.0
        prior, user_energy = users.learn(totals, overshoot)
        errors = np.maximum(totals.errors, counts / MOST_PRECISION)
        shared = HELD_PRECISION
        if sweep >= held:
            shared = counts.sum() / (relative @ errors)
            relative = (NOISE_STRENGTH + counts) / (NOISE_STRENGTH + shared * errors)
        noise_energy = _noise_energy(errors, counts, shared, relative)
        if sweep:
            objective.append((user_energy + item_energy + noise_energy) / counts.sum())
        nearness = _nearness(objective[held:], tolerance)
        share = sweep / problem.sweeps if problem.sweeps else (sweep - held) / MOST_SWEEPS
        done = max(done, share, 0 if problem.sweeps else nearness)
        report(done)
        if done == 1:  # the users' rows stay the exact solution for the prior and noise we keep
            break
        users.prior, noise_precision = prior, (shared * relative).astype(np.float32)
        totals = items.solve(users, column_weights=noise_precision, overshoot=overshoot)
        items.prior, item_energy = items.learn(totals, overshoot)

    return Solution(
        means_of(users.table, rank),
        means_of(items.table, rank),
        users.prior.precision,
        objective,
        Posterior(noise_precision, items.table, user_features, users.prior.weights),
        converged=nearness == 1,
    )


class _Side:
    """The users or the items, part-way through a fit."""

    table: np.ndarray

    def __init__(self, rows: Rows, features: np.ndarray, precision: np.ndarray) -> None:
        self.rows, self.features = rows, features
        rated = features[rows.counts > 0].astype(np.float64)
        width = features.shape[1]
        self.rated = len(rated)
        self.gram = rated.T @ rated + FEATURE_PENALTY * np.eye(width)
        self.regression = np.linalg.inv(self.gram)
        self.prior = Prior(np.zeros((width, len(precision))), precision)

    def resume(self, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Learn the prior from an earlier fit's rows, and return them with any new ones added."""
        new, rated = len(self.features) - len(means), self.rows.counts > 0
        variances = np.vstack([variances, np.tile(means.var(0) + variances.mean(0), (new, 1))])
        means = np.pad(means, ((0, new), (0, 0)), "mean")
        rows = means[rated].astype(np.float64)
        moment = rows.T @ rows + np.diag(variances[rated].sum(axis=0, dtype=np.float64))
        self.prior = self.learn(Totals(np.empty(0), moment, self.features[rated].T @ rows, 0), 0)[0]
        return means, variances

    def solve(self, other: "_Side", **options: Any) -> Totals:
        return half_sweep(self.rows, other.table, self.table, self.features, self.prior, **options)

    def learn(self, totals: Totals, overshoot: float) -> tuple[Prior, float]:
        """A prior that explains the solved rows better, and this side's free energy under it."""
        old, size = self.prior, len(totals.second_moment)
        best = self.regression @ totals.cross
        beyond = overshoot * (best - old.weights)
        scatter = totals.second_moment - totals.cross.T @ best + beyond.T @ self.gram @ beyond
        scatter = (scatter + scatter.T) / 2 + np.eye(size)
        # Along these axes the best precision is 1 and the old one is `ratios`. Spare factors die
        # slowly, so a precision that rises goes nearly twice as far; that still lowers the energy.
        ratios, axes = eigh(old.precision, (self.rated + size) * np.linalg.inv(scatter))
        roots = (self.rated + size) * np.linalg.solve(scatter, axes)
        further = PRECISION_OVERSHOOT * np.maximum(1 - ratios, 0) if overshoot else 0
        precision = roots * (1 + further) @ roots.T
        energy = np.sum(precision * scatter) - (self.rated + size) * np.linalg.slogdet(precision)[1]
        return Prior(best + beyond, precision), (energy - totals.log_determinant) / 2


def _noise_energy(
    errors: np.ndarray, counts: np.ndarray, shared: float, relative: np.ndarray
) -> float:
    """The free energy of the misfit, where each user's precision is `shared` times `relative`."""
    misfit = shared * relative @ errors - counts @ np.log(shared * relative)
    return float(misfit + NOISE_STRENGTH * (relative - np.log(relative) - 1).sum()) / 2


def _nearness(objective: list[float], tolerance: float) -> float:
    """1 when it has converged, and until then a guess at the share of the sweeps that is done."""
    if len(objective) < 2:
        return 0.0
    return float(np.sqrt(tolerance / max(objective[-2] - objective[-1], tolerance)))
