"""How each genre leans on the tastes, and how a person leans to each genre."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.dataset.history import History
from recsys.explain.naming import FORMATS
from recsys.model import Model

EVIDENCE = 3.0
"""With this many of a genre's items behind it, half of a person's leaning is believed."""
HEARSAY = 0.25
"""Other items count too: this much of the number in the genre that anyone would have had."""


class Genres:
    """An item counts by its number of users, so a genre is the items of it that people choose."""

    def __init__(self, model: Model, loadings: np.ndarray) -> None:
        self._rated = model.ratings is not None
        pairs = model.catalogue.frame.select("genres").with_row_index().explode("genres")
        pairs = pairs.drop_nulls().remove(pl.col("genres").str.to_lowercase().is_in(FORMATS))
        names = pairs["genres"].unique().sort()
        cells = pairs["index"].to_numpy(), names.search_sorted(pairs["genres"]).to_numpy()
        self.names: list[str] = names.to_list()
        self._members = csr_array((np.ones(len(pairs)), cells), (len(loadings), len(names)))
        weights = model.item_counts / model.item_counts.sum()
        self._shares = np.maximum(weights @ self._members, 1e-12)
        self.loadings = self._members.T @ (weights[:, None] * loadings) / self._shares[:, None]

    def leading(self, place: np.ndarray, n: int) -> list[str]:
        """What people at this place favour. A rare genre is extreme by chance, and counts less."""
        weighed = self.loadings @ place * np.sqrt(self._shares)
        return [self.names[genre] for genre in np.argsort(-weighed)[:n] if weighed[genre] > 0]

    def affinities(self, history: History, place: np.ndarray) -> pl.DataFrame:
        """In rating points; without ratings, in doublings of the genre's usual share."""
        items = np.unique(history.items)
        had, usual = self._members[items].sum(axis=0), len(items) * self._shares
        if self._rated:
            known = had + HEARSAY * usual
            affinity = self.loadings @ place * known / (known + EVIDENCE)
        else:
            affinity = np.log2((had + EVIDENCE) / (usual + EVIDENCE))
        genres = pl.Series(self.names, dtype=pl.String)
        table = pl.DataFrame({"genre": genres, "affinity": affinity, "items": had.astype(int)})
        return table.sort("affinity", descending=True, maintain_order=True)
