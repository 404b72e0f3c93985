"""Principal components, from the smaller of a table's two Gram matrices."""

from dataclasses import dataclass

import numpy as np

from recsys.compute.svd import fixed_signs
from recsys.compute.threads import spans
from recsys.options import require_whole

_LEAST_EIGENVALUE = 1e-8
"""Below this share of the largest, loadings from the rows' Gram matrix lose half their digits."""
_LEAST_NOISE = 1e-8


@dataclass(frozen=True)
class LowRank:
    """Rows that are `mean` + z @ `loadings` + noise, for standard normal z (probabilistic PCA)."""

    mean: np.ndarray
    loadings: np.ndarray
    noise: float
    """A variance."""

    def predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's posterior mean and variance, given the known cells of its row."""
        means, variances, loadings = np.empty(rows.shape), np.empty(rows.shape), self.loadings
        noise = max(self.noise, _LEAST_NOISE * np.sum(loadings**2), 1e-300)
        for span in spans(len(rows), 1 + 2**21 // max(loadings.size, 1)):
            known = ~np.isnan(rows[span])
            gram = (known[:, None, :] * loadings) @ loadings.T
            gains = np.linalg.inv(gram + noise * np.eye(len(loadings))) @ loadings
            pull = np.where(known, rows[span] - self.mean, 0) @ loadings.T
            means[span] = self.mean + np.einsum("rk,rkc->rc", pull, gains)
            variances[span] = noise * (1 + np.einsum("kc,rkc->rc", loadings, gains))
        return means, variances


@dataclass(frozen=True, repr=False)
class Components:
    centre: np.ndarray
    scale: np.ndarray
    loadings: np.ndarray
    """A row for each component, whose largest entry is positive."""
    scores: np.ndarray
    """A row for each of the table's, and a column for each component."""
    variances: np.ndarray
    total_variance: float

    @property
    def rank(self) -> int:
        return len(self.variances)

    @property
    def variance_share(self) -> np.ndarray:
        return self.variances / self.total_variance

    def restore(self, scores: np.ndarray) -> np.ndarray:
        """Rows in the table's own units, from their leading scores."""
        return self.centre + self.scale * (scores @ self.loadings[: scores.shape[1]])

    def reconstruct(self, rank: int | None = None) -> np.ndarray:
        """The table in its own units, from the first `rank` components, or all that were kept."""
        if rank is not None:
            require_whole("rank", rank, 0, len(self.centre))
        return self.restore(self.scores[:, :rank])

    def low_rank(self) -> LowRank:
        """Of centred and scaled rows. What the kept components leave is noise."""
        rank = min(self.rank, len(self.centre) - 1)
        variances = self.variances[:rank]
        noise = (self.total_variance - variances.sum()) / (len(self.centre) - len(variances))
        lengths = np.sqrt(np.maximum(variances - noise, 0))
        return LowRank(np.zeros(len(self.centre)), lengths[:, None] * self.loadings[:rank], noise)


def principal_components(values: np.ndarray, scaled: bool, rank: int | None = None) -> Components:
    """Variances divide by the number of rows. A constant column takes no part."""
    count, width = values.shape
    centred = values - values[0]  # so that a constant column comes out as exactly 0
    shift = np.full(count, 1 / count) @ centred
    centred -= shift
    squares = np.einsum("rc,rc->c", centred, centred) / count
    scale = np.where((squares > 0) & scaled, np.sqrt(squares), 1)
    kept = min(count - 1, width, rank or width)
    if count > width:
        squared, vectors = _leading(centred.T @ centred / np.outer(scale, scale), kept)
        vectors *= fixed_signs(vectors)
        scores = centred @ (vectors / scale[:, None])
    else:
        centred /= scale
        squared, left = _leading(centred @ centred.T, kept)
        if squared[-1] > _LEAST_EIGENVALUE * squared[0]:
            vectors = ((left / np.sqrt(squared)).T @ centred).T
        else:
            vectors, sizes, right = np.linalg.svd(centred.T, full_matrices=False)
            vectors, squared, left = vectors[:, :kept], sizes[:kept] ** 2, right[:kept].T
        signs = fixed_signs(vectors)
        vectors *= signs
        scores = left * (signs * np.sqrt(squared))
    total = float(np.sum(squares / scale**2))
    return Components(values[0] + shift, scale, vectors.T, scores, squared / count, total)


def column_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each column's known cells; 0 where there are none."""
    known, least = ~np.isnan(values), np.nan_to_num(np.fmin.reduce(values))
    counts, above = np.maximum(known.sum(axis=0), 1), np.where(known, values - least, 0)
    shift = above.sum(axis=0) / counts
    return least + shift, np.sqrt(np.sum(known * (above - shift) ** 2, axis=0) / counts)


def _leading(gram: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(gram)
    order = np.argsort(-values, kind="stable")[:count]
    return np.maximum(values[order], 0), vectors[:, order]
