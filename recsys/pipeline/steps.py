"""Every list takes the same steps: query, candidates, score, re-rank, explain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import polars as pl

from recsys.compute.threads import spans
from recsys.dataset.ids import as_ids
from recsys.lists import rerank
from recsys.lists.baskets.cart import CartScoring
from recsys.lists.conditions import satisfying
from recsys.lists.filters import listable
from recsys.lists.interactions import HistoryScoring
from recsys.lists.query import Query
from recsys.lists.rerank import Scored
from recsys.lists.scoring import n_candidates
from recsys.lists.user_items import UserFilters
from recsys.model.trained import Model
from recsys.pipeline import answers

ROUNDS = ((32, 1), (128, 4), (512, 16))
"""A list's first 32 picks come from the usual candidates, 128 from four times as many, and so on.
The rest are in plain order. As this is the same for any length, pages never overlap or skip."""
_VARIED_DEPTH = 20
"""Reserves are varied only this far down a list, as that costs the square of the length."""
_BLOCK_CELLS = 50_000
"""People × candidates that are scored together."""
_NO_PINS = np.empty(0, np.int32)
_ONE: np.ndarray = np.ones((1, 1))


def answer(model: Model, query: Query, names: Sequence[str | None]) -> pl.DataFrame:
    """The table for a query. `names` has one for each person."""
    return Lists(model, query, names, Shaping.of(model, query)).answer()


def blocks_of(query: Query, people: int, items: int) -> list[slice]:
    """Few enough people at a time that their candidates take little memory."""
    wanted = min(query.offset + query.n, items)
    count = next(count for length, count in _rounds(query, wanted, items) if length == wanted)
    return spans(people, max(1, _BLOCK_CELLS // min(count or items, items)))


def _rounds(query: Query, wanted: int, items: int) -> Iterator[tuple[int, int | None]]:
    if query.order != "prediction":
        yield from ((min(length, wanted), times * n_candidates(items)) for length, times in ROUNDS)
    yield wanted, None


@dataclass(frozen=True)
class Shaping:
    """What a query says of the items, worked out once for everyone who is asked about."""

    allowed: np.ndarray | None
    """A mask of those that pass the filters; None for all."""
    weights: np.ndarray | None
    """What each one's score is multiplied by, where 0 rules it out; None for all ones."""
    pins: np.ndarray
    own: UserFilters
    loose: np.ndarray | None
    """A mask of those that only resemble a request in words; None without one."""

    @classmethod
    def of(cls, model: Model, query: Query) -> "Shaping":
        catalogue, allowed, loose, factors = model.catalogue, None, None, []
        own, query = UserFilters.split(query, catalogue)
        if query.order == "prediction":
            model.rated()
        elif query.gems:
            factors.append(rerank.gem_weights(model.item_counts, model.event_counts, query.gems))
        if query.basket is not None or query.is_filtered or query.doubtful:
            factors.append(allowed := listable(model.events, query))
            allowed[[] if query.basket is None else query.basket] = False
            allowed[(doubtful := catalogue.ids.rows(query.doubtful))[doubtful >= 0]] = False
        elif model.condition_weights is not None:
            allowed = model.condition_weights > 0
            factors.append(model.condition_weights)
        if query.about is not None:
            factors.append(model.words.weights(query.about, graded=query.order != "prediction"))
            loose = model.words.match(query.about).loose
        factors += [np.where(satisfying(catalogue, sql), by, 1) for by, sql in query.boosts]
        weights = reduce(np.multiply, factors).astype(np.float32, copy=False) if factors else None
        pins = _NO_PINS if query.pin is None else model.item_rows(dict.fromkeys(as_ids(query.pin)))
        return cls(allowed, weights, pins, own, loose)

    def within(self, kept: np.ndarray) -> "Shaping":
        """With only the items under a mask."""
        if kept.all():
            return self
        allowed = kept if self.allowed is None else kept & self.allowed
        weights = kept.astype(np.float32) if self.weights is None else kept * self.weights
        return replace(self, allowed=allowed, weights=weights)


