"""What the factors mean, told through genres, well-known items and the users at each end.

A user's place on a factor is in deviations from the average user. An item's loading is the rating
points that it gains for each such deviation, so place × loading is the factor's share of a rating.
"""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.model import Model

WELL_KNOWN = 400
SHOWN = 5
CLIQUE_FROM = 1.0
"""A user this many deviations from the average belongs to the clique at that end."""


class FactorSummary:
    def __init__(self, model: Model) -> None:
        self.model, factors = model, model.rated()[0].factors
        users = factors.users.means[:, 1:]
        deviation = users.std(axis=0, dtype=np.float64)
        self._centre = users.mean(axis=0, dtype=np.float64)
        self._deviation = np.where(deviation > 0, deviation, 1)
        self.loadings = factors.items[:, 1:] * (deviation * factors.spread)

    def places(self, means: np.ndarray) -> np.ndarray:
        """Where users with these rows of (bias, factors) lie on each factor."""
        return (means[..., 1:] - self._centre) / self._deviation

    def most_rated(self, n: int) -> np.ndarray:
        return np.argsort(-self.model.item_counts, kind="stable")[:n]

    @cached_property
    def variances(self) -> np.ndarray:
        """Of each factor's term, over users and items weighted by their numbers of ratings."""
        factors = self.model.rated()[0].factors
        users = np.average(
            np.square(factors.users.means[:, 1:], dtype=np.float64),
            axis=0,
            weights=np.diff(self.model.events.matrix.indptr),
        )
        return users * (self._item_weights @ np.square(factors.items[:, 1:], dtype=np.float64))

    @cached_property
    def genre_loadings(self) -> np.ndarray:
        """For each genre, its items' loadings averaged by their numbers of ratings."""
        return self._membership @ self.loadings / self._genre_shares[:, None]

    @cached_property
    def names(self) -> list[str]:
        return [
            f"{self._end(k, 1)} vs {self._end(k, -1)}"
            for k in range(self.model.rated()[0].factors.rank)
        ]

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each factor."""
        places, total = (
            self.places(self.model.rated()[0].factors.users.means),
            self.variances.sum() or 1,
        )
        rows = []
        for k, name in enumerate(self.names):
            row: dict[str, Any] = {
                "factor": k + 1,
                "name": name,
                "variance_share": self.variances[k] / total,
                "genres": self.by_genre(self.genre_loadings[:, k]),
            }
            for end, sign in (("high", 1), ("low", -1)):
                clique = places[sign * places[:, k] >= CLIQUE_FROM]
                row[end] = self.model.labels(self._ends(k, sign))
                row[f"{end}_users"] = len(clique)
                row[f"{end}_tastes"] = self.favourites(clique.mean(axis=0)) if len(clique) else []
            rows.append(row)
        texts = pl.List(pl.String)
        schema = {
            **{"factor": pl.Int64, "name": pl.String, "variance_share": pl.Float64},
            "genres": pl.Struct(dict.fromkeys(self.model.catalogue.genres, pl.Float64)),
            **{"high": texts, "low": texts, "high_users": pl.Int64, "low_users": pl.Int64},
            **{"high_tastes": texts, "low_tastes": texts},
        }
        return pl.DataFrame(rows, pl.Schema(schema))  # type: ignore[arg-type]

    def by_genre(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.model.catalogue.genres, values.tolist(), strict=True))

    def favourites(self, place: np.ndarray) -> list[str]:
        """The genres that someone at this place rates highest against the average; else titles."""
        if self.model.catalogue.genres:
            return self._leading_genres(self.genre_loadings @ place, 3)
        known = self._well_known
        return self.model.labels(known[np.argsort(-self.loadings[known] @ place)[:3]])

    def user_factors(self, mean: np.ndarray) -> pl.DataFrame:
        """One user's place on each factor, and its worth in rating points for a typical item."""
        place = self.places(mean)
        typical = np.sqrt(self._item_weights @ np.square(self.loadings))
        return self.named(place=place, points=place * typical)

    def user_genres(self, mean: np.ndarray) -> pl.DataFrame:
        """Rating points for each genre against the average user, leaving generosity aside."""
        genres = pl.Series("genre", self.model.catalogue.genres, pl.String)
        affinity = pl.Series("affinity", self.genre_loadings @ self.places(mean))
        return pl.DataFrame([genres, affinity]).sort(
            "affinity", descending=True, maintain_order=True
        )

    def named(self, **columns: np.ndarray) -> pl.DataFrame:
        """Columns of one value a factor, beside each factor's number and name."""
        names = pl.Series(self.names, dtype=pl.String)
        return pl.DataFrame({"factor": np.arange(len(names)) + 1, "name": names, **columns})

    def _end(self, factor: int, sign: int) -> str:
        genres = self._leading_genres(sign * self.genre_loadings[:, factor], 2)
        return "/".join(genres) or self.model.labels(self._ends(factor, sign))[0]

    def _ends(self, factor: int, sign: int) -> np.ndarray:
        known = self._well_known
        order = np.argsort(-sign * self.loadings[known, factor], kind="stable")
        return known[order[: max(1, min(SHOWN, len(known) // 2))]]

    def _leading_genres(self, affinities: np.ndarray, n: int) -> list[str]:
        """A rare genre's average is an extreme one by chance, so it is weighed down."""
        weighed = affinities * self._genre_shares**0.3
        return [self.model.catalogue.genres[g] for g in np.argsort(-weighed)[:n] if weighed[g] > 0]

    @cached_property
    def _well_known(self) -> np.ndarray:
        rated = np.count_nonzero(self.model.item_counts)
        return self.most_rated(min(WELL_KNOWN, max(2 * SHOWN, int(rated) // 5)))

    @cached_property
    def _item_weights(self) -> np.ndarray:
        counts = self.model.item_counts
        return counts / counts.sum()

    @cached_property
    def _membership(self) -> csr_array:
        """Genres × items, holding each item's weight."""
        pairs = self.model.events.items.with_row_index().explode("genres").drop_nulls("genres")
        genres = pl.Series(self.model.catalogue.genres, dtype=pl.String).search_sorted(
            pairs["genres"]
        )
        items = pairs["index"].to_numpy()
        shape = len(self.model.catalogue.genres), len(self.loadings)
        return csr_array((self._item_weights[items], (genres.to_numpy(), items)), shape)

    @cached_property
    def _genre_shares(self) -> np.ndarray:
        return np.maximum(self._membership.sum(axis=1), 1e-12)
