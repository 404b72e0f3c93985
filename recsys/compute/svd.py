"""Leading singular vectors of matrices that are known only through their products."""

from collections.abc import Callable
from typing import Any

import numpy as np

from recsys.compute.threads import parallel, spans

Product = Callable[[np.ndarray], np.ndarray]


def rough_right_vectors(
    gram: Product, columns: int, count: int, rounds: int, seed: int
) -> np.ndarray:
    """About the top right singular vectors of A, by subspace iteration on `gram(X)` = AᵀAX.

    Vectors beyond the rank of A come back as zeros.
    """
    basis = np.random.default_rng(seed).standard_normal((columns, count + 16), np.float32)
    for _ in range(rounds):
        image = gram(basis)
        squares, vectors = np.linalg.eigh(inner_products(image))
        live = squares > 1e-12 * squares[-1]
        rotation = vectors * live / np.sqrt(np.where(live, squares, 1))
        basis = image @ rotation[:, ::-1].astype(np.float32)
    return basis[:, :count]


def inner_products(rows: np.ndarray) -> np.ndarray:
    """rowsᵀ · rows in double precision, without a whole copy in that precision."""

    def part(some: slice) -> np.ndarray:
        wide = rows[some].astype(np.float64)
        return wide.T @ wide

    return sum(parallel(part, spans(len(rows), 8192)), np.zeros((rows.shape[1],) * 2))


def truncated_svd(
    matrix: Any, count: int, tolerance: float = 1e-6
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """U, s and V of the best rank-`count` approximation of a sparse matrix or a LinearOperator."""
    from scipy.sparse.linalg import svds

    rows, columns = matrix.shape
    if rows < columns:
        right, values, left = truncated_svd(matrix.T, count, tolerance)
        return left, values, right
    start = np.random.default_rng(0).standard_normal(columns)
    if count == 0 or not (matrix @ start).any():
        return np.zeros((rows, count)), np.zeros(count), np.zeros((columns, count))
    if columns <= 2 * count + 20:  # no wider than the basis that Lanczos would build
        left, values, right = np.linalg.svd(matrix @ np.eye(columns), full_matrices=False)
    else:
        left, values, right = svds(matrix, count, v0=start, tol=tolerance)
    order = np.argsort(-values, kind="stable")[:count]
    return left[:, order], values[order], right[order].T


def fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """For each column, the sign that makes its largest entry positive; the first of equals."""
    size = np.abs(vectors)
    largest = (size >= (1 - 1e-9) * size.max(axis=0, initial=0)).argmax(axis=0)
    return np.where(vectors[largest, np.arange(vectors.shape[1])] < 0, -1.0, 1.0)