class Lists:
    """The steps, for the people of one query. A group has one list, and anyone else their own."""

    def __init__(
        self, model: Model, query: Query, names: Sequence[str | None], shaping: Shaping
    ) -> None:
        self._model, self._query, self._names, self._shaping = model, query, names, shaping
        self._weights = shaping.weights
        self.posteriors = model.ratings.fold_in(query.people) if model.ratings else None
        self._scoring: HistoryScoring | CartScoring | None = None

    @property
    def scoring(self) -> HistoryScoring | CartScoring:
        # Before Python 3.12, a `cached_property` would make all requests wait for any one's.
        if self._scoring is None:
            self._scoring = self._new_scoring()
        return self._scoring

    def _new_scoring(self) -> HistoryScoring | CartScoring:
        model, query = self._model, self._query
        if model.cart and query.basket is not None and len(query.basket):
            return model.cart.scoring(query.basket, query.people, query.again)
        given = self._weights if query.about else model.condition_weights
        return model.interactions.scoring(query.people, query.order == "score", query.again, given)

    def answer(self) -> pl.DataFrame:
        return self.table(rerank.Page.of(self.picks(), self._query.offset, self._query.n))

    def table(self, page: rerank.Page) -> pl.DataFrame:
        scoring = self.scoring if self._query.explain else None
        given = self._model, self._query, self._names, page
        return answers.table(*given, scoring, self.posteriors, self._shaping.loose)

    def picks(self, depth: int = 0) -> Scored:
        """The lists, as far as the query asks. Reserves follow, up to any greater `depth`."""
        query, items = self._query, len(self._model.catalogue)
        wanted = min(query.offset + query.n, items)
        picks = self._passing(rerank.pinned(query, self._shaping.pins, self._shaping.allowed))
        allowed = items if self._weights is None else int(np.count_nonzero(self._weights))
        reached = -1  # once every item that is allowed has been scored, no round finds more
        for length, count in _rounds(query, max(wanted, min(depth, _VARIED_DEPTH)), items):
            if reached < allowed:
                scored, reached = self._passing(self.scored(self.candidates(count))), count or items
            picks = self.reranked(picks, scored, length, plain=count is None)
            if picks.items.shape[1] >= wanted and picks.items[:, :wanted].min(initial=0) >= 0:
                break
        if reached < min(depth, allowed):
            scored = self._passing(self.scored(self.candidates(depth)))
        return rerank.plainly(picks, scored, depth) if depth else picks

    def candidates(self, count: int | None) -> np.ndarray:
        """For each person. In a group they are everyone's, less what is barred for any."""
        if among := self._shaping.own.among:
            found, people = among.padded(self._names), self._query.people
            whose = np.arange(len(found))[:, None]
            found[people.tally(people.barred(self._query.again), whose, found) > 0] = -1
            if self._weights is not None:
                found[self._weights[found] == 0] = -1
        else:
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
        model, query = self._model, self._query
        short_shares = None if query.together else self.scoring.short_shares()
        variety = rerank.Variety(model.space, model.groups, query.variety, short_shares)
        chosen = variety.chosen(both, length, self._favourites())
        if picks.items.size:
            earlier = (chosen.scores == np.inf) & (chosen.items >= 0)
            chosen.scores[earlier] = picks.scores[picks.items >= 0]
        return chosen

    def _passing(self, scored: Scored) -> Scored:
        """Take out a person's own id and what their filters rule out, or in a group anyone's."""
        users_are_items = self._model.events.conventions.get("users_are_items")
        if not (self._shaping.own or users_are_items):
            return scored
        kept = self._shaping.own.passing(self._names, scored.items)
        if users_are_items:
            kept &= scored.items != self._model.catalogue.ids.rows(self._names)[:, None]
        if self._query.together:
            kept = np.logical_and.reduce(kept, keepdims=True)
        return Scored(np.where(kept, scored.items, -1), scored.scores)

    def _chances(self, items: np.ndarray) -> np.ndarray:
        """P(interact), times all that favours or discounts an item."""
        model, query, chances = self._model, self._query, self.scoring.chances(items)
        if any(query.shown) or query.people.counted is not query.people:
            row = model.catalogue.ids.row
            also = [dict(zip(map(row, own), own.values(), strict=True)) for own in query.shown]
            chances *= rerank.fatigue(query.people, items, also, model.max_impressions)
        if self._weights is not None:
            chances *= self._weights[items]
        if (short_shares := self.scoring.short_shares()) is not None:
            chances *= rerank.popularity_discount(model.popularity[items], short_shares)
        return chances

    def _favourites(self) -> np.ndarray | None:
        """A group has no one taste, and a request in words has said what is wanted."""
        model, query = self._model, self._query
        if query.variety and model.catalogue.genres and not query.together and query.about is None:
            return self.scoring.favourites(rerank.MOST_FAVOURITES)
        return None
