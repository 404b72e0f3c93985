"""Variational Bayes: alternating least squares in which every row keeps its covariance.

Every step lowers one objective, the free energy, and that includes the steps that learn the priors
and the noise. So there is no penalty to tune. `docs/methods.md` has the equations. After Lim and
Teh, "Variational Bayesian approach to movie rating prediction" (2007).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from recsys.completion.factors import NOISE_STRENGTH
from recsys.completion.problem import Posterior, Problem, Report, Solution
from recsys.completion.start import starting_items
from recsys.compute.blocks import Block, Grid
from recsys.compute.halfsweep import (
    Prior,
    Totals,
    add_item_sums,
    means_of,
    solve_rows,
    sum_columns,
    table_of,
    user_sums,
)
from recsys.compute.svd import inner_products
from recsys.dataset.splits import SMALL

MOST_PRECISION = 1e4
"""Beyond this, noiseless ratings exhaust float32."""
START_PRECISION = 10.0
"""The first priors have this precision. Looser ones cost a sweep."""
THIN_START_PRECISION = 4.0
"""With few ratings for each row, tighter ones prune real factors."""
HELD_PRECISION = 10.0
"""The noise has this precision while it is held low, so that weak factors can form."""
FEATURE_PENALTY = 10.0
"""Keeps a prior from fitting the rows of a small set by their features alone."""
OVERSHOOT = 0.6
"""Steps go past their optimum by this share of their length, which saves most of the sweeps.
Below 1, a step on a quadratic still lowers it."""
PRECISION_OVERSHOOT = 0.95
"""A precision that rises goes further still, as spare factors die slowly."""
TOLERANCE = 5e-4
"""Once a sweep lowers the free energy by less for each rating, held-out error has settled."""
LARGE_SLACK = 3.0
"""On large data the refit goes on from validation's fit, so each may stop this much sooner."""
MOST_SWEEPS = 60
"""Few fits need half as many."""
WARM_UP_PARTS = 10, 10, 10, 10, 10, 10, 5, 5, 3, 3
"""On very many ratings, each of the first sweeps reads only one in so many blocks of users."""
LOOSE_SWEEPS = 3
"""So many of those leave the priors loose, so that no factor is pruned before it has formed."""
SWEEPS_AFTER_WARM_UP = 2
"""Enough to choose a rank by. If they do not converge, the refit goes on until it does."""


def fit(problem: Problem, rank: int, held_sweeps: float, report: Report) -> Solution:
    """The first `held_sweeps` take the noise to be small.

    On thin data that keeps weak factors from being pruned as noise before they have formed.
    """
    grid, (user_features, item_features) = problem.grid, problem.features
    first, held = np.eye(rank + 1), int(held_sweeps)
    first *= THIN_START_PRECISION if problem.thin else START_PRECISION
    users = _Side(problem.counts[0], user_features.values, first)
    items = _Side(problem.counts[1], item_features, first)
    precisions = np.full(len(users.counts), HELD_PRECISION if held else 1, np.float32)
    last = problem.sweeps
    if (start := problem.start) and start.item_variances is not None:
        users.resume(start.users.means, start.users.variances)
        table = table_of(*items.resume(start.items, start.item_variances))
        precisions[:] = 1 / start.newcomer.noise
        precisions[: len(start.users.noise)] = 1 / start.users.noise
    else:
        table = table_of(starting_items(problem, rank))
        for turn, blocks in enumerate(samples := _warm_up_samples(problem)):
            table = _warmed_up(grid, blocks, table, users, items, precisions)
            for side in (users, items) if turn < LOOSE_SWEEPS else ():
                side.prior = replace(side.prior, precision=first)
        if samples and problem.rough:
            last = SWEEPS_AFTER_WARM_UP
    noise = _Noise.of(precisions, grid)
    objective: list[float] = []
    item_energy = done = 0.0
    slack = 1.0
    if problem.ratings.nnz > SMALL and not problem.thin and (problem.rough or problem.start):
        slack = LARGE_SLACK
    if problem.rough:  # with more numbers than ratings, the last sweeps just shrink spare factors
        slack = max(slack, (rank + 1) / problem.density)
    tolerance = slack * TOLERANCE

    for sweep in count():
        step = _UserStep(table, users.features, users.prior, noise, sweep < held)
        sums, parts = step.run(grid, sweep != last, keep=grid.engine.address is None)
        overshoot = OVERSHOOT if sweep else 0.0
        prior, user_energy = users.learn(Totals.of([part.totals for part in parts]), overshoot)
        newer, noise_energy = noise.learned(parts, grid, sweep < held)
        if sweep:
            objective.append(float(user_energy + item_energy + noise_energy) / noise.ratings)
        nearness = _nearness(objective[held:], tolerance)
        share = sweep / last if last else (sweep - held) / MOST_SWEEPS
        done = max(done, share, 0 if last else nearness)
        report(done)
        if done == 1:  # the users' rows stay the exact solution for the prior and noise we keep
            break
        users.prior, noise, earlier = prior, newer, means_of(table, rank)
        parts.clear()
        given = sums, items.counts, items.features, items.prior, noise.shared
        table, totals, _ = solve_rows(*given, overshoot=overshoot, earlier=earlier)
        items.prior, item_energy = items.learn(totals, overshoot)

    if parts[0].means is None:  # they were left on the workers, as this sweep might not be the last
        parts = step.run(grid, False, keep=True)[1]
    return Solution(
        np.concatenate([part.means for part in parts]),
        means_of(table, rank),
        users.prior.precision,
        objective,
        Posterior(noise.precisions(), table, user_features, users.prior.weights),
        converged=nearness == 1,
    )


