"""The solvers that fill the holes and take a truncated SVD, once or until the fills settle.

The latter is Algorithm 12.1 of James, Witten, Hastie, Tibshirani and Taylor.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import aslinearoperator

from recsys.completion.biases import fit_biases, with_biases
from recsys.completion.problem import Problem, Report, Solution
from recsys.compute.residuals import residuals
from recsys.compute.svd import truncated_svd

TOLERANCE = 1e-7
"""Stop when the observed error falls by less than this share of the values' mean square."""


def fit(problem: Problem, rank: int, unused: float, report: Report) -> Solution:
    """Run the algorithm on what the biases leave of some ratings."""
    user_bias, item_bias, rest = fit_biases(problem.standardised())
    return _solution((user_bias, item_bias), rest, rank, problem.most_sweeps, report)


def fit_table(problem: Problem, rank: int, unused: float, report: Report) -> Solution:
    """Run the algorithm as printed on a table. At rank 0 the holes keep their column's mean."""
    values = problem.standardised()
    rows, columns = values.shape
    if rank == 0:
        means = column_means(values)
        error = float(np.mean((values.data - means[values.indices]) ** 2))
        return with_biases(
            (np.zeros(rows), means), np.empty((rows, 0)), np.empty((columns, 0)), [error]
        )
    no_biases = np.zeros(rows), np.zeros(columns)
    return _solution(no_biases, values, rank, problem.most_sweeps, report)


def fit_spectral(problem: Problem, rank: int, multiplier: float, report: Report) -> Solution:
    """Low-rank denoising: one truncated SVD of what the biases leave, with zeros in the holes.

    The zeros shrink the approximation, and `multiplier` makes up for that.
    """
    user_bias, item_bias, rest = fit_biases(problem.standardised())
    left, sizes, right = truncated_svd(rest, rank)
    left = left * sizes * multiplier
    report(1.0)
    error = float(np.mean(residuals(rest, left, right).data ** 2))
    return with_biases((user_bias, item_bias), left, right, [error])


def _solution(
    biases: tuple[np.ndarray, np.ndarray], rest: csr_array, rank: int, sweeps: int, report: Report
) -> Solution:
    left, right, errors = impute(rest, rank, sweeps, report)
    converged = rank == 0 or len(errors) < sweeps
    return replace(with_biases(biases, left, right, errors), converged=converged)


def impute(
    matrix: csr_array, rank: int, most_sweeps: int, report: Report
) -> tuple[np.ndarray, np.ndarray, list[float]]:
    """Factors whose product fills the holes, and the observed mean squared error at each step.

    The filled matrix is never built: it is the last estimate plus the residuals on observed cells.
    """
    left, right = np.ones((matrix.shape[0], 1)), column_means(matrix)[:, None]
    rest = residuals(matrix, left, right)
    errors = [float(np.mean(matrix.data**2))]
    for sweep in range(most_sweeps):
        filled = aslinearoperator(rest) + aslinearoperator(left) @ aslinearoperator(right.T)
        left, sizes, right = truncated_svd(filled, rank)
        left = left * sizes
        rest = residuals(matrix, left, right)
        errors.append(float(np.mean(rest.data**2)))
        report((sweep + 1) / most_sweeps)
        if rank == 0 or (sweep and errors[-2] - errors[-1] <= TOLERANCE * errors[0]):
            break
    return left, right, errors[1:]


def column_means(matrix: csr_array) -> np.ndarray:
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    return matrix.sum(axis=0) / np.maximum(counts, 1)
