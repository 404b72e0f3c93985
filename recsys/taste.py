"""One person's history, which can be added to, and what follows from it without retraining."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from recsys.completion.factors import interval
from recsys.dataset.history import Histories, History
from recsys.dataset.ids import as_id, as_ids
from recsys.dataset.meanings import Meaning
from recsys.errors import RecsysError
from recsys.explain.factor_summary import FactorSummary
from recsys.lists.query import Query
from recsys.lists.rerank import Scored, Variety
from recsys.lists.scoring import n_candidates
from recsys.model.trained import Model
from recsys.options import require_count, takes
from recsys.options.lists import ListOptions
from recsys.pipeline.steps import answer

if TYPE_CHECKING:
    from recsys.completion.fold_in import FoldIn

_NAMING = ("id", "item", "event", "rating", "weight", "basket")
"""An event with an `id` is known by these fields, as it is in the journal."""


class Taste:
    """A newcomer, or a trained user with further events. Get one from `Recommender.taste`.

    Items are given by id. Nothing here changes the shared model. Use it from one thread at a time.
    """

    def __init__(
        self, model: Model, summary: Callable[..., FactorSummary], user: object, name: str | None
    ) -> None:
        self._model, self._summary = model, summary
        self.user = None if user is None else as_id(user)
        self.name = name or self.user
        """What stands in the `user` column of this person's lists."""
        self.history = (
            History.of() if user is None else model.events.histories[model.user_row(user)]
        )
        self.watchlist: list[str] = []
        self.doubtful: set[str] = set()
        """Items that an ambiguous title of an import may mean. They are kept off the lists."""
        self.shown: Mapping[Any, int] = {}
        """By item id, how often this person was shown it, beyond what their events say."""
        self._named: frozenset[tuple[str, ...]] = frozenset()

    def __repr__(self) -> str:
        return f"Taste({self.name or 'a newcomer'}, {len(self.history):,} events)"

    def rate(self, item: object, rating: float) -> None:
        """Add the `rating` of an `item`, on the model's scale, or correct it."""
        self.rate_many({item: rating})

    def rate_many(self, ratings: Mapping[Any, float]) -> None:
        """Add or correct several `ratings`, given as a mapping from item ids to numbers."""
        if not isinstance(ratings, Mapping):
            raise RecsysError("Give ratings as a mapping from item ids to numbers.")
        self._check(ratings.values())
        new = dict(zip(self._model.item_rows(ratings).tolist(), ratings.values(), strict=True))
        history, values = self.history, self.history.ratings.copy()
        for at in np.flatnonzero(np.isin(history.items, [*new]))[::-1]:
            if history.items[at] in new and not np.isnan(values[at]):
                values[at] = new.pop(history.items[at])
        if not np.array_equal(values, history.ratings, equal_nan=True):
            history = replace(history, ratings=values, trained=False)
        self.history = history.plus(History.of([*new], [*new.values()]))

    def mark_seen(self, *items: object) -> None:
        """Note some `items` as had, without rating them."""
        counted = self.history.counted
        had = counted.items[counted.meanings == Meaning.HAD]
        rows = np.setdiff1d(self._model.item_rows(items), had)
        self.history = self.history.plus(History.of(rows))

    def dislike(self, *items: object) -> None:
        """Say that some `items` are not of interest, so that they are never listed."""
        self._mean(items, Meaning.DISLIKE)

    def undislike(self, *items: object) -> None:
        """Take back the dislikes of some `items`."""
        self._mean(items, Meaning.UNDISLIKE)

    def add_events(self, events: Iterable[Mapping[str, Any]]) -> None:
        """Take in further `events`. One that the history has already is not counted twice.

        Each maps `item`, and perhaps `rating`, `time` (epoch seconds), `weight`, `event` (its
        kind), `basket` and `id`, to its value. One on an unknown item is passed over.
        """
        rows, fresh, named = [*events], [], set()
        self._check(row["rating"] for row in rows if row.get("rating") is not None)
        posted = {"arrived": time.time()}
        for row in rows:
            if row.get("id") is None:
                fresh.append(row)
            elif (name := tuple(as_id(row.get(field)) for field in _NAMING)) not in self._named:
                named.add(name)
                fresh.append({**posted, **row})
        self.history = self._model.events.extended(self.history, fresh)
        self._named = self._named | named

    def forget(self, *items: object) -> None:
        """Remove ratings, and every other event on these `items`."""
        self.history = self.history.without(self._model.item_rows(items))

    def take_in(self, matches: pl.DataFrame) -> None:
        """Add the `matches` of `Recommender.match`: rated, watched, disliked or for later."""
        from recsys.personal.matching import doubtful, latest

        films = latest(matches)
        if self._model.ratings:
            self.rate_many(dict(films.filter(kind="rated").select("item", "value").rows()))
        self.mark_seen(*films.filter(pl.col("kind").is_in(["rated", "watched"]))["item"])
        self.dislike(*films.filter(kind="disliked")["item"])
        self.watchlist += films.filter(kind="watchlist")["item"].to_list()
        self.doubtful |= doubtful(matches)

    def ratings(self) -> pl.DataFrame:
        """The rated items, the highest first."""
        ratings = self.history.latest_ratings()
        rated = self._model.catalogue.describe([*ratings]).with_columns(
            rating=np.array([*ratings.values()])
        )
        return rated.sort("rating", descending=True, maintain_order=True)

    def events(self) -> pl.DataFrame:
        """Every event with its item, `rating`, `time` and `meaning`, the latest first."""
        history = self.history
        times = (pl.Series("time", history.times, nan_to_null=True) * 1e6).cast(pl.Datetime("us"))
        ratings = pl.Series("rating", history.ratings, nan_to_null=True)
        meanings = pl.Series("meaning", [each.word for each in Meaning])[history.meanings.copy()]
        described = self._model.catalogue.describe(history.items)
        return described.hstack([ratings, times, meanings]).reverse()

    def predict(self, items: object) -> pl.DataFrame:
        """As `Recommender.predict`, for this person and some `items`: one id or many."""
        ids = as_ids(items)
        rows = self._model.catalogue.ids.rows(ids)
        found = self._posterior().predict(np.zeros(len(rows), np.int32), rows)[:2]
        guesses = interval(*found, self._model.rated()[1])
        return pl.DataFrame(
            {"item": pl.Series(ids, dtype=pl.String), **guesses, "known_item": rows >= 0}
        )

    @takes(ListOptions)
    def recommend(self, n: int = 10, **options: Any) -> pl.DataFrame:
        """This person's top `n`, with the `options` of `Recommender.recommend`."""
        return lists_for([self], n, options)

    def explain(self, item: object) -> tuple[float, pl.DataFrame]:
        """A baseline and each rating's `effect`, which add up to an `item`'s unclipped rating."""
        terms = self._posterior().terms(np.zeros(1, np.int32), self._model.item_rows([item]))
        effects = self._model.catalogue.describe(terms.effects.indices).with_columns(
            rating=terms.ratings, effect=terms.effects.data
        )
        baseline = float(terms.baseline[0] + terms.drift[0])
        return baseline, effects.sort("effect", descending=True, maintain_order=True)

    def to_rate(self, n: int = 10, *, skip: object = ()) -> pl.DataFrame:
        """Items that this person has probably had, and whose ratings would tell the most.

        There are `n` of them, and none is among the ids in `skip`.
        """
        require_count(n)
        # Someone who disliked a film has still seen its like, so the ratings' values are left out.
        seen = Histories.of([History.of(self.history.counted.items)])
        scoring, allowed = (
            self._model.interactions.scoring(seen),
            np.ones(len(self._model.catalogue)),
        )
        allowed[self.history.items] = allowed[self._model.item_rows(skip)] = 0
        items = scoring.candidates(n_candidates(len(allowed)) + 4 * n, allowed)
        worth = scoring.chances(items)
        if self._model.ratings:
            worth = worth * (self._posterior().information_gain(0, items[0]) + 1e-9)
        variety = Variety(self._model.space, self._model.groups, level=1)
        rows, scores = variety.chosen(Scored(items, worth), n)
        return self._model.catalogue.describe(rows[rows >= 0]).with_columns(score=scores[rows >= 0])

    def factors(self, axes: str = "tastes") -> pl.DataFrame:
        """This person's `place` on each taste, its worth in `points`, and if it is `notable`.

        The `axes` are as for `Recommender.factors`.
        """
        return self._summary(axes).person(self.history)

    def genres(self) -> pl.DataFrame:
        """Each genre's `affinity` against the average user, and how many of its `items` they had.

        It is in rating points; without ratings, in doublings of the genre's usual share.
        """
        return self._summary().person_genres(self.history)

    @property
    def generosity(self) -> float | None:
        """How many points higher than the average user this person rates the average item."""
        if self._model.ratings is None:
            return None
        factors = self._model.ratings.factors
        return factors.spread * float(self._posterior().means[0, 0] - factors.newcomer.mean[0])

    def _posterior(self) -> "FoldIn":
        return self._model.rated()[0].fold_in(Histories.of([self.history]))

    def _mean(self, items: object, meaning: Meaning) -> None:
        rows = self._model.item_rows(items)
        self.history = self.history.plus(History.of(rows, meanings=np.full(len(rows), meaning)))

    def _check(self, ratings: Iterable[object]) -> None:
        for rating in ratings:
            low, high = self._model.rated()[1]
            if not isinstance(rating, Real) or not low <= float(rating) <= high:
                raise RecsysError(f"The rating {rating!r} is off the scale of {low:g} to {high:g}.")


def lists_for(
    people: Sequence[Taste],
    n: int,
    options: Mapping[str, Any],
    basket: np.ndarray | None = None,
    together: bool = False,
) -> pl.DataFrame:
    """A list for each of some `people` of one model, or one for them `together`.

    What is `doubtful` for any is left out for all.
    """
    histories = Histories.of([person.history for person in people])
    shown = [person.shown for person in people]
    query = Query.of(options, people=histories, n=n, basket=basket, together=together, shown=shown)
    query = query.without({item for person in people for item in person.doubtful})
    return answer(people[0]._model, query, [person.name for person in people])
