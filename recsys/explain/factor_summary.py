"""What the factors mean, told through words, well-known items and the users at each end."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from recsys.dataset.history import Histories, History
from recsys.explain.genres import Genres
from recsys.explain.naming import SHOWN, Namer
from recsys.explain.tastes import factors_of, find_tastes, user_factors
from recsys.model import Model
from recsys.personal.titles import display_title

WELL_KNOWN = 400
CLIQUE_FROM = 1.0
"""A user this many standard deviations from the average belongs to the clique at that end."""
_ENDS = {"high": 1, "low": -1}


class FactorSummary:
    def __init__(self, model: Model, axes: str) -> None:
        self.model, self.tastes = model, find_tastes(model, axes)
        self.loadings = self.tastes.loadings
        had = int(np.count_nonzero(model.item_counts))
        self._known = model.best_known(min(WELL_KNOWN, max(2 * SHOWN, had // 5)))
        self._shown = max(1, min(SHOWN, len(self._known) // 2))

    @cached_property
    def genres(self) -> Genres:
        return Genres(self.model, self.loadings)

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each factor."""
        places = self.tastes.places(user_factors(self.model))
        variances = np.square(self._typical_loadings)
        rows = self.named(variance_share=variances / (variances.sum() or 1)).to_dicts()
        for k, row in enumerate(rows):
            leanings = self.genres.loadings[:, k].tolist()
            row["genres"] = dict(zip(self.genres.names, leanings, strict=True))
            for end, sign in _ENDS.items():
                clique = places[sign * places[:, k] >= CLIQUE_FROM]
                shown = self._known[self._order(k, sign)[: self._shown]]
                row[end] = self.model.labels(shown)
                row[f"{end}_items"] = [self.model.catalogue.ids[item] for item in shown]
                row[f"{end}_users"] = len(clique)
                row[f"{end}_tastes"] = self.favourites(clique.mean(axis=0)) if len(clique) else []
        texts = pl.List(pl.String)
        parts = {"": texts, "_items": texts, "_users": pl.Int64, "_tastes": texts}
        schema: dict[str, Any] = {
            **self._names.schema,
            "variance_share": pl.Float64,
            "genres": pl.Struct(dict.fromkeys(self.genres.names, pl.Float64)),
            **{end + part: kind for part, kind in parts.items() for end in _ENDS},
        }
        return pl.DataFrame(rows, schema)

    def place_of(self, history: History) -> np.ndarray:
        return self.tastes.places(factors_of(self.model, Histories.of([history]))[0])

    def favourites(self, place: np.ndarray) -> list[str]:
        """The genres that someone at this place favours against the average; else titles."""
        if self.genres.names:
            return self.genres.leading(place, 3)
        return self.model.labels(self._known[np.argsort(-self.loadings[self._known] @ place)[:3]])

    def user_factors(self, history: History) -> pl.DataFrame:
        """One person's place on each factor, and its worth in points for a typical item."""
        place = self.place_of(history)
        return self.named(place=place, points=place * self._typical_loadings)

    def named(self, **columns: np.ndarray) -> pl.DataFrame:
        """Columns of one value a factor, beside each factor's number and names."""
        return self._names.with_columns(**columns)

    @cached_property
    def _names(self) -> pl.DataFrame:
        namer, count = Namer(self.model.catalogue, self._known), self.loadings.shape[1]

        def name(factor: int, sign: int) -> str:
            order = self._order(factor, sign)
            shown = self.model.labels(self._known[order[: self._shown]])
            return namer.name(order, [display_title(title).split(" (")[0] for title in shown])

        ends = {f"{end}_name": [name(k, sign) for k in range(count)] for end, sign in _ENDS.items()}
        return pl.DataFrame(ends, dict.fromkeys(ends, pl.String)).select(
            pl.int_range(1, count + 1).alias("factor"),
            pl.format("{} vs {}", *ends).alias("name"),
            *ends,
        )

    @cached_property
    def _typical_loadings(self) -> np.ndarray:
        counts = self.model.item_counts
        return np.sqrt(counts @ np.square(self.loadings) / counts.sum())

    def _order(self, factor: int, sign: int) -> np.ndarray:
        """Places among the well-known items, from one end of a factor."""
        return np.argsort(-sign * self.loadings[self._known, factor], kind="stable")
