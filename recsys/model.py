"""All that training leaves, and the boundary where ids become rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from scipy.special import ndtr

from recsys.completion.factors import Factors
from recsys.data.ratings import Ratings, rows_of
from recsys.errors import RecsysError
from recsys.ranking.watch import WillWatch
from recsys.validation.metrics import liked_threshold

if TYPE_CHECKING:
    from recsys.data.matching import Matcher

MOST_LEVELS = 21


@dataclass(frozen=True)
class Model:
    ratings: Ratings
    factors: Factors
    watch: WillWatch
    liked_cut: float
    """Midway between the lowest rating that counts as liked and the one below it."""
    training: dict[str, Any]
    """How the fit went, as plain JSON values."""

    @cached_property
    def scale(self) -> tuple[float, float]:
        return self.ratings.scale

    @cached_property
    def genres(self) -> list[str]:
        return self.ratings.items["genres"].explode().drop_nulls().unique().sort().to_list()

    @cached_property
    def matcher(self) -> "Matcher":
        from recsys.data.matching import Matcher

        return Matcher(self.ratings.items, self.factors.item_counts)

    def user_row(self, user: object) -> int:
        row = int(rows_of(pl.Series([str(user)]).str.normalize(), self.ratings.users)[0])
        if row < 0:
            near = ", ".join(map(repr, self.near_users(str(user), 5)))
            raise RecsysError(
                f"There is no user {str(user)!r} in this model. The nearest are {near}."
            )
        return row

    def near_users(self, text: str, n: int) -> list[str]:
        from rapidfuzz import fuzz, process

        users = self.ratings.users.to_list()
        found = process.extract(text, users, scorer=fuzz.ratio, processor=str.casefold, limit=n)
        return sorted((user for user, _, _ in found), key=lambda user: user != text)

    def item_rows(self, items: list[Any]) -> np.ndarray:
        ids = pl.Series([str(item) for item in items], dtype=pl.String)
        rows = rows_of(ids, self.ratings.items["item"])
        if (rows < 0).any():
            raise RecsysError(
                f"There is no item {ids[int(rows.argmin())]!r} in this model. Search for its title."
            )
        return rows

    def history(self, user: int) -> dict[int, float]:
        """A trained user's ratings, by item row."""
        matrix = self.ratings.matrix
        cells = slice(*matrix.indptr[user : user + 2])
        return dict(zip(matrix.indices[cells].tolist(), matrix.data[cells].tolist(), strict=True))

    def describe(self, items: Any) -> pl.DataFrame:
        """What people are shown of these rows of the catalogue."""
        return self._described[np.asarray(items, np.int64)]

    def labels(self, items: Any) -> list[str]:
        """Titles, or ids where there are none."""
        rows = self.describe(items)
        return rows["title"].fill_null(rows["item"]).to_list()

    def chance_of_liking(self, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        """Never quite zero, so that will-watch still orders the items that are surely disliked."""
        if not self.factors.spread:
            return np.ones_like(mean)
        return np.maximum(ndtr((mean - self.liked_cut) / deviation), 1e-12)

    @cached_property
    def _described(self) -> pl.DataFrame:
        return self.ratings.items.select("item", "title", "year", "genres", "imdb")


def liked_cut(ratings: Ratings) -> float:
    values, threshold = ratings.matrix.data, liked_threshold(ratings.scale)
    liked = values >= threshold
    if liked.all() or not liked.any():
        return threshold
    return float(values[liked].min() + values[~liked].max()) / 2


def histogram(values: np.ndarray) -> list[dict[str, Any]]:
    """How often each rating was given, or each of some even bands where there are many."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) > MOST_LEVELS:
        counts, edges = np.histogram(levels, MOST_LEVELS + 1, weights=counts)
        levels = (edges[:-1] + edges[1:]) / 2
    return [{"rating": float(x), "count": int(n)} for x, n in zip(levels, counts, strict=True)]
