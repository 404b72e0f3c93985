"""Why each pick is on a list, in a sentence and in figures. Only what is true is said."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from recsys.baskets.cart import CartScoring
from recsys.dataset.history import History
from recsys.dataset.meanings import Meaning
from recsys.dataset.scale import liked_threshold
from recsys.lists.interactions import Scoring
from recsys.lists.query import Query
from recsys.lists.rerank import Page
from recsys.model import Model
from recsys.personal.titles import display_title

if TYPE_CHECKING:
    from recsys.completion.fold_in import FoldIn

RAISING, LOWERING, SOURCES = 3, 2, 3
"""The most items that are named for raising a prediction, for lowering it, and for the pick."""
ALIKE = 0.3
"""An item is named for a pick only if the two have at least this similarity."""
OTHER_GENRE = 1 / 3
"""Two with no genre in common count as this much less alike: they may share only their fame."""
LEAST_SHARE = 0.3
"""And only if it is this share as good a reason as the best one."""
WORN = 0.5
"""A reason that led an earlier pick counts this much less, so that other true ones get a turn."""
WELL_KNOWN = 0.2
"""Popularity is a cause only for an item with this share of the top item's users."""
_NEAR_REQUEST = "Close to what you asked for"
_HABIT_DAYS = 4
"""It takes so many separate days to speak of a habit."""


def reasons(
    model: Model,
    query: Query,
    page: Page,
    scoring: Scoring | CartScoring,
    posteriors: "FoldIn | None",
) -> list[pl.Series]:
    """For each pick, `baseline`, the effects in `because` and `others` add up to its prediction."""
    sources, sentences = np.full((len(page.items), SOURCES), -1), []
    famous = model.fame[page.items] >= WELL_KNOWN
    popular, people = np.zeros(len(page.items), bool), query.people.counted
    often = np.zeros(len(page.items), bool)
    if in_cart := isinstance(scoring, CartScoring):
        assert query.basket is not None
        people = people.take(~np.isin(people.events.items, query.basket))
        if model.events.grouping:  # unless all who had a basket were erased
            sources[:, 0], often = model.complements.partners(query.basket, page.items)
    for person, rows in enumerate(pairwise(page.people.searchsorted(np.arange(len(people) + 1)))):
        history, picks = people[person], page.items[slice(*rows)]
        ratings = history.latest_ratings()
        if isinstance(scoring, Scoring):
            sources[slice(*rows)] = _sources(model, ratings, *scoring.lifts(person, picks), picks)
        for row, item in zip(range(*rows), picks, strict=True):
            own = history.take(history.items == item) if item in history.items else None
            if own and not often[row]:
                sources[row] = [item, *[-1] * (SOURCES - 1)]
            named = [source for source in sources[row, :2] if source >= 0]
            asked = query.about and (model.words.reason(query.about, item) or _NEAR_REQUEST)
            popular[row] = famous[row] and not (named or asked or page.pinned[row])
            sentences.append(
                "Pinned" if page.pinned[row]
                else _repeat(model, own, history) if own and not often[row]
                else _beside(model, named[0], often[row]) if named and in_cart
                else _like(model, named, ratings) if named
                else asked or _otherwise(model, item, popular[row], len(history))
            )  # fmt: skip
    return [
        *_of_prediction(model, posteriors, page),
        _listed(model, "watched", sources, np.arange(len(model.catalogue))),
        pl.Series("popular", popular),
        pl.Series("reason", sentences, pl.String),
    ]


def _sources(
    model: Model, ratings: dict[int, float], own: np.ndarray, lifts: np.ndarray, picks: np.ndarray
) -> np.ndarray:
    """For each pick, the person's items that lifted it, are like it, and were liked if rated."""
    least = liked_threshold(model.events.scale) if model.events.scale else -np.inf
    liked = np.array([ratings.get(item, np.inf) >= least for item in own.tolist()], bool)
    own, lifts = own[liked], lifts[liked]
    similarity = model.interactions.similarity(own, picks)
    similarity[model.kinship.strangers(own, picks)] *= OTHER_GENRE
    worths = np.maximum(lifts, 0) * similarity**2 * (similarity >= ALIKE)
    found, wear = np.full((len(picks), SOURCES), -1), np.ones(len(own))
    for row, worth in zip(found, worths.T, strict=True):
        good = np.flatnonzero(worth > LEAST_SHARE * worth.max(initial=0))
        best = good[np.argsort(-(worth * wear)[good], kind="stable")[:SOURCES]]
        row[: len(best)] = own[best]
        wear[best[:1]] *= WORN
    return found


