"""One person's ratings and what follows from them, without retraining."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.completion.factors import interval
from recsys.completion.fold_in import FoldIn
from recsys.dataset.events import rows_of
from recsys.errors import RecsysError
from recsys.explain.factor_summary import FactorSummary
from recsys.explain.reasons import reasons
from recsys.model import Model
from recsys.ranking.lists import Ranker, Wishes
from recsys.settings import require_count

LIKING_WEIGHT = 0.5
"""To will-watch, a new rating counts from 0, two deviations below the mean, to 1.5, one above."""


class Taste:
    """A newcomer, or a trained user with further ratings. Get one from `Recommender.taste`.

    Items are given by id. Nothing here changes the shared model. Use it from one thread at a time.
    """

    def __init__(self, model: Model, meaning: FactorSummary, user: object = None) -> None:
        self._model, self._meaning = model, meaning
        row = None if user is None else model.user_row(user)
        self._trained = {} if row is None else model.history(row)
        self._person = FoldIn(model.factors, row, self._trained)
        self._seen: set[int] = set()
        self.user = None if user is None else str(user)
        self.watchlist: list[str] = []

    def rate(self, item: object, rating: float) -> None:
        """Add a rating, or change one."""
        self._person.rate(*self._by_row({item: rating}).popitem())

    def rate_many(self, ratings: Mapping[Any, float]) -> None:
        self._person.rate_many(self._by_row(ratings))

    def mark_seen(self, *items: object) -> None:
        """Keep items off the lists without rating them."""
        self._seen.update(self._model.item_rows(list(items)).tolist())

    def forget(self, *items: object) -> None:
        """Remove ratings, and marks."""
        rows = self._model.item_rows(list(items)).tolist()
        self._person.forget(*rows)
        self._seen.difference_update(rows)

    def take_in(self, matches: pl.DataFrame) -> None:
        """Add the matched rows of `Recommender.match`: rated, watched and on the watchlist."""
        from recsys.personal.matching import latest

        films = latest(matches)
        self.rate_many(dict(films.filter(kind="rated").select("item", "value").rows()))
        self.mark_seen(*films.filter(kind="watched")["item"])
        self.watchlist += films.filter(kind="watchlist")["item"].to_list()

    def ratings(self) -> pl.DataFrame:
        """The rated items, the highest first."""
        ratings = self._person.ratings
        rated = self._model.describe(list(ratings)).with_columns(
            rating=np.array([*ratings.values()])
        )
        return rated.sort("rating", descending=True, maintain_order=True)

    def predict(self, items: Iterable[object]) -> pl.DataFrame:
        """As `Recommender.predict`, for this person."""
        ids = pl.Series("item", [str(item) for item in items], pl.String)
        rows = rows_of(ids, self._model.ratings.items["item"])
        mean, deviation = self._model.factors.distribution(self._person.posterior(), rows[None])
        guesses = interval(mean[0], deviation[0], self._model.scale)
        return ids.to_frame().with_columns(**guesses, known_item=rows >= 0)

    def recommend(self, n: int = 10, *, explain: bool = False, **wishes: Any) -> pl.DataFrame:
        """The top `n` unseen items. The `wishes` are those of `Recommender.recommend`."""
        model, history = self._model, self._history()
        picks = Ranker(model, Wishes(n, **wishes)).lists(
            pl.Series([self.user], dtype=pl.String),
            self._person.posterior(),
            self._will_watch(history),
            history,
        )
        if not explain:
            return picks
        items = model.item_rows(picks["item"].to_list())
        return picks.hstack(reasons(model, self._person, history, items))

    def explain(self, item: object) -> tuple[float, pl.DataFrame]:
        """A baseline and each rating's `effect`; their sum is the prediction before clipping."""
        baseline, effects = self._person.terms(self._model.item_rows([item]))
        ratings = self._person.ratings
        terms = self._model.describe(list(ratings)).with_columns(
            rating=np.array([*ratings.values()]), effect=effects[0]
        )
        return float(baseline[0]), terms.sort("effect", descending=True, maintain_order=True)

    def to_rate(self, n: int = 10, *, skip: Iterable[object] = ()) -> pl.DataFrame:
        """Items that this person has probably seen, and whose ratings would tell the most."""
        require_count(n)
        history = self._history()
        history.data[:] = 1  # someone who disliked a film has still seen its like
        likely = self._will_watch(history)[0, self._model.watch.places]
        worth = likely * (self._person.information_gain() + 1e-9)
        worth[history.indices] = worth[self._model.item_rows(list(skip))] = -np.inf
        rows = np.argsort(-worth, kind="stable")[:n]
        rows = rows[worth[rows] > -np.inf]
        return self._model.describe(rows).with_columns(score=worth[rows])

    def factors(self) -> pl.DataFrame:
        """This person's `place` on each factor, and the rating `points` that it is worth."""
        return self._meaning.user_factors(self._person.mean)

    def genres(self) -> pl.DataFrame:
        """Each genre's `affinity`, in rating points against the average user."""
        return self._meaning.user_genres(self._person.mean)

    @property
    def generosity(self) -> float:
        """How many points higher than the average user this person rates the average item."""
        factors = self._model.factors
        return factors.spread * float(self._person.mean[0] - factors.newcomer.mean[0])

    def _by_row(self, ratings: Mapping[Any, float]) -> dict[int, float]:
        low, high = self._model.scale
        for rating in ratings.values():
            if not low <= rating <= high:
                raise RecsysError(f"The rating {rating} is off the scale of {low:g} to {high:g}.")
        rows = self._model.item_rows(list(ratings)).tolist()
        return dict(zip(rows, map(float, ratings.values()), strict=True))

    def _history(self) -> csr_array:
        """What was watched, as one row of weights: 1, or more or less as a new rating was liked."""
        factors, person = self._model.factors, self._person
        weights = dict.fromkeys([*self._seen, *person.history], 1.0)
        for item, rating in person.added.items():
            liking = (rating - factors.offset) / (factors.spread or 1)
            weights[item] = 1 + LIKING_WEIGHT * float(np.clip(liking, -2, 1))
        items = sorted(weights)
        cells = (
            np.array([weights[item] for item in items]),
            np.array(items, np.int32),
            [0, len(items)],
        )
        return csr_array(cells, (1, len(factors.items)))

    def _will_watch(self, history: csr_array) -> np.ndarray:
        watch, user = self._model.watch, self._person.user
        as_trained = history.indices.tolist() == list(self._trained) and (history.data == 1).all()
        if user is not None and as_trained:
            return watch.scores(history, watch.user_factors[[user]])
        return watch.scores(history, watch.fold_in(history)[None])
