"""The best few of each row."""

from collections.abc import Callable

import numpy as np


def largest(scores: np.ndarray, n: int) -> np.ndarray:
    """The columns of each row's `n` highest scores, the highest first."""
    columns = _unordered(scores, n)
    return np.take_along_axis(columns, _ordered(np.take_along_axis(scores, columns, 1), n), 1)


def best_under(
    bounds: np.ndarray, score: Callable[[np.ndarray, np.ndarray], np.ndarray], n: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `n` best columns and their scores, where no score exceeds its cell of `bounds`.

    `score(rows, columns)` is costly, so it is asked only about the cells with the highest bounds,
    and about more of them in the rows where one that was passed over could still win.
    """
    n = min(n, bounds.shape[1])
    best, scores = np.empty((len(bounds), n), np.int64), np.empty((len(bounds), n))
    rows, depth = np.arange(len(bounds)), 4 * n
    while len(rows):
        columns = _unordered(bounds, depth)
        found = score(rows, columns)
        order = _ordered(found, n)
        best[rows] = np.take_along_axis(columns, order, 1)
        scores[rows] = np.take_along_axis(found, order, 1)
        passed_over = np.take_along_axis(bounds, columns, 1).min(axis=1)
        unsure = (passed_over > scores[rows, -1]) & (depth < bounds.shape[1])
        rows, bounds, depth = rows[unsure], bounds[unsure], 4 * depth
    return best, scores


def _unordered(scores: np.ndarray, n: int) -> np.ndarray:
    n = min(n, scores.shape[1])
    return np.sort(np.argpartition(scores, -n, axis=1)[:, -n:], axis=1)


def _ordered(scores: np.ndarray, n: int) -> np.ndarray:
    return np.argsort(-scores, axis=1, kind="stable")[:, :n]
