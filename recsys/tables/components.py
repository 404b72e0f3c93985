"""Principal components by eigendecomposition of the covariance matrix."""

from dataclasses import dataclass

import numpy as np

from recsys.compute.svd import fixed_signs


@dataclass(frozen=True)
class Components:
    centre: np.ndarray
    scale: np.ndarray
    loadings: np.ndarray
    """A row for each component, whose largest entry is positive."""
    scores: np.ndarray
    """A row for each of the table's, and a column for each component."""
    variances: np.ndarray

    @property
    def variance_share(self) -> np.ndarray:
        return self.variances / self.variances.sum()

    def reconstruct(self, rank: int) -> np.ndarray:
        """The table in its own units, from the first `rank` components."""
        return self.centre + self.scale * (self.scores[:, :rank] @ self.loadings[:rank])


def principal_components(values: np.ndarray, scaled: bool) -> Components:
    """Variances divide by the number of rows. A constant column takes no part."""
    varies = np.ptp(values, axis=0) > 0
    centre = np.where(varies, values.mean(axis=0), values[0])
    scale = np.where(varies & scaled, values.std(axis=0), 1)
    standard = (values - centre) / scale
    variances, vectors = np.linalg.eigh(standard.T @ standard / len(values))
    order = np.argsort(-variances, kind="stable")[: len(values) - 1]
    vectors = vectors[:, order] * fixed_signs(vectors[:, order])
    return Components(centre, scale, vectors.T, standard @ vectors, np.maximum(variances[order], 0))
