"""The one public object: ids in, tables out."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from recsys.completion.factors import interval
from recsys.compute.threads import parallel, spans, using_threads
from recsys.dataset.events import Ratings, rows_of
from recsys.errors import RecsysError
from recsys.explain.factor_summary import FactorSummary
from recsys.explain.similar import similarities
from recsys.model import Model
from recsys.progress import Progress, silent
from recsys.ranking.interactions import pattern_of
from recsys.ranking.lists import Ranker, Wishes
from recsys.settings import Settings, require_count
from recsys.storage import model_file
from recsys.taste import Taste

if TYPE_CHECKING:
    from recsys.compute.spectrum import Spectrum
    from recsys.personal.matching import Matcher
    from recsys.reading.table import Frame, Source

_BLOCK_CELLS = 2_000_000
_BLOCKS_A_BATCH = 16


class Recommender:
    """A trained model. It never changes, so any number of threads may share one.

    Heavy modules are imported where they are needed, so that recommending starts quickly.
    """

    def __init__(self, model: Model) -> None:
        self._model = model

    @classmethod
    def fit(
        cls, ratings: "Ratings | Source | Frame", *, progress: Progress = silent, **settings: Any
    ) -> "Recommender":
        """Train on ratings, or on anything that `load_ratings` reads. Options: see `Settings`."""
        from recsys.reading.load import load_ratings
        from recsys.training import train

        chosen = Settings(**settings)
        loaded = ratings if isinstance(ratings, Ratings) else load_ratings(ratings)
        return cls(train(loaded, chosen, progress))

    @classmethod
    def load(cls, path: str | Path = "model.recsys") -> "Recommender":
        return cls(model_file.load(path))

    def save(self, path: str | Path = "model.recsys") -> None:
        """Write one file, atomically. It contains the training ratings."""
        model_file.save(self._model, path)

    @property
    def rank(self) -> int:
        return self._model.factors.rank

    @property
    def scale(self) -> tuple[float, float]:
        return self._model.scale

    @property
    def ratings(self) -> Ratings:
        """What the model was trained on."""
        return self._model.ratings

    @property
    def users(self) -> pl.Series:
        return self._model.ratings.users

    @property
    def genres(self) -> list[str]:
        return list(self._model.genres)

    @cached_property
    def items(self) -> pl.DataFrame:
        """The catalogue, with each item's number of `ratings`."""
        counts = self._model.factors.item_counts
        return self._model.describe(np.arange(len(counts))).with_columns(ratings=counts)

    @property
    def matcher(self) -> "Matcher":
        """What finds titles in this catalogue, and describes its items for a profile."""
        return self._model.matcher

    def summary(self) -> dict[str, Any]:
        """The data's size, the rank, the cross-validation curve and the objective at each sweep."""
        ratings = self._model.ratings
        sizes = {"ratings": len(ratings), "users": len(ratings.users), "items": len(ratings.items)}
        return sizes | {"rank": self.rank, "scale": list(self.scale)} | self._model.training

    def predict(self, pairs: "Source | Frame", **reading: Any) -> pl.DataFrame:
        """A prediction and its 80% interval for each row of user and item, in order.

        Unknown ids are answered from the priors, and flagged.
        """
        from recsys.reading.load import load_pairs

        ratings, asked = self._model.ratings, load_pairs(pairs, **reading)
        users = rows_of(asked["user"], ratings.users)
        items = rows_of(asked["item"], ratings.items["item"])
        guesses = interval(*self._model.factors.predict(users, items), self.scale)
        return asked.with_columns(**guesses, known_user=users >= 0, known_item=items >= 0)

    def recommend(
        self, user: object, n: int = 10, *, explain: bool = False, **wishes: Any
    ) -> pl.DataFrame:
        """A trained user's top `n` unseen items.

        The `wishes` are `genres`, `years` (first, last), `gems` (0 to 1), `order` ("score" or
        "prediction") and `among` (item ids).
        """
        if user is None:
            raise RecsysError("Name a user. For someone new, use `taste()`.")
        return self.taste(user).recommend(n, explain=explain, **wishes)

    def recommend_all(
        self, n: int = 10, *, explain: bool = False, threads: int | None = None, **wishes: Any
    ) -> Iterator[pl.DataFrame]:
        """Every user's list, as a stream of frames, in bounded memory."""
        if explain:
            yield from (self.recommend(user, n, explain=True, **wishes) for user in self.users)
            return
        model, ranker = self._model, Ranker(self._model, Wishes(n, **wishes))

        def lists(users: slice) -> pl.DataFrame:
            history = pattern_of(model.ratings.matrix[users])
            will_watch = model.watch.scores(history, model.watch.user_factors[users])
            return ranker.lists(self.users[users], model.factors.users[users], will_watch, history)

        # A long list looks closely at many items, each of which takes a row of factors.
        cells = len(model.factors.items) + min(4 * n, len(model.factors.items)) * self.rank
        blocks = spans(len(self.users), max(16, _BLOCK_CELLS // cells))
        for batch in spans(len(blocks), _BLOCKS_A_BATCH):
            with using_threads(threads):
                frames = parallel(lists, blocks[batch])
            yield pl.concat(frames)

    def taste(self, user: object = None) -> Taste:
        """A newcomer, or a copy of a trained user, who can be given ratings without retraining."""
        return Taste(self._model, self._meaning, user)

    def match(self, films: pl.DataFrame) -> pl.DataFrame:
        """Films from `read_export` or a `Profile`, each with its `status` and `item` here."""
        return self.matcher.match(films, self.scale)

    def search(self, text: str, n: int = 10) -> pl.DataFrame:
        """Items by a whole, partial or misspelt title."""
        return self.items[np.array(self.matcher.search(text, n), np.int64)]

    def search_users(self, text: str, n: int = 10) -> list[str]:
        return self._model.near_users(text, n)

    def similar(self, title_or_id: object, n: int = 10) -> pl.DataFrame:
        require_count(n)
        item = self.matcher.find(str(title_or_id))
        similarity = similarities(self._model, self._meaning.loadings, item)
        order = np.argsort(-similarity, kind="stable")
        rows = order[order != item][:n]
        return self._model.describe(rows).with_columns(similarity=similarity[rows])

    def factors(self) -> pl.DataFrame:
        """A row for each factor: its name, share, genres, and the items and users at its ends."""
        return self._meaning.table.clone()

    def item_map(self, n: int = 500) -> pl.DataFrame:
        """The `n` most rated items, with their loadings in columns `factor 1`, `factor 2`, ..."""
        rows = self._meaning.most_rated(n)
        loadings = self._meaning.loadings[rows].T
        return self.items[rows].with_columns(
            **{f"factor {k}": x for k, x in enumerate(loadings, 1)}
        )

    def about(self, title_or_id: object) -> dict[str, Any]:
        """One item: its catalogue row, its ratings, its `factors`, and who likes it."""
        from recsys.explain.audience import audience

        item = self.matcher.find(str(title_or_id))
        return self.items.row(item, named=True) | audience(self._model, self._meaning, item)

    def spectrum(self, count: int = 40) -> "Spectrum":
        """Singular values of the ratings less their biases, against the noise floors."""
        from recsys.completion.biases import about_mean, fit_biases
        from recsys.compute.spectrum import spectrum

        with using_threads():
            return spectrum(fit_biases(about_mean(self._model.ratings.matrix))[2], count)

    @cached_property
    def _meaning(self) -> FactorSummary:
        return FactorSummary(self._model)
