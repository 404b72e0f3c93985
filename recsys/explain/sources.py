"""Which of a person's own items a pick may be put down to."""

from itertools import pairwise

import numpy as np

from recsys.lists.interactions import Scoring
from recsys.lists.signals.operators import unit_rows
from recsys.lists.signals.weighting import Plain
from recsys.model import Model

SOURCES = 3
"""The most that are named for a pick."""
ALIKE = 0.3
"""An item is named for a pick only if the two have at least this similarity."""
OTHER_GENRE = 1 / 3
"""Two with no genre in common count as this much less alike: they may share only their fame."""
LEAST_SHARE = 0.3
"""And only if it is this share as good a reason as the best one."""
WORN = 0.5
"""A reason that led an earlier pick counts this much less, so that other true ones get a turn."""


def sources(model: Model, scoring: Scoring, picks: np.ndarray) -> np.ndarray:
    """People × picks × the items that lifted each, are like it, and were liked if rated; or -1."""
    from recsys.explain.kernels import largest

    starts, ranks, weights = scoring.people.pairs
    own, counts = model.interactions.order[ranks], np.diff(starts)
    alike = _similarity(model, starts, own, picks)
    alike *= (alike >= ALIKE) & (weights[Plain.LIKED] > 0)[:, None]
    worths = scoring.lifts(picks, alike.sum(axis=1) > 0) * alike**2
    found, wear = np.empty((*picks.shape, SOURCES), np.int64), np.ones(len(own) + 1)
    for position, worth in enumerate(worths.T):
        least = LEAST_SHARE * np.append(worth, 0)[largest(starts, worth, 1)[:, 0]]
        good = worth > least.repeat(counts)
        found[:, position] = largest(starts, good * worth * wear[:-1], SOURCES)
        wear[found[:, position, 0]] *= WORN
    return np.append(own, -1)[found]


def _similarity(model: Model, starts: np.ndarray, own: np.ndarray, picks: np.ndarray) -> np.ndarray:
    """Own items × their person's picks: the cosine of their factors, or of details if higher.

    The first factor is left out, as it is fame, which makes all well-known items look alike.
    """
    from recsys.explain.kernels import products

    lists, genres = model.interactions, model.kinship.by_genre
    found = products(lists.families.content.terms, starts, lists.ranks[own], lists.ranks[picks])
    left, right = (unit_rows(lists.directions(items)[..., 1:]) for items in (own, picks))
    for run, theirs in zip(pairwise(starts), right, strict=True):
        np.maximum(part := found[slice(*run)], left[slice(*run)] @ theirs.T, out=part)
    mine, others = (genres.indptr[items + 1] > genres.indptr[items] for items in (own, picks))
    both = mine[:, None] & others.repeat(np.diff(starts), axis=0)
    return np.where(both & (products(genres, starts, own, picks) == 0), OTHER_GENRE * found, found)
