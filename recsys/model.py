"""All that training leaves, and the boundary where ids become rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from scipy.special import ndtr

from recsys.completion.factors import Factors
from recsys.dataset.events import Ratings, rows_of
from recsys.errors import RecsysError
from recsys.evaluation.metrics import liked_threshold
from recsys.ranking.interactions import InteractionModel

if TYPE_CHECKING:
    from recsys.personal.matching import Matcher

MOST_LEVELS = 21


@dataclass(frozen=True)
class Model:
    ratings: Ratings
    factors: Factors
    watch: InteractionModel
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
        from recsys.personal.matching import Matcher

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
        try:
            return np.array([self._item_rows[str(item)] for item in items], np.int64)
        except KeyError as missing:
            raise RecsysError(
                f"There is no item {missing} in this model. Search for its title."
            ) from None

    def named(self, item: int) -> dict[str, Any]:
        return {"item": self._names[item][0], "title": self._names[item][1]}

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
        return [self._names[item][1] or self._names[item][0] for item in items]

    def chance_of_liking(self, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
        """Never quite zero, so that will-watch still orders the items that are surely disliked."""
        if not self.factors.spread:
            return np.ones_like(mean)
        return np.maximum(ndtr((mean - self.liked_cut) / deviation), 1e-12)

    @cached_property
    def _names(self) -> list[tuple[str, str | None]]:
        items = self.ratings.items
        return list(zip(items["item"].to_list(), items["title"].to_list(), strict=True))

    @cached_property
    def _item_rows(self) -> dict[str, int]:
        return {item: row for row, (item, _) in enumerate(self._names)}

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
