"""The objective of `als` by coordinate descent, one factor at a time.

This is CCD++, of Yu, Hsieh, Si and Dhillon (2012).
A sweep costs ratings × rank and keeps no matrix for any row, so it serves ranks in the hundreds.
"""

import numpy as np
from scipy.sparse import csr_array

from recsys.completion.als import penalty_shares
from recsys.completion.problem import Problem, Report, Solution
from recsys.completion.start import starting_items
from recsys.compute.residuals import regress
from recsys.compute.threads import parallel, thread_count

EPSILON = 1e-3
"""Stop when no coefficient moves by more than this in a sweep."""


class Side:
    """One side's coefficients, a row for each factor, and its own copy of the residuals."""

    def __init__(
        self, residuals: csr_array, coefficients: np.ndarray, penalties: np.ndarray
    ) -> None:
        self.residuals = residuals.data.astype(np.float64)
        self.coefficients = np.array(coefficients, np.float64, order="C")
        self.penalties = penalties
        self._cells = residuals.indptr.astype(np.int32), residuals.indices.astype(np.int32)
        pieces = min(thread_count(), 1 + residuals.nnz // 50_000)
        cuts = residuals.indptr.searchsorted(np.arange(pieces) * residuals.nnz / pieces)
        self._spans = list(zip(cuts, [*cuts[1:], residuals.shape[0]], strict=True))
        self.late = np.zeros(residuals.shape[0]), np.zeros(residuals.shape[1])
        """The other side's last step, which these residuals have yet to take in."""

    def step(self, factor: int, regressor: np.ndarray) -> np.ndarray:
        """Solve one coefficient of every row, and return how far each moved."""
        change = np.empty(self.coefficients.shape[1])
        rest = (*self.late, regressor, self.penalties, self.coefficients[factor], change)
        parallel(lambda span: regress(*self._cells, self.residuals, *span, *rest), self._spans)
        return change


def fit(problem: Problem, rank: int, penalty: float, report: Report) -> Solution:
    ratings = problem.standardised()
    start = starting_items(problem, rank)
    users = Side(
        ratings, np.zeros((rank + 1, ratings.shape[0])), np.full(ratings.shape[0], penalty)
    )
    items = Side(ratings.T.tocsr(), start.T, penalty * penalty_shares(problem.counts[1]))
    history = []
    for sweep in range(problem.most_sweeps):
        moved = 0.0
        for factor in range(rank + 1):  # the first is the bias, whose regressor is 1
            for side, other in ((users, items), (items, users)):
                regressor = other.coefficients[factor].copy()
                if factor == 0:
                    regressor[:] = 1
                change = side.step(factor, regressor)
                other.late = regressor, change
                moved = max(moved, np.abs(change).max())
        size = sum(side.penalties @ np.sum(side.coefficients**2, axis=0) for side in (users, items))
        history.append(float(items.residuals @ items.residuals + size) / ratings.nnz)
        report((sweep + 1) / problem.most_sweeps)
        if moved <= EPSILON and not problem.sweeps:
            break
    rows = users.coefficients.T, items.coefficients.T
    return Solution(*rows, penalty * np.eye(rank + 1), history, converged=bool(moved <= EPSILON))
