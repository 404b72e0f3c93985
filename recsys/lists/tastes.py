"""A share of the list for each of a person's tastes (Steck, "Calibrated recommendations", 2018).

A taste is a genre that at least two of someone's favourites have. While it has less than its share
of the list, the items that serve it are pulled forward. A long history has no need of this.
"""

from typing import NamedTuple

import numpy as np

from recsys.dataset.catalogue import Catalogue
from recsys.lists.interactions import InteractionModel

MOST_ITEMS = 30
"""Of a history that is calibrated."""
_MOST_TASTES, _MOST_GENRES = 8, 64


class Tastes(NamedTuple):
    shares: np.ndarray
    """Lists × tastes: the part of the list that each is owed."""
    pulls: np.ndarray
    """Lists × tastes × items: the log of what an item's score is multiplied by for a pick owed."""

    @classmethod
    def none(cls, lists: int, items: int) -> "Tastes":
        return cls(np.zeros((lists, 0), np.float32), np.zeros((lists, 0, items), np.float32))


def genre_bits(catalogue: Catalogue) -> np.ndarray:
    """For each item, a bit for each of the largest genres that it has."""
    bits = np.zeros(len(catalogue), np.uint64)
    largest = sorted(catalogue.genre_rows.values(), key=len, reverse=True)[:_MOST_GENRES]
    for bit, rows in enumerate(largest):
        bits[rows] |= np.uint64(1 << bit)
    return bits


def tastes_of(
    favourites: np.ndarray,
    items: np.ndarray,
    bits: np.ndarray,
    model: InteractionModel,
    strength: float,
) -> Tastes:
    """`favourites` and `items` have a row for each list, where -1 is none."""
    from recsys.lists.taste_kernels import find_tastes

    shares = np.zeros((len(items), _MOST_TASTES), np.float32)
    pulls = np.zeros((*shares.shape, items.shape[1]), np.float32)
    als, none = model.families.als, np.empty((len(bits), 0), np.float32)
    given = favourites, items, bits, model.ranks, als.directions if als else none
    kinds = np.int32, np.int32, np.uint64, np.int32, np.float32
    find_tastes(*map(np.ascontiguousarray, given, kinds), strength, shares, pulls)
    return Tastes(shares, pulls)
