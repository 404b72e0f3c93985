"""Which of a person's own items a pick may be put down to."""

import numpy as np

from recsys.lists.interactions import Scoring
from recsys.lists.signals.weighting import Plain
from recsys.model import Model

SOURCES = 3
"""The most that are named for a pick."""
ALIKE = 0.3
"""An item is named for a pick only if the two have at least this similarity."""
LEAST_SHARE = 0.3
"""And only if it is this share as good a reason as the best one."""
WORN = 0.5
"""A reason that led an earlier pick counts this much less, so that other true ones get a turn."""


def sources(model: Model, scoring: Scoring, picks: np.ndarray) -> np.ndarray:
    """People × picks × the items that lifted each, are like it, and were liked if rated; or -1."""
    from recsys.explain.kernels import largest

    starts, ranks, weights = scoring.people.pairs
    own, counts = model.interactions.order[ranks], np.diff(starts)
    alike = model.space.paired(picks.repeat(counts, axis=0), own[:, None])
    alike *= (alike >= ALIKE) & (weights[Plain.LIKED] > 0)[:, None]
    worths = scoring.lifts(picks, alike.sum(axis=1) > 0) * alike**2
    found, wear = np.empty((*picks.shape, SOURCES), np.int64), np.ones(len(own) + 1)
    for position, worth in enumerate(worths.T):
        least = LEAST_SHARE * np.append(worth, 0)[largest(starts, worth, 1)[:, 0]]
        good = worth > least.repeat(counts)
        found[:, position] = largest(starts, good * worth * wear[:-1], SOURCES)
        wear[found[:, position, 0]] *= WORN
    return np.append(own, -1)[found]
