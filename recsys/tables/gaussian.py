"""Probabilistic PCA by EM. At full rank, that is any Gaussian over a table's rows.

Dempster, Laird and Rubin, "Maximum likelihood from incomplete data via the EM algorithm" (1977);
Tipping and Bishop, "Probabilistic principal component analysis" (1999).
"""

from dataclasses import dataclass

import numpy as np
from numba import float64, int64

from recsys.compute.jit import inner, kernel, reads, writes
from recsys.tables.components import column_moments

TOLERANCE = 2e-4
"""EM stops when a step gains less log-likelihood than this for each known cell."""
MOST_STEPS = 200
MOST_WORK = 3e8
"""Multiplications in one EM step, about 0.1 s, beyond which only `bayes` is tried."""
MOST_WORK_PER_CELL = 1000.0
"""A table that is merely long may take this many, as `bayes` would be no quicker on it."""
_LANES = 32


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
        counts = np.count_nonzero(np.isnan(centred), axis=1)
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        variances, unseen = np.zeros(rows.shape), np.zeros(self.precision.shape)
        log_determinants = np.zeros(len(rows))
        _condition(self.precision, order, counts, centred, variances, unseen, log_determinants)
        return centred, variances, unseen + np.tril(unseen, -1).T, log_determinants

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
def _invert(blocks: np.ndarray, log_determinants: np.ndarray) -> None:
    """Sweep the lower triangles of `_LANES` positive definite matrices into minus their inverses.

    The last axis runs over the matrices, so that each operation is one on whole vectors.
    """
    size = len(blocks)
    line, scaled, product = np.empty((size, _LANES)), np.empty(_LANES), np.ones(_LANES)
    for pivot in range(size):
        for a in range(size):
            high, low = max(a, pivot), min(a, pivot)
            for lane in range(_LANES):
                line[a, lane], blocks[high, low, lane] = blocks[high, low, lane], 0.0
        for lane in range(_LANES):
            product[lane] *= line[pivot, lane]
            scaled[lane], line[pivot, lane] = 1 / line[pivot, lane], -1.0
        for a in range(size):
            for b in range(a + 1):
                for lane in range(_LANES):
                    blocks[a, b, lane] -= line[a, lane] * scaled[lane] * line[b, lane]
        if pivot % 4 == 3 or pivot == size - 1:  # before the product can overflow
            for lane in range(_LANES):
                log_determinants[lane] += np.log(product[lane])
                product[lane] = 1.0


@kernel(reads(float64, 2), reads(int64), reads(int64), *[writes(float64, 2)] * 3, writes(float64))
def _condition(
    precision: np.ndarray,
    order: np.ndarray,
    counts: np.ndarray,
    rows: np.ndarray,
    variances: np.ndarray,
    unseen: np.ndarray,
    log_determinants: np.ndarray,
) -> None:
    """Replace the holes h in centred `rows` by their conditional mean, −K[h,h]⁻¹ K[h,o] x[o].

    Their covariance, K[h,h]⁻¹, is added to the lower triangle of `unseen`, and its diagonal goes
    to `variances`. The rows are taken in an `order` of falling `counts` of holes.
    """
    width = len(precision)
    holes, pull = np.empty((_LANES, width + 1), np.uint64), np.empty((_LANES, width))
    for start in range(0, len(order), _LANES):
        batch = order[start : start + _LANES]
        size = counts[batch[0]]
        blocks, logs = np.zeros((size, size, _LANES)), np.zeros(_LANES)
        for a in range(size):  # a row with fewer holes is padded with the identity
            for lane in range(_LANES):
                blocks[a, a, lane] = 1.0
        for lane, at in enumerate(batch):
            count = 0
            for column in range(width):
                empty = np.isnan(rows[at, column])
                holes[lane, count], rows[at, column] = column, 0.0 if empty else rows[at, column]
                count += empty
            for a in range(count):
                hole, total = holes[lane, a], 0.0
                for column in range(width):
                    total += precision[hole, column] * rows[at, column]
                pull[lane, a] = total
                for b in range(a + 1):
                    blocks[a, b, lane] = precision[hole, holes[lane, b]]
        _invert(blocks, logs)
        for lane, at in enumerate(batch):
            log_determinants[at] = logs[lane]
            for a in range(counts[at]):
                hole, total = holes[lane, a], blocks[a, a, lane] * pull[lane, a]
                for b in range(a):
                    total += blocks[a, b, lane] * pull[lane, b]
                    rows[at, holes[lane, b]] += blocks[a, b, lane] * pull[lane, a]
                    unseen[hole, holes[lane, b]] -= blocks[a, b, lane]
                rows[at, hole], variances[at, hole] = total, -blocks[a, a, lane]
                unseen[hole, hole] -= blocks[a, a, lane]
