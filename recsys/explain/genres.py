"""How each genre leans on the tastes, and how a person leans to each genre."""

import numpy as np
import polars as pl

from recsys.dataset.history import History
from recsys.items.terms import terms_of
from recsys.items.words.english import FORMATS
from recsys.model import Model

EVIDENCE = 3.0
"""With this many of a genre's items behind it, half of a person's leaning is believed."""
HEARSAY = 0.25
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

    def affinities(self, history: History, place: np.ndarray) -> pl.DataFrame:
        """In rating points; without ratings, in doublings of the genre's usual share."""
        items = np.unique(history.counted.items)
        had, usual = self._members[items].sum(axis=0), len(items) * self._shares
        if self._rated:
            known = had + HEARSAY * usual
            affinity = self.loadings @ place * known / (known + EVIDENCE)
        else:
            affinity = np.log2((had + EVIDENCE) / (usual + EVIDENCE))
        genres = pl.Series(self.names, dtype=pl.String)
        table = pl.DataFrame({"genre": genres, "affinity": affinity, "items": had.astype(int)})
        table = table.sort("affinity", descending=True, maintain_order=True)
        liked = (pl.col("affinity") > self._notable) & (pl.col("items") > 0)
        disliked = pl.col("affinity") < -self._notable
        strongest = liked & (liked.cum_sum() <= 3) | disliked & (
            disliked.cum_sum(reverse=True) <= 2
        )
        return table.with_columns(notable=strongest)
