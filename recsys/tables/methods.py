"""The ways to fill a table. Each settles its own rank or shrinkage on held-out cells."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.sparse import coo_array

from recsys.completion import impute, memory
from recsys.completion.problem import Problem
from recsys.completion.search import descend
from recsys.completion.selection import Fold, choose
from recsys.completion.solvers import SOLVERS
from recsys.errors import RecsysError
from recsys.progress import Progress
from recsys.tables.gaussian import MOST_STEPS, Gaussian, fit_gaussian
from recsys.tables.holdout import HiddenCells, stored_cells
from recsys.tables.low_rank import LowRank
from recsys.tables.trees import PILOT_TREES, Corrected, correct

SHRINKAGE = 0.1
"""Pseudo-rows for each column, where the search starts. The best ran from 0.002 to 2."""
SHRINKAGE_STEP = 4.0
"""The error is flat within this factor of the best."""
SHRINKAGE_PRIOR = 4.0
"""The deviance that a step from the start must gain: χ² at 5%, as few cells mislead."""
SHRINKAGE_RANGE = (1e-3, 30.0)
"""Below it EM crawls. Above it the fills are the columns' means."""
TREES = 64
"""Three times as many gained 0.1%."""
MOST_TREE_COLUMNS = 100
"""Each column costs an E-step, and a few tries rarely find the right one among more."""


@dataclass(frozen=True)
class Fit:
    model: Gaussian | Corrected | LowRank
    """For new rows."""
    fills: np.ndarray
    variances: np.ndarray
    mse: float
    """On the known cells."""
    objective: list[float]
    converged: bool


@dataclass(frozen=True)
class Method:
    name: str
    rank: int
    fit: Callable[[np.ndarray], Fit]
    trials: list[Fit]
    """A fit for each holdout."""
    curve: list[dict[str, float]]
    """The held-out error at each rank that was tried."""


def gaussian_method(
    width: int, holdouts: list[HiddenCells], rank: int | None, seed: int, progress: Progress
) -> Method:
    """With a stated rank, it is probabilistic PCA of that rank and no more."""

    def finish(rows: np.ndarray, gaussian: Gaussian, objective: list[float], trees: int) -> Fit:
        grows = rank is None and 1 < width <= MOST_TREE_COLUMNS
        model = correct(gaussian, rows, trees, seed) if grows else gaussian
        mse = float(np.mean(gaussian.residuals(rows)[~np.isnan(rows)] ** 2))
        return Fit(model, *model.predict(rows), mse, objective, len(objective) < MOST_STEPS)

    @cache
    def tried(shrinkage: float) -> list[tuple[Gaussian, list[float]]]:
        progress("Validating the Gaussian", tried.cache_info().currsize / 8)
        return [fit_gaussian(holdout.rows, shrinkage, rank) for holdout in holdouts]

    def loss(shrinkage: float) -> float:
        """In logs, so that columns of noise cannot outvote one that follows exactly from others."""
        if not SHRINKAGE_RANGE[0] <= shrinkage <= SHRINKAGE_RANGE[1]:
            return np.inf
        squares, counts = np.zeros((2, width))
        for holdout, (gaussian, _) in zip(holdouts, tried(shrinkage), strict=True):
            errors = holdout.errors(gaussian.predict(holdout.rows)[0])
            squares += np.bincount(holdout.cells[1], errors**2, width)
            counts += np.bincount(holdout.cells[1], minlength=width)
        steps = np.log(shrinkage / SHRINKAGE) / np.log(SHRINKAGE_STEP)
        return counts @ np.log(squares + 1e-12) + SHRINKAGE_PRIOR * steps**2

    best = descend(loss, SHRINKAGE, step=SHRINKAGE_STEP)
    return Method(
        "gaussian",
        width - 1 if rank is None else rank,
        lambda rows: finish(rows, *fit_gaussian(rows, best, rank), TREES),
        [
            finish(holdout.rows, *fitted, PILOT_TREES)
            for holdout, fitted in zip(holdouts, tried(best), strict=True)
        ],
        [],
    )


def solver_method(
    name: str, holdouts: list[HiddenCells], rank: int | None, seed: int, progress: Progress
) -> Method:
    """One of the ratings' solvers, with rows for users and columns for items."""
    printed = name == "impute"
    solver = replace(SOLVERS[name], fit=impute.fit_table) if printed else SOLVERS[name]

    def problem_of(rows: np.ndarray) -> Problem:
        # Which cells of a table are empty says nothing about the values, so there is no embedding.
        problem = Problem(stored_cells(rows), embedding=0, seed=seed, as_given=printed)
        memory.require(solver, problem, rank or 0)
        return problem

    if holdouts and (rank is None or solver.setting or solver.rescue):
        folds = [
            Fold(problem_of(each.rows), coo_array((each.truth, each.cells), each.rows.shape))
            for each in holdouts
        ]
        choice = choose(solver, folds, rank, progress)
        chosen, setting, curve = choice.rank, choice.setting, choice.curve
    elif rank is None or solver.setting:
        raise RecsysError(
            f"There are too few values to choose the settings of {name} by.",
            solver="Give more, or choose auto",
        )
    else:
        chosen, setting, curve = rank, solver.first_guess, []

    def fit(rows: np.ndarray) -> Fit:
        problem = problem_of(rows)
        solution = solver.fit(problem, chosen, setting, lambda done: progress("Filling", done))
        offset, spread = problem.units
        users, items = solution.users.astype(np.float64), solution.items.astype(np.float64)
        mean, loadings = offset + spread * items[:, 0], spread * items.T
        loadings[0] = spread  # a row's bias is a factor on which every column loads alike
        fills = mean + users @ loadings
        mse = float(np.nanmean((fills - rows) ** 2))
        # New rows are taken to be spread like the fitted ones.
        _, sizes, axes = np.linalg.svd(users - users.mean(axis=0), full_matrices=False)
        root = sizes[:, None] * axes / np.sqrt(len(users))
        model = LowRank(fills.mean(axis=0), root @ loadings, mse)
        return Fit(
            model, fills, model.predict(rows)[1], mse, solution.objective, solution.converged
        )

    return Method(name, chosen, fit, [fit(holdout.rows) for holdout in holdouts], curve)
