"""Principal axes: the same predictions, from factors that are uncorrelated and in order."""

from dataclasses import dataclass

import numpy as np

from recsys.compute.svd import fixed_signs

_RIDGE = 1e-8
"""Spare factors have no variance. This keeps the change of axes invertible all the same."""


@dataclass(frozen=True)
class Axes:
    """Linear maps of x = (bias, factors, 1) and t = (1, factors, bias) that leave x·t as it is."""

    of_users: np.ndarray
    of_items: np.ndarray

    def users(self, rows: np.ndarray) -> np.ndarray:
        """Users' (bias, factors) in these axes."""
        return _affine(self.of_users, rows)

    def items(self, rows: np.ndarray) -> np.ndarray:
        swaps = ([-1, *range(1, size - 1), 0] for size in self.of_items.shape)
        return _affine(self.of_items[np.ix_(*swaps)], rows)

    def cut(self, rank: int) -> "Axes":
        """Maps to just the leading factors."""
        kept = [*range(rank + 1), -1]
        return Axes(self.of_users[kept], self.of_items[kept])


def principal_axes(
    users: np.ndarray, items: np.ndarray, user_counts: np.ndarray, item_counts: np.ndarray
) -> Axes:
    """Centre both sides, weighted by their counts, and diagonalise the product of their factors."""
    user_mean, user_root = _moments(users, user_counts)
    item_mean, item_root = _moments(items, item_counts)
    left, sizes, _ = np.linalg.svd(user_root.T @ item_root)
    rotation = np.sqrt(sizes)[:, None] * np.linalg.solve(user_root.T, left).T
    turned = (items[:, 1:] - item_mean[1:]) @ np.linalg.inv(rotation)
    rotation *= fixed_signs(np.sqrt(item_counts)[:, None] * turned)[:, None]

    of_users = np.eye(len(user_mean) + 1)
    of_users[0, 1:-1] = item_mean[1:]
    of_users[1:-1, 1:-1] = rotation
    of_users[:-1, -1] = -of_users[:-1, :-1] @ user_mean
    return Axes(of_users, np.linalg.inv(of_users).T)


def _moments(rows: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows' weighted mean, and a square root of their factors' covariance."""
    weights = counts / counts.sum()
    mean = weights @ rows
    centred = np.sqrt(weights)[:, None] * (rows - mean)[:, 1:]
    return mean, np.linalg.cholesky(centred.T @ centred + _RIDGE * np.eye(centred.shape[1]))


def _affine(transform: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return (rows @ transform[:-1, :-1].T + transform[:-1, -1]).astype(np.float32)
