"""Alternating ridge regression on the observed cells.

The objective is Σ error² + penalty · (Σ |user's row|² + Σ share · |item's row|²), for each rating.
"""

import numpy as np
from scipy.sparse import csr_array

from recsys.completion.problem import Problem, Report, Solution
from recsys.completion.start import starting_items
from recsys.compute.blocks import Block
from recsys.compute.halfsweep import (
    Prior,
    add_item_sums,
    means_of,
    solve_rows,
    sum_columns,
    table_of,
    user_sums,
)
from recsys.compute.residuals import residuals

TOLERANCE = 1e-5
"""Stop when a sweep lowers the objective by less than this share of it."""


def fit(problem: Problem, rank: int, penalty: float, report: Report) -> Solution:
    grid, ratings = problem.grid, problem.standardised()
    shares = penalty_shares(problem.counts[1])
    prior = Prior(np.zeros((0, rank + 1)), penalty * np.eye(rank + 1))

    def solve(sums: np.ndarray, counts: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        no_features = np.empty((len(counts), 0), np.float32)
        return solve_rows(sums, counts, no_features, prior, weights, covariances=False).table

    def solve_users(item_table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The users' rows, and the items' sums."""

        def work(block: Block, rows: slice, sums: np.ndarray) -> np.ndarray:
            table = solve(user_sums(block, item_table, rank), block.counts, 1)
            add_item_sums(block, table, sums)
            return means_of(table, rank)

        sums, means = grid.visit(work, sum_columns(rank))
        return np.concatenate(means, dtype=np.float64), sums

    users, sums = solve_users(table_of(starting_items(problem, rank)))
    history: list[float] = []
    for sweep in range(problem.most_sweeps):
        item_table = solve(sums, problem.counts[1], 1 / shares)
        items = means_of(item_table, rank).astype(np.float64)
        users, sums = solve_users(item_table)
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