def _like(model: Model, items: list[int], ratings: dict[int, float]) -> str:
    items = [item for item in items if (item in ratings) == (items[0] in ratings)]
    titles = model.catalogue.titles
    names = (display_title(titles[item] or model.catalogue.ids[item]) for item in items)
    verb = "liked" if items[0] in ratings else "chose"
    return f"Because you {verb} {' and '.join(dict.fromkeys(names))}"


def _beside(model: Model, item: int, often: bool) -> str:
    """For a pick that goes with an item of the cart."""
    words = f"Often {'bought' if model.sells else 'chosen'} with" if often else "Goes with"
    return f"{words} {display_title(model.labels([item])[0])}"


def _repeat(model: Model, own: History, history: History) -> str:
    """For an item of the person's own, with their events on it."""
    had = own.take(own.meanings == Meaning.HAD)
    if not len(had):
        return "You showed interest in this"
    if ratings := [*had.latest_ratings().values()]:
        return f"You rated this {ratings[0]:g}"
    present, past = ("buy", "bought") if model.sells else ("come back to", "had")
    days = np.unique(had.times[~np.isnan(had.times)] // 86_400)
    if len(days) >= _HABIT_DAYS:
        gaps = np.diff(days)
        usual, since = np.median(gaps), np.nanmax(history.times) // 86_400 - days[-1]
        steady = ((usual / 2 <= gaps) & (gaps <= 2 * usual)).mean() > 0.5
        if steady and gaps.mean() <= 1.5 * usual and since <= 3 * usual:
            return f"You {present} this about every " + (
                f"{usual:.0f} days" if usual >= 1.5 else "day"
            )
    times = len(had) if np.isnan(had.times).any() else len(np.unique(had.times))
    return f"You have {past} this " + {1: "before", 2: "twice"}.get(times, f"{times:,} times")


def _otherwise(model: Model, item: int, popular: bool, events: int) -> str:
    if popular:
        return "Popular with everyone"
    if not model.item_counts[item]:
        return "New, and not yet chosen by anyone"
    return "Suits your history as a whole" if events else "Chosen by other people"


def _of_prediction(model: Model, posteriors: "FoldIn | None", page: Page) -> list[pl.Series]:
    count = len(page.items)
    if posteriors is None:
        figures, none = np.full((3, count), np.nan), np.empty(0)
        because = _listed(model, "because", np.full((count, 1), -1), none, rating=none, effect=none)
    else:
        terms = posteriors.terms(page.people, page.items)
        effects, liked = terms.effects, terms.ratings >= liked_threshold(model.rated()[1])
        raising = _largest(effects.indptr, effects.data * liked, RAISING)
        cells = np.hstack([raising, _largest(effects.indptr, -effects.data, LOWERING)])
        others = effects.sum(axis=1) - np.append(effects.data, 0)[cells].sum(axis=1)
        figures = np.array([terms.baseline + terms.drift, terms.drift, others])
        because = _listed(
            model, "because", cells, effects.indices, rating=terms.ratings, effect=effects.data
        )
    baseline, drift, rest = (
        pl.Series(name, values, pl.Float64, nan_to_null=True)
        for name, values in zip(("baseline", "baseline_drift", "others"), figures, strict=True)
    )
    return [baseline, drift, because, rest]


def _listed(
    model: Model, name: str, cells: np.ndarray, items: np.ndarray, **figures: np.ndarray
) -> pl.Series:
    """For each row of `cells`, a list of those cells' items and figures. Cell -1 is left out."""
    kept = cells >= 0
    at = cells[kept]
    named = model.catalogue.shown(items[at])[:2]
    flat = pl.DataFrame([*named, *(pl.Series(k, v[at], pl.Float64) for k, v in figures.items())])
    positions = pl.Series(np.where(kept.ravel(), kept.cumsum() - 1, np.nan), nan_to_null=True)
    padded = flat.to_struct(name)[positions.cast(pl.UInt32)]
    return padded.reshape(cells.shape).arr.to_list().list.drop_nulls()


def _largest(starts: np.ndarray, values: np.ndarray, n: int) -> np.ndarray:
    """For each run of values, the positions of its `n` largest positive ones, in order; then -1."""
    found = np.full((len(starts) - 1, n), -1)
    for row, (first, stop) in zip(found, pairwise(starts), strict=True):
        positive = first + np.flatnonzero(values[first:stop] > 0)
        best = positive[np.argsort(-values[positive])[:n]]
        row[: len(best)] = best
    return found
