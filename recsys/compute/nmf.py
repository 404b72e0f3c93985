"""Non-negative matrix factorisation, X ≈ W·H, by hierarchical alternating least squares (HALS).

It is fitted to a low-rank sketch of X, so that a sweep costs the same however many cells X has.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.svd import rough_right_vectors

_ROUNDS, _MOST_SWEEPS, _TOLERANCE = 5, 100, 1e-4
_SOLVING_SWEEPS = 20


@dataclass(frozen=True)
class Sketch:
    """A matrix as `left.T @ right`, where the rows of `right` are its leading singular vectors."""

    left: np.ndarray
    right: np.ndarray

    @classmethod
    def of(cls, matrix: csr_array, rank: int) -> "Sketch":
        def gram(basis: np.ndarray) -> np.ndarray:
            return matrix.T @ (matrix @ basis)

        right = rough_right_vectors(gram, matrix.shape[1], rank, _ROUNDS, seed=0)
        return cls(np.ascontiguousarray((matrix @ right).T), np.ascontiguousarray(right.T))

    def factorised(self, count: int) -> np.ndarray:
        """H, as `count` rows of unit length.

        It starts from the heavier sign of each singular vector (Boutsidis and Gallopoulos, 2008).
        """
        vectors, fit = self.right[:count], 0.0
        h = np.maximum(vectors * np.sign((vectors**3).sum(axis=1, keepdims=True)), 0)
        w = np.zeros((count, self.left.shape[1]), np.float32)
        for _ in range(_MOST_SWEEPS):
            _sweep(w, h @ h.T, h @ self.right.T @ self.left)
            gram, products = w @ w.T, w @ self.left.T @ self.right
            _sweep(h, gram, products)
            earlier, fit = fit, 2 * np.vdot(h, products) - np.vdot(gram, h @ h.T)
            if fit - earlier <= _TOLERANCE * fit:
                break
        return h / np.maximum(np.linalg.norm(h, axis=1, keepdims=True), 1e-12)


def weights_for(matrix: csr_array, basis: np.ndarray) -> np.ndarray:
    """The W ≥ 0 that brings `W @ basis` nearest to a `matrix`. Each row is solved on its own."""
    gram, products = basis @ basis.T, np.ascontiguousarray((matrix @ basis.T).T)
    weights = np.zeros_like(products)
    for _ in range(_SOLVING_SWEEPS):
        _sweep(weights, gram, products)
    return weights.T


def _sweep(rows: np.ndarray, gram: np.ndarray, products: np.ndarray) -> None:
    """Set each of the `rows` in turn to its best non-negative value, given the others."""
    for at in np.flatnonzero(gram.diagonal() > 0):
        step = (products[at] - gram[at] @ rows) / gram[at, at]
        np.maximum(rows[at] + step, 0, out=rows[at])
