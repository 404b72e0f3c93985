"""How each genre leans on the tastes, and how a person leans to each genre."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.dataset.history import Histories, History
from recsys.items.terms import terms_of
from recsys.items.words.english import FORMATS
from recsys.model.trained import Model

SHRINKAGE = 3.0
"""With this many of a genre's items behind it, a person's affinity is shrunk by half."""
OTHER_ITEMS = 0.25
"""Other items count too: this much of the number in the genre that anyone would have had."""
NOTABLE_POINTS, NOTABLE_DOUBLINGS = 0.02, 0.4
"""A smaller affinity is not worth a sentence. The first is a share of the rating scale."""


class Genres:
    """An item counts by its number of users, so a genre is the items of it that people choose."""

    def __init__(self, model: Model, loadings: np.ndarray) -> None:
        scale = model.events.scale if model.ratings else None
        self._rated = scale is not None
        self._notable = NOTABLE_POINTS * (scale[1] - scale[0]) if scale else NOTABLE_DOUBLINGS
        genres = terms_of(model.catalogue, ["genre"])
        genres = genres.where(~pl.col("name").str.to_lowercase().is_in(FORMATS))
        self.names: list[str] = genres.table["name"].to_list()
        self._members = genres.members.T.tocsr()
        weights = model.item_counts / model.item_counts.sum()
        self._shares = np.maximum(weights @ self._members, 1e-12)
        self.loadings = self._members.T @ (weights[:, None] * loadings) / self._shares[:, None]

    def leading(self, place: np.ndarray, n: int) -> list[str]:
        """What people at this place favour. A rare genre is extreme by chance, and counts less."""
        weighed = self.loadings @ place * np.sqrt(self._shares)
        return [self.names[genre] for genre in np.argsort(-weighed)[:n] if weighed[genre] > 0]

    def affinities(self, people: Histories, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each person's affinity for each genre, and how many of its items they have had.

        An affinity is in rating points; without ratings, in doublings of the genre's usual share.
        """
        pairs = people.counted.pairs(np.ones(len(people.counted.events), bool))
        shape = len(people), self._members.shape[0]
        items = csr_array((np.ones(pairs.nnz), pairs.indices, pairs.indptr), shape)
        had, usual = (items @ self._members).toarray(), np.outer(items.sum(axis=1), self._shares)
        if not self._rated:
            return np.log2((had + SHRINKAGE) / (usual + SHRINKAGE)), had
        known = had + OTHER_ITEMS * usual
        return places @ self.loadings.T * known / (known + SHRINKAGE), had

    def of_person(self, history: History, place: np.ndarray) -> pl.DataFrame:
        """One person's genres, their favourite first, with those worth a sentence marked."""
        (affinity,), (had,) = self.affinities(Histories.of([history]), place[None])
        genres = pl.Series(self.names, dtype=pl.String)
        table = pl.DataFrame({"genre": genres, "affinity": affinity, "items": had.astype(int)})
        table = table.sort("affinity", descending=True, maintain_order=True)
        liked = (pl.col("affinity") > self._notable) & (pl.col("items") > 0)
        disliked = pl.col("affinity") < -self._notable
        strongest = liked & (liked.cum_sum() <= 3) | disliked & (
            disliked.cum_sum(reverse=True) <= 2
        )
        return table.with_columns(notable=strongest)
