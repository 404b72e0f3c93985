"""The compiled loop that varies a list. It checks no bounds."""

import numpy as np
from numba import float32, int32, int64

from recsys.compute.jit import kernel, reads, writes


@kernel(
    *(writes(float32, 2), reads(int64, 3), reads(float32, 2)),
    *(reads(float32, 2), reads(float32, 3), writes(int32, 2)),
)
def choose_greedily(
    scores: np.ndarray,
    groups: np.ndarray,
    discounts: np.ndarray,
    shares: np.ndarray,
    pulls: np.ndarray,
    out: np.ndarray,
) -> None:
    """Take each row's best column, discount the others of its groups, and go on while any is left.

    `groups` is rows × kinds of group × columns, with -1 for none. `shares` and `pulls` are those
    of `Tastes`. `out` starts at -1. A column that is taken gets, in `scores`, the best
    score that was left, so that one pulled forward takes the score of its position.
    """
    width, tastes = scores.shape[1], shares.shape[1]
    left, pull = np.empty(width, np.float32), np.empty(width, np.float32)
    served = np.empty(tastes, np.float32)
    for row in range(len(scores)):
        for column in range(width):
            left[column] = scores[row, column]
        for taste in range(tastes):
            served[taste] = 0
        for position in range(out.shape[1]):
            for column in range(width):
                pull[column] = 0
            for taste in range(tastes):
                owed = np.float32(min(shares[row, taste] * (position + 1) - served[taste] - 0.5, 1))
                for column in range(width if owed > 0 else 0):
                    pull[column] += owed * pulls[row, taste, column]
            best, best_score, plain = -1, np.float32(0), np.float32(0)
            for column in range(width):
                score = (
                    left[column] * np.exp(min(pull[column], 60)) if pull[column] else left[column]
                )
                if score > best_score:
                    best, best_score = column, score
                plain = max(plain, left[column])
            if best < 0:
                break
            out[row, position], scores[row, best], left[best] = best, plain, 0
            for taste in range(tastes):
                served[taste] += pulls[row, taste, best] > 0
            for kind in range(groups.shape[1]):
                code, discount = groups[row, kind, best], discounts[row, kind]
                for column in range(width if code >= 0 else 0):
                    same = (groups[row, kind, column] == code) & (left[column] < np.inf)
                    left[column] *= discount if same else np.float32(1)
