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
_SHARE, _SHARE_EACH = 0.9, 0.27
"""A taste is owed the first of these times its share of the favourites, but at most the second for
each favourite beyond one, since two may share a genre by chance."""
_PULL, _FULL_PULL_ITEMS = 5.0, 6
"""The log of what serving a taste that is owed a pick multiplies a score by, at most. It falls with
the square of the items beyond so many, as each says less of what is wanted."""
_ALIKE, _NEAR = 0.5, 0.75
"""Where a taste's favourites have this mean cosine, such as two slashers, not any horror film will
do. An item must then be nearly as close to them as the closest of the genre is."""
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
    own = _has(bits[favourites] * (favourites >= 0), np.arange(_MOST_GENRES)[None])
    counts, sizes = own.sum(axis=2), (favourites >= 0).sum(axis=1, keepdims=True).clip(1)
    if not len(some := np.flatnonzero(counts.max(axis=1) >= 2)):
        return Tastes.none(*items.shape)
    genres = np.argsort(-counts, axis=1, kind="stable")[:, :_MOST_TASTES]
    counts = np.take_along_axis(counts, genres, 1)
    shares = np.minimum(_SHARE * counts / sizes, _SHARE_EACH * (counts - 1)).clip(0)
    pulls = np.zeros((*genres.shape, items.shape[1]), np.float32)

    counts, genres, items = counts[some], genres[some], items[some]
    sums = np.take_along_axis(own[some], genres[..., None], 1) @ model.directions(favourites[some])
    alike = np.square(sums).sum(axis=2) - counts > _ALIKE * counts * (counts - 1)
    serving = _has(bits[items] * (items >= 0), genres)
    closeness = serving * (sums @ model.directions(items).transpose(0, 2, 1))
    serving *= (closeness >= _NEAR * closeness.max(axis=2, keepdims=True, initial=0)) | ~alike[
        ..., None
    ]
    fading = np.minimum(1, _FULL_PULL_ITEMS / sizes[some, None]) ** 2
    pulls[some] = serving * (strength * _PULL * fading)
    return Tastes(shares.astype(np.float32), pulls)


def _has(bits: np.ndarray, genres: np.ndarray) -> np.ndarray:
    """Lists × genres × items, of ones and zeros."""
    return (bits[:, None] >> genres.astype(np.uint64)[:, :, None] & np.uint64(1)).astype(np.float32)