def _warm_up_samples(problem: Problem) -> list[list[slice]]:
    """The blocks of users for each sweep of the warm-up. Most problems are too small for one."""
    if problem.parts == 1 or problem.sweeps:
        return []
    strides = (min(parts, problem.parts) for parts in WARM_UP_PARTS)
    return [problem.grid.blocks[turn % stride :: stride] for turn, stride in enumerate(strides)]


def _warmed_up(
    grid: Grid,
    blocks: list[slice],
    table: np.ndarray,
    users: "_Side",
    items: "_Side",
    precisions: np.ndarray,
) -> np.ndarray:
    """Sweep over some `blocks` of users as if they were everyone, and return the items' table.

    Far from the optimum, that gains nearly as much as a whole sweep (Hoffman and others,
    "Stochastic variational inference", 2013). It changes the priors and the noise's `precisions`.
    """
    noise = _Noise.of(precisions, grid)
    step = _UserStep(table, users.features, users.prior, noise, held=True)
    sums, parts = step.run(grid, True, keep=False, only=blocks)
    rows, misfit = np.r_[tuple(blocks)], sum(part.misfits[0] for part in parts)
    precisions[:] = users.counts[rows].sum() / misfit
    weight = noise.ratings / misfit  # the noise's precision, over the sample's share of the ratings
    table, totals, _ = solve_rows(sums, items.counts, items.features, items.prior, weight)
    sample = _Side(users.counts[rows], users.features[rows], users.prior.precision)
    users.prior = sample.learn(Totals.of([part.totals for part in parts]), 0)[0]
    items.prior = items.learn(totals, 0)[0]
    return table


class _Part(NamedTuple):
    """What one block of users gives back from a sweep."""

    totals: Totals
    relative: np.ndarray
    """Each user's new relative precision."""
    misfits: tuple[float, float]
    """Σ relative precision · expected squared error, with the old ones and with the new."""
    means: np.ndarray | None


