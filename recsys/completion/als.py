"""Alternating ridge regression on the observed cells.

The objective is Σ error² + penalty · (Σ |user's row|² + Σ share · |item's row|²), for each rating.
"""

import numpy as np
from scipy.sparse import csr_array

from recsys.completion.problem import Problem, Report, Solution
from recsys.completion.start import starting_items
from recsys.compute.blocks import Rows
from recsys.compute.halfsweep import Prior, half_sweep, means_of, new_table, table_of
from recsys.compute.residuals import residuals

TOLERANCE = 1e-5
"""Stop when a sweep lowers the objective by less than this share of it."""


def fit(problem: Problem, rank: int, penalty: float, report: Report) -> Solution:
    grid, ratings = problem.grid, problem.standardised()
    shares = penalty_shares(problem.counts[1])
    prior = Prior(np.zeros((0, rank + 1)), penalty * np.eye(rank + 1))
    user_table = new_table(grid.shape[0], rank)
    item_table = table_of(starting_items(problem, rank))

    def solve(
        rows: Rows, other: np.ndarray, out: np.ndarray, weights: np.ndarray | None
    ) -> np.ndarray:
        no_features = np.empty((out.shape[1], 0), np.float32)
        half_sweep(rows, other, out, no_features, prior, row_weights=weights, covariances=False)
        return means_of(out, rank).astype(np.float64)

    solve(grid.users, item_table, user_table, None)
    history: list[float] = []
    for sweep in range(problem.most_sweeps):
        items = solve(grid.items, user_table, item_table, 1 / shares)
        users = solve(grid.users, item_table, user_table, None)
        size = np.sum(users**2) + shares @ np.sum(items**2, axis=1)
        history.append(float(_squared_error(ratings, users, items) + penalty * size) / ratings.nnz)
        report((sweep + 1) / problem.most_sweeps)
        converged = sweep > 0 and history[-2] - history[-1] <= TOLERANCE * history[-1]
        if converged and not problem.sweeps:
            break
    return Solution(users, items, prior.precision, history, converged=converged)


def penalty_shares(counts: np.ndarray) -> np.ndarray:
    """Each item's multiple of the penalty. With equal ones, the most rated items overfit."""
    return np.sqrt(np.maximum(counts, 1) / counts[counts > 0].mean())


def _squared_error(ratings: csr_array, users: np.ndarray, items: np.ndarray) -> float:
    x = np.column_stack([users, np.ones(len(users))])
    t = np.column_stack([np.ones(len(items)), items[:, 1:], items[:, 0]])
    errors = residuals(ratings, x, t).data
    return float(errors @ errors)
