"""The factor model of a table's rows: a few shared factors, and noise of its own in each column."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.svd import rough_right_vectors
from recsys.compute.threads import spans

LEAST_NOISE = 1e-4
"""A standardised column keeps this much noise, so that a copy of another cannot rule a fit."""
_BLOCK = 2**21
_SPARSE = 0.1
"""With less than this share of the cells known, sparse products are the quicker."""
_MOST_STEPS, _TOLERANCE = 60, 2e-3


@dataclass(frozen=True)
class LowRank:
    """Rows that are `mean` + z @ `loadings` + noise, for standard normal z."""

    mean: np.ndarray
    loadings: np.ndarray
    noise: float | np.ndarray
    """The variance of the noise in every column, or in each."""

    def predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's posterior mean and variance, given the known cells of its row."""
        means, variances = np.empty(rows.shape), np.empty(rows.shape)
        for span, pulls, precisions in self._posteriors(rows):
            gains = np.linalg.inv(precisions) @ self.loadings
            means[span] = self.mean + (pulls[:, None] @ gains)[:, 0]
            variances[span] = self._noise + np.einsum("kc,rkc->rc", self.loadings, gains)
        return means, variances

    def unseen(self, rows: np.ndarray) -> np.ndarray:
        """The covariance of each row's holes, given its known cells, summed over the rows."""
        holes = np.isnan(rows)
        total = np.diag(holes.sum(axis=0) * self._noise)
        for span, _, precisions in self._posteriors(rows):
            roots = (
                np.linalg.inv(np.linalg.cholesky(precisions)) @ self.loadings * holes[span, None]
            )
            roots = roots.reshape(-1, len(total))
            total += roots.T @ roots
        return total

    def deviances(self, rows: np.ndarray) -> np.ndarray:
        """For each row, −2 times the log-likelihood of its known cells, but for a constant."""
        found = np.nansum((rows - self.mean) ** 2 / self._noise + np.log(self._noise), axis=1)
        for span, pulls, precisions in self._posteriors(rows):
            roots = np.linalg.cholesky(precisions)
            for k in range(pulls.shape[1]):  # forward substitution, in all the rows at once
                pulls[:, k] /= roots[:, k, k]
                pulls[:, k + 1 :] -= pulls[:, k, None] * roots[:, k + 1 :, k]
            found[span] += np.sum(2 * np.log(roots.diagonal(0, 1, 2)) - pulls**2, axis=1)
        return found

    @property
    def _noise(self) -> np.ndarray:
        return np.maximum(self.noise, 1e-10 * np.sum(self.loadings**2) + 1e-300)

    def _posteriors(self, rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """For each block of rows, h and P such that a row's z has precision P and mean P⁻¹h."""
        weighted = self.loadings / self._noise
        for span in spans(len(rows), 1 + _BLOCK // max(weighted.size, 1)):
            known = ~np.isnan(rows[span])
            patterns = known[:1] if known.all() else known
            sums = np.tensordot(patterns[:, None] * weighted, self.loadings, (2, 1))
            pulls = np.where(known, rows[span] - self.mean, 0) @ weighted.T
            yield span, pulls, sums + np.eye(len(weighted))


def fit_low_rank(rows: np.ndarray, most: int) -> LowRank:
    """Fit at most so many factors to standardised rows with holes, by variational Bayes.

    Each factor's loadings have a prior variance of their own, which falls to 0 if the factor is
    needless (Bishop, "Variational principal components", 1999).
    """
    known, values = (~np.isnan(rows)).astype(float), np.nan_to_num(rows)
    (count, width), counts, squares = rows.shape, known.sum(axis=0), np.sum(values**2, axis=0)
    if known.mean() < _SPARSE:
        known, values = csr_array(known), csr_array(values)
    axes = rough_right_vectors(lambda x: values.T @ (values @ x), width, most, 3, seed=0)
    loadings = axes * np.std(values @ axes, axis=0) / known.mean()
    moments, priors = _outer(loadings), np.mean(loadings**2, axis=0) + 1e-9
    mean, noise = np.zeros(width), np.full(width, 0.5)
    for _ in range(_MOST_STEPS):
        weighted, before = loadings / noise[:, None], noise
        evidence = values @ weighted - known @ (mean[:, None] * weighted)
        scores, seen, overall = _scores(evidence, known, moments / noise[:, None, None])
        totals = known.T @ scores
        pulls = values.T @ scores - mean[:, None] * totals
        doubts = np.linalg.inv(seen / noise[:, None, None] + np.diag(1 / priors))
        loadings = (doubts @ pulls[..., None])[..., 0] / noise[:, None]
        moments = _outer(loadings) + doubts
        errors = squares + counts * mean**2 - 2 * np.sum(loadings * pulls, axis=1)
        errors += np.einsum("cij,cij->c", moments, seen)
        # One cell's worth of the typical noise steadies a column that has few.
        noise = np.maximum((errors + np.median(before)) / (counts + 1), LEAST_NOISE)
        mean = -np.sum(loadings * totals, axis=1) / (counts + 1)
        # Whitening the scores and making the loadings orthogonal saves most of the steps.
        root = np.linalg.cholesky(overall / count)
        priors, turn = np.linalg.eigh(root.T @ moments.mean(axis=0) @ root)
        turn = root @ turn
        alive = np.mean((loadings @ turn) ** 2, axis=0) > 0.05 * priors
        turn, priors = turn[:, alive], priors[alive]
        loadings, moments = loadings @ turn, turn.T @ moments @ turn
        if alive.all() and np.mean(np.abs(np.log(noise / before))) < _TOLERANCE:
            break
    doubt = np.einsum("cii->c", moments) - np.sum(loadings**2, axis=1)
    return LowRank(mean, loadings.T, noise + doubt)


def _scores(
    evidence: np.ndarray, known: np.ndarray | csr_array, precisions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows' expected scores, and their second moments summed for each column and in all."""
    scores, rank = np.empty(evidence.shape), evidence.shape[1]
    weighted = precisions.reshape(len(precisions), rank**2)
    seen, overall = np.zeros(weighted.shape), np.zeros((rank, rank))
    for span in spans(len(scores), 1 + _BLOCK // max(rank**2, 1)):
        block, size = known[span], span.stop - span.start
        doubts = np.linalg.inv((block @ weighted).reshape(size, rank, rank) + np.eye(rank))
        scores[span] = (doubts @ evidence[span, :, None])[..., 0]
        second = doubts + _outer(scores[span])
        seen += block.T @ second.reshape(size, rank**2)
        overall += second.sum(axis=0)
    return scores, seen.reshape(precisions.shape), overall


def _outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[:, :, None] * vectors[:, None, :]
