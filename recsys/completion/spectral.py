"""Low-rank denoising: one truncated SVD of what the biases leave, with zeros in the holes."""

import numpy as np

from recsys.completion.biases import fit_biases, with_biases
from recsys.completion.problem import Problem, Report, Solution
from recsys.compute.residuals import residuals
from recsys.compute.svd import truncated_svd


def fit(problem: Problem, rank: int, multiplier: float, report: Report) -> Solution:
    """The zeros shrink the approximation, and `multiplier` makes up for that."""
    user_bias, item_bias, rest = fit_biases(problem.standardised())
    left, sizes, right = truncated_svd(rest, rank)
    left = left * sizes * multiplier
    report(1.0)
    error = float(np.mean(residuals(rest, left, right).data ** 2))
    return with_biases((user_bias, item_bias), left, right, [error])
