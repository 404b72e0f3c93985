"""Probabilistic PCA by EM. At full rank, that is any Gaussian over a table's rows.

Dempster, Laird and Rubin, "Maximum likelihood from incomplete data via the EM algorithm" (1977);
Tipping and Bishop, "Probabilistic principal component analysis" (1999).
"""

from dataclasses import dataclass

import numpy as np
from numba import float64

from recsys.compute.jit import inner, kernel, reads, writes
from recsys.tables.components import column_moments

TOLERANCE = 2e-4
"""EM stops when a step gains less log-likelihood than this for each known cell."""
MOST_STEPS = 200
MOST_WORK = 3e8
"""Multiplications in one EM step, about 0.1 s, beyond which only `bayes` is tried."""
MOST_WORK_PER_CELL = 1000.0
"""A table that is merely long may take this many, as `bayes` would be no quicker on it."""


@dataclass(frozen=True)
class Gaussian:
    mean: np.ndarray
    precision: np.ndarray

    def predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows with each hole's conditional mean, and its variance."""
        centred, variances, _, _ = self.expect(rows)
        return centred + self.mean, variances

    def expect(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The E-step: see `_condition`."""
        centred = np.ascontiguousarray(rows - self.mean)
        found = centred, np.zeros(rows.shape), np.zeros(self.precision.shape), np.zeros(len(rows))
        _condition(self.precision, *found)
        return found

    def unseen(self, rows: np.ndarray) -> np.ndarray:
        """The covariance of each row's holes, given its known cells, summed over the rows."""
        return self.expect(rows)[2]

    def residuals(self, rows: np.ndarray) -> np.ndarray:
        """About what each known cell differs by from the prediction of its row's other cells."""
        return self.expect(rows)[0] @ self.precision / self.precision.diagonal()


def fit_gaussian(
    rows: np.ndarray,
    shrinkage: float,
    rank: int | None = None,
    *,
    start: np.ndarray | None = None,
    tolerance: float = TOLERANCE,
) -> tuple[Gaussian, list[float]]:
    """The fit, and its penalised negative log-likelihood for each known cell, at each step.

    `shrinkage` × columns pseudo-rows, in which no column is correlated, steady the covariance.
    `start` is a first guess at it.
    """
    count, width = rows.shape
    cells, pseudo_rows = np.count_nonzero(~np.isnan(rows)), shrinkage * width
    mean, deviation = column_moments(rows)
    target = np.diag(np.where(deviation, deviation, 1) ** 2)
    covariance, objective = _of_rank(target if start is None else start, rank), list[float]()
    while True:
        gaussian = Gaussian(mean, np.ascontiguousarray(np.linalg.inv(covariance)))
        centred, _, unseen, log_determinants = gaussian.expect(rows)
        scatter = centred.T @ centred + pseudo_rows * target
        # The known cells' log |covariance| is the whole row's plus the holes' log |precision|.
        volume = (count + pseudo_rows) * np.linalg.slogdet(covariance)[1] + log_determinants.sum()
        objective.append(float(np.vdot(scatter, gaussian.precision) + volume) / (2 * cells))
        settled = len(objective) > 1 and objective[-2] - objective[-1] < tolerance
        if settled or len(objective) == MOST_STEPS:
            return gaussian, objective
        shift = centred.mean(axis=0)
        scatter += unseen - count * np.outer(shift, shift)
        mean, covariance = mean + shift, _of_rank(scatter / (count + pseudo_rows), rank)


def is_affordable(rows: np.ndarray) -> bool:
    """A step costs the cube of the columns, and for each row the cube of its holes."""
    holes, width = np.isnan(rows).sum(axis=1).astype(float), float(rows.shape[1])
    work = width**3 + np.sum(holes**3 + holes * width + width**2 / 10)  # BLAS does the last
    return work <= max(MOST_WORK, MOST_WORK_PER_CELL * (rows.size - holes.sum()))


def _of_rank(covariance: np.ndarray, rank: int | None) -> np.ndarray:
    """The likeliest covariance of `rank` components and noise: the other eigenvalues level out."""
    if rank is None or rank >= len(covariance) - 1:
        return covariance
    values, vectors = np.linalg.eigh(covariance)
    values[: len(values) - rank] = values[: len(values) - rank].mean()
    return vectors * values @ vectors.T


@inner
def _invert(block: np.ndarray) -> float:
    """Gauss–Jordan in place, for a positive definite matrix. Gives the log of its determinant."""
    size, log_determinant, line = len(block), 0.0, np.empty(len(block))
    for pivot in range(size):
        log_determinant += np.log(block[pivot, pivot])
        inverse, block[pivot, pivot] = 1 / block[pivot, pivot], 1.0
        for b in range(size):
            line[b] = block[pivot, b] * inverse
        for a in range(size):
            factor, block[a, pivot] = block[a, pivot], 0.0
            for b in range(size):
                block[a, b] -= factor * line[b]
        for b in range(size):
            block[pivot, b] = line[b]
    return log_determinant


@kernel(reads(float64, 2), *[writes(float64, 2)] * 3, writes(float64))
def _condition(
    precision: np.ndarray,
    rows: np.ndarray,
    variances: np.ndarray,
    unseen: np.ndarray,
    log_determinants: np.ndarray,
) -> None:
    """Replace the holes h in centred `rows` by their conditional mean, −K[h,h]⁻¹ K[h,o] x[o].

    Their covariance, K[h,h]⁻¹, is added to `unseen`, and its diagonal goes to `variances`.
    """
    width = len(precision)
    holes, pull, space = np.empty(width, np.uint64), np.empty(width), np.empty(width * width)
    for at in range(len(rows)):
        row, count = rows[at], 0
        for column in range(width):
            if np.isnan(row[column]):
                row[column], holes[count] = 0.0, column
                count += 1
        block = space[: count * count].reshape(count, count)
        for a in range(count):
            total = 0.0
            for column in range(width):
                total += precision[holes[a], column] * row[column]
            pull[a] = total
            for b in range(count):
                block[a, b] = precision[holes[a], holes[b]]
        log_determinants[at] = _invert(block)
        for a in range(count):
            total = 0.0
            for b in range(count):
                total -= block[a, b] * pull[b]
                unseen[holes[a], holes[b]] += block[a, b]
            row[holes[a]], variances[at, holes[a]] = total, block[a, a]
