"""The best few of each row."""

from collections.abc import Callable

import numpy as np

_DEPTH = 4


def best_under(
    bounds: np.ndarray, factor: Callable[[np.ndarray, np.ndarray], np.ndarray], n: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, columns and scores of each row's `n` best cells. Of equals, the first column wins.

    A score is its bound times `factor(rows, columns)`, which is at most 1 and costly. So that is
    asked only for the highest bounds, and then for any other bound that could still win. A bound
    of −∞ bars its cell, and under one of +∞ the score is the factor alone.
    """
    width = bounds.shape[1]
    depth = min(_DEPTH * n, width)
    cuts = np.partition(bounds, width - depth, axis=1)[:, width - depth]
    cuts = np.maximum(cuts, np.finfo(bounds.dtype).min)[:, None]

    def scored(asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cells = np.flatnonzero(asked)
        found = bounds.take(cells)
        return cells, np.where(found < np.inf, found, 1) * factor(*np.divmod(cells, width))

    def best(cells: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        order = np.lexsort((-scores, cells // width))
        rows = cells[order] // width
        ranks = np.arange(len(rows)) - rows.searchsorted(rows)
        return cells[order[ranks < n]], scores[order[ranks < n]], ranks[ranks < n]

    cells, scores, ranks = best(*scored(bounds >= cuts))
    lasts = np.full((len(bounds), 1), np.inf)
    lasts[cells[ranks == n - 1] // width, 0] = scores[ranks == n - 1]
    if (lasts < cuts).any():
        more, their_scores = scored(
            (bounds < cuts) & (bounds >= np.nextafter(lasts.astype(bounds.dtype), -np.inf))
        )
        cells, scores = np.append(cells, more), np.append(scores, their_scores)
        order = np.argsort(cells)
        cells, scores, _ = best(cells[order], scores[order])
    return *np.divmod(cells, width), scores
