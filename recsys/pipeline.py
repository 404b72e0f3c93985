"""Every list takes the same steps: query, candidates, score, re-rank, explain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from recsys import answers
from recsys.dataset.ids import as_ids
from recsys.lists import rerank
from recsys.lists.baskets.cart import CartScoring
from recsys.lists.conditions import satisfying
from recsys.lists.filters import allowed_by
from recsys.lists.interactions import Scoring, n_candidates
from recsys.lists.query import Query
from recsys.lists.rerank import Scored
from recsys.model import Model

ROUNDS = ((32, 1), (128, 4), (512, 16))
"""A list's first 32 picks come from the usual candidates, 128 from four times as many, and so on.
The rest are in plain order. As this is the same for any length, pages never overlap or skip."""
_NO_PINS = np.empty(0, np.int32)
_ONE: np.ndarray = np.ones((1, 1))


def answer(
    model: Model, query: Query, names: Sequence[str | None], shaping: "Shaping | None" = None
) -> pl.DataFrame:
    """The table for a query. `names` has one for each person, and `shaping` may be at hand."""
    shaping = shaping or Shaping.of(model, query)
    lists = _Lists(model, query, shaping.weights)
    picks = rerank.pinned(query, shaping.pins, shaping.allowed)
    for length, count in _rounds(query, len(model.catalogue)):
        candidates = lists.candidates(count)
        scored = lists.scored(candidates)
        picks = lists.reranked(picks, scored, length, plain=count is None)
        if picks.items.shape[1] >= query.offset + query.n and picks.items.min() >= 0:
            break
    page = rerank.Page.of(picks, query.offset, query.n)
    return answers.table(model, query, names, page, lists.scoring, lists.posteriors)


def most_candidates(query: Query, items: int) -> int:
    """How many each person will probably have."""
    wanted = min(query.offset + query.n, items)
    return next(
        min(count or items, items) for length, count in _rounds(query, items) if length == wanted
    )


def _rounds(query: Query, items: int) -> Iterator[tuple[int, int | None]]:
    wanted = min(query.offset + query.n, items)
    if query.order != "prediction":
        yield from ((min(length, wanted), times * n_candidates(items)) for length, times in ROUNDS)
    yield wanted, None


@dataclass(frozen=True)
class Shaping:
    """What a query says of the items, which is the same for everyone who is asked about."""

    allowed: np.ndarray | None
    """A mask of those that pass the filters; None for all."""
    weights: np.ndarray | None
    """What each one's score is multiplied by, where 0 rules it out; None for all ones."""
    pins: np.ndarray

    @classmethod
    def of(cls, model: Model, query: Query) -> "Shaping":
        catalogue, allowed, factors = model.catalogue, None, []
        if query.order == "prediction":
            model.rated()
        elif query.gems:
            factors.append(rerank.gem_weights(model.item_counts, model.event_counts, query.gems))
        if query.basket is not None or query.is_filtered:
            factors.append(allowed := allowed_by(query, catalogue))
            allowed[[] if query.basket is None else query.basket] = False
        if query.about is not None:
            factors.append(model.words.weights(query.about, graded=query.order != "prediction"))
        factors += [np.where(satisfying(catalogue, sql), by, 1) for by, sql in query.boosts]
        weights = np.prod(factors, axis=0, dtype=np.float32) if factors else None
        pins = _NO_PINS if query.pin is None else model.item_rows(dict.fromkeys(as_ids(query.pin)))
        return cls(allowed, weights, pins)


class _Lists:
    """The steps, for the people of one query. A group has one list, and anyone else their own."""

    def __init__(self, model: Model, query: Query, weights: np.ndarray | None) -> None:
        self._model, self._query, self._weights = model, query, weights
        self.scoring: Scoring | CartScoring
        if model.cart and query.basket is not None and len(query.basket):
            self.scoring = model.cart.scoring(query.basket, query.people, query.again)
        else:
            in_order, given = query.order == "score", weights if query.about else None
            self.scoring = model.interactions.scoring(query.people, in_order, query.again, given)
        self.posteriors = model.ratings.fold_in(query.people) if model.ratings else None

    def candidates(self, count: int | None) -> np.ndarray:
        """For each person. In a group they are everyone's, less what is barred for any."""
        found = self.scoring.candidates(count or len(self._model.catalogue), self._weights)
        if not self._query.together:
            return found
        barred = self._query.people.barred_items(self._query.again)[1]
        return np.tile(np.setdiff1d(found[found >= 0], barred), (len(found), 1))

    def scored(self, items: np.ndarray) -> Scored:
        """P(interact) × P(like) × each item's weight.

        A group's is the geometric mean of their P(interact), times the lowest of their P(like).
        """
        query, liking = self._query, _ONE
        if self.posteriors:
            people = np.arange(len(items)).repeat(items.shape[1])
            found = self.posteriors.predict(people, np.maximum(items, 0).ravel())
            liking = found.mean if query.order == "prediction" else found.liking
            liking = liking.reshape(items.shape)
        chances = _ONE if query.order == "prediction" else self._chances(items)
        if query.together:
            chances = np.exp(np.log(chances).mean(axis=0, keepdims=True))
            items, liking = items[:1], liking.min(axis=0, keepdims=True)
        return Scored(items, chances * liking)

    def reranked(self, picks: Scored, scored: Scored, length: int, plain: bool) -> Scored:
        """The `picks` so far, and then more of the `scored` items up to a `length`."""
        if plain:
            return rerank.plainly(picks, scored, length)
        both = Scored(picks.items, picks.scores + np.inf).plus(scored)
        length = max(length, picks.items.shape[1])
        variety = rerank.Variety(self._model.space, self._model.kinship, self._query.variety)
        chosen = variety.chosen(both, length, self._favourites())
        if picks.items.size:
            earlier = (chosen.scores == np.inf) & (chosen.items >= 0)
            chosen.scores[earlier] = picks.scores[picks.items >= 0]
        return chosen

    def _chances(self, items: np.ndarray) -> np.ndarray:
        """P(interact), times all that favours or discounts an item."""
        model, query, chances = self._model, self._query, self.scoring.chances(items)
        if any(query.shown) or query.people.counted is not query.people:
            row = model.catalogue.ids.row
            also = [dict(zip(map(row, own), own.values(), strict=True)) for own in query.shown]
            chances *= rerank.fatigue(query.people, items, also, model.patience)
        if self._weights is not None:
            chances *= self._weights[items]
        if (shortness := self.scoring.shortness()) is not None:
            chances *= rerank.popularity_discount(model.fame[items], shortness)
        return chances

    def _favourites(self) -> np.ndarray | None:
        """A group has no one taste, and a request in words has said what is wanted."""
        model, query = self._model, self._query
        if query.variety and model.catalogue.genres and not query.together and query.about is None:
            return self.scoring.favourites(rerank.MOST_FAVOURITES)
        return None
