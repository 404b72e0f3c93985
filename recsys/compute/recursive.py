"""Recursive least squares: a Gaussian posterior that takes observations in and out."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Gaussian:
    mean: np.ndarray
    covariance: np.ndarray

    def add(self, z: np.ndarray, target: float, variance: float) -> "Gaussian":
        """Observe target = z·x + noise, by Sherman–Morrison, in O(D²)."""
        along = self.covariance @ z
        total = variance + z @ along
        return Gaussian(
            self.mean + along * ((target - z @ self.mean) / total),
            self.covariance - np.outer(along, along) / total,
        )

    def remove(self, z: np.ndarray, target: float, variance: float) -> "Gaussian":
        """Undo an observation: the same step with the opposite precision."""
        return self.add(z, target, -variance)

    def add_many(self, z: np.ndarray, targets: np.ndarray, variances: np.ndarray) -> "Gaussian":
        """Observe a target for each row of `z`, by Woodbury, D rows at a time."""
        mean, covariance = self.mean, self.covariance
        for start in range(0, len(z), len(mean)):
            rows = slice(start, start + len(mean))
            along = z[rows] @ covariance
            gain = np.linalg.solve(np.diag(variances[rows]) + along @ z[rows].T, along).T
            mean = mean + gain @ (targets[rows] - z[rows] @ mean)
            change = gain @ along
            covariance = covariance - (change + change.T) / 2
        return Gaussian(mean, covariance)
