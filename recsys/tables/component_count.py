"""How many principal components a table supports.

The error of a row that is projected whole only falls with the rank. So rows that the components
were not fitted to have some cells hidden, and predict them from their others (Bro, Kjeldahl, Smilde
and Kiers, "Cross-validation of component models", 2008).
"""

from math import ceil

import numpy as np

from recsys.dataset.splits import FOLDS, in_folds
from recsys.tables.components import LowRank, principal_components
from recsys.tables.holdout import HELD_CELLS, Holdout, holdouts_of

HELD_ROWS = 40
"""In choosing PCA's rank, each fold scores at least this many rows, if it has them."""
PATIENCE = 5
"""The search stops after this many ranks with no gain."""


def choose_count(
    known: np.ndarray, filled: np.ndarray, scaled: bool, seed: int
) -> tuple[int, list[dict[str, float]]]:
    """The smallest rank within a standard error of the best, and the curve. `known` has holes."""
    count, width = known.shape
    deviation = filled.std(axis=0)
    unit = np.where((deviation > 0) & scaled, deviation, 1)
    known, filled = known / unit, filled / unit
    most, trials = min(width - 1, count - ceil(count / FOLDS) - 2), []
    for held in in_folds(count, seed) if most > 0 else []:
        components = principal_components(filled[~held], False, most)
        rows = known[held][: max(HELD_CELLS // width, HELD_ROWS)] - components.centre
        hidden = holdouts_of(rows, seed, centred=False, clips=False)
        trials += [(components.loadings, holdout) for holdout in hidden]
        if sum(len(holdout.truth) for _, holdout in trials) >= 10 * HELD_CELLS:
            break
    if not trials:
        return 1, []
    ranks, squares, best = [1], list[np.ndarray](), 0
    while ranks[-1] <= most and len(squares) - best <= PATIENCE:
        errors = [_errors(loadings[: ranks[-1]], holdout) for loadings, holdout in trials]
        squares.append(np.concatenate(errors) ** 2)
        best = int(np.argmin(np.mean(squares, axis=1)))
        ranks.append(ranks[-1] + max(1, ranks[-1] // 12))
    excess, root = np.array(squares) - squares[best], np.sqrt(len(squares[0]))
    chosen = ranks[np.argmax(excess.mean(axis=1) <= excess.std(axis=1) / root)]
    rmse, spread = np.sqrt(np.mean(squares, axis=1)), np.std(squares, axis=1) / root
    return chosen, [
        {"rank": rank, "rmse": float(error), "stderr": float(deviation / (2 * error or 1))}
        for rank, error, deviation in zip(ranks, rmse, spread, strict=False)
    ]


def _errors(loadings: np.ndarray, holdout: Holdout) -> np.ndarray:
    """By least squares. With shrinkage, a needless component would cost nothing."""
    return holdout.errors(
        LowRank(np.zeros(loadings.shape[1]), loadings, 0).predict(holdout.rows)[0]
    )