@dataclass(frozen=True)
class _Noise:
    """A rating's precision is a `shared` level times its user's `relative` one."""

    shared: float
    relative: np.ndarray
    ratings: int
    elsewhere: dict[int, float]
    """For each block, by its first row, the misfit of all the others in the last sweep."""

    @classmethod
    def of(cls, precisions: np.ndarray, grid: Grid) -> "_Noise":
        shared, counts = float(precisions.mean(dtype=np.float64)), grid.users.counts
        misfits = [counts[rows].sum() / shared for rows in grid.blocks]
        return cls(shared, precisions / shared, int(counts.sum()), _elsewhere(misfits, grid))

    def precisions(self, rows: slice = slice(None)) -> np.ndarray:
        return self.shared * self.relative[rows]

    def relative_for(self, rows: slice, counts: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """The best for a block's users. Other blocks' errors count as in the last sweep."""
        shared = self.ratings / (self.elsewhere[rows.start] + self.relative[rows] @ errors)
        return ((NOISE_STRENGTH + counts) / (NOISE_STRENGTH + shared * errors)).astype(np.float32)

    def learned(self, parts: list[_Part], grid: Grid, held: bool) -> tuple["_Noise", float]:
        """The noise after a sweep, and the free energy of the misfit under it."""
        old, new = np.transpose([part.misfits for part in parts])
        shared = HELD_PRECISION if held else float(self.ratings / old.sum())
        relative = np.concatenate([part.relative for part in parts])
        logs = np.log(relative, dtype=np.float64)
        misfit = shared * new.sum() - grid.users.counts @ (np.log(shared) + logs)
        energy = float(misfit + NOISE_STRENGTH * (relative - logs - 1).sum()) / 2
        newer = replace(self, shared=shared, relative=relative, elsewhere=_elsewhere(new, grid))
        return newer, energy


def _elsewhere(misfits: Sequence[float], grid: Grid) -> dict[int, float]:
    others = np.sum(misfits) - np.array(misfits)
    return {rows.start: rest for rows, rest in zip(grid.blocks, others.tolist(), strict=True)}


@dataclass(frozen=True)
class _UserStep:
    """Solve a block of users, add its part to the items' sums, and drop its table."""

    item_table: np.ndarray
    features: np.ndarray
    prior: Prior
    noise: _Noise
    held: bool

    def run(
        self, grid: Grid, summing: bool, keep: bool, only: list[slice] | None = None
    ) -> tuple[np.ndarray, list[_Part]]:
        """The items' sums if `summing`, and each block's part, with its means if to `keep` them."""
        rank = len(self.prior.precision) - 1

        def work(block: Block, rows: slice, sums: np.ndarray) -> _Part:
            own = user_sums(block, self.item_table, rank), block.counts, self.features[rows]
            table, totals, errors = solve_rows(*own, self.prior, self.noise.precisions(rows))
            errors = np.maximum(errors + block.squares, block.counts / MOST_PRECISION)
            old = self.noise.relative[rows]
            new = old if self.held else self.noise.relative_for(rows, block.counts, errors)
            if summing:
                add_item_sums(block, table, sums, new)
            means = means_of(table, rank) if keep or not summing else None
            return _Part(totals, new, (old @ errors, new @ errors), means)

        return grid.visit(work, summing * sum_columns(rank), only=only)


class _Side:
    """The prior of the users or of the items, part-way through a fit."""

    def __init__(self, counts: np.ndarray, features: np.ndarray, precision: np.ndarray) -> None:
        self.counts, self.features = counts, features
        rated = features[counts > 0]
        width = features.shape[1]
        self.rated = len(rated)
        self.gram = inner_products(rated) + FEATURE_PENALTY * np.eye(width)
        self.regression = np.linalg.inv(self.gram)
        self.prior = Prior(np.zeros((width, len(precision))), precision)

    def resume(self, means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Learn the prior from an earlier fit's rows, and return them with any new ones added."""
        new, rated = len(self.features) - len(means), self.counts > 0
        variances = np.vstack([variances, np.tile(means.var(0) + variances.mean(0), (new, 1))])
        means = np.pad(means, ((0, new), (0, 0)), "mean")
        products, width = inner_products(np.hstack([self.features, means])[rated]), len(self.gram)
        moment = products[width:, width:] + np.diag(variances[rated].sum(axis=0, dtype=np.float64))
        self.prior = self.learn(Totals(moment, products[:width, width:], 0), 0)[0]
        return means, variances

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


def _nearness(objective: list[float], tolerance: float) -> float:
    """1 when it has converged, and until then a guess at the share of the sweeps that is done."""
    if len(objective) < 2:
        return 0.0
    return float(np.sqrt(tolerance / max(objective[-2] - objective[-1], tolerance)))
