"""Why each pick is on a list, in a sentence and in figures. Only what is true is said."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from recsys.compute.cells import largest
from recsys.dataset.history import Histories, History
from recsys.dataset.meanings import Meaning
from recsys.dataset.scale import liked_threshold
from recsys.items.titles import display_title
from recsys.lists.baskets.cart import CartScoring
from recsys.lists.query import Query
from recsys.lists.rerank import Page
from recsys.lists.scoring import Scoring
from recsys.lists.signals.weighting import Plain
from recsys.model.trained import Model

if TYPE_CHECKING:
    from recsys.completion.fold_in import FoldIn

SOURCES = 3
"""The most items of a person's own that are given for a pick."""
RELATED = 0.3
"""From this similarity to a liked item, a pick is not put down to its popularity."""
CLOSE, CLOSE_IN_GENRE = 0.5, 0.35
"""An item is named from the first of these similarities if it shares no genre with the pick, and
from nearer the second the more that it shares."""
FAVOURITE_LIFT = 3
"""A person has a taste for a genre if they like two or more of it, at this many times its usual
share. So a genre that over a third of items have, which says little, is never named alone."""
DECADE_SHARE = 0.2
"""They have a taste for one decade's items of a genre if those are this share of their likes."""
_USUAL_ITEMS = 500
"""A genre's usual share is that among this many of the best known items."""
_GENRE_BITS = np.uint64(1) << np.arange(64, dtype=np.uint64)
_SAME_GENRES = 2 / 3
"""Two items with the same two genres share this much, and more counts no further."""
_NEARLY = 0.85
"""An item that is named has this share of the similarity of the person's nearest one."""
RAISING, LOWERING = 3, 2
"""The most items that are named for raising a prediction, and for lowering it."""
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
    named, often = np.full((len(page.items), SOURCES), -1), np.zeros(len(page.items), bool)
    people = query.people.counted
    kindred, peers = np.full((2, len(page.items)), -1)
    related = np.zeros(len(page.items), bool)
    if isinstance(scoring, CartScoring):
        assert query.basket is not None
        people = people.take(~np.isin(people.events.items, query.basket))
        if model.has_baskets:  # unless all who had a basket were erased
            named[:, 0], often = model.complements.partners(query.basket, page.items)
    elif len(page.items):
        cells = page.people, page.ranks - page.ranks.min()
        picks = np.zeros((len(people), cells[1].max() + 1), np.int32)
        picks[cells] = page.items
        named, kindred, peers, related = (found[cells] for found in _sources(model, scoring, picks))
    own = (people.tally(slice(None), page.people, page.items) > 0) & ~often
    named[own, 0], named[own, 1:] = page.items[own], -1
    popular = model.popularity[page.items] >= WELL_KNOWN
    popular &= (named[:, 0] < 0) & (kindred < 0) & (peers < 0) & ~related
    popular &= ~page.pinned & (not query.about)
    if isinstance(scoring, CartScoring):
        by_source = _beside(model, named[:, 0], often)
    else:
        by_source = _like(model, people, page, named[:, :2])
    columns = page.people, page.items, page.pinned, own, named[:, 0] >= 0, popular, kindred, peers
    sentences = [
        "Pinned" if pinned
        else _repeat(model, people[person], item) if again
        else sentence if has_source
        else model.words.reason(query.about, item) or _NEAR_REQUEST if query.about
        else _otherwise(model, item, well_known, near, peer, people.counts[person])
        for sentence, person, item, pinned, again, has_source, well_known, near, peer
        in zip(by_source, *(column.tolist() for column in columns), strict=True)
    ]  # fmt: skip
    return [
        *_of_prediction(model, posteriors, page),
        _listed(model, "watched", named, np.arange(len(model.catalogue))),
        pl.Series("popular", popular),
        pl.Series("reason", sentences, pl.String),
    ]


def _sources(model: Model, scoring: Scoring, picks: np.ndarray) -> tuple[np.ndarray, ...]:
    """For people × picks, find their own items to name, one that shares a favourite genre, one
    that shares a favourite genre of one decade, and whether any is related. An item of -1 is none.

    An item is named only if it raised the pick's score, is close to it, and was liked if rated.
    """
    starts, ranks, weights = scoring.people.pairs
    liked = np.flatnonzero(weights[Plain.LIKED] > 0)
    starts = liked.searchsorted(starts)
    counts = np.diff(starts)
    own, theirs = model.interactions.order[ranks[liked], None], picks.repeat(counts, axis=0)
    alike, shared = model.space.paired(theirs, own), model.groups.shared_genres(theirs, own)
    close = alike >= CLOSE - np.minimum(shared / _SAME_GENRES, 1) * (CLOSE - CLOSE_IN_GENRE)

    # Each pick's column is laid after the last, so that a run is one person's items for one pick.
    firsts = starts[:-1] + len(own) * np.arange(picks.shape[1])[:, None]
    runs = np.append(firsts, alike.size)

    def best(worth: np.ndarray, n: int) -> np.ndarray:
        return largest(runs, worth.T.ravel(), n).reshape(*firsts.shape, n).swapaxes(0, 1)

    nearest = np.append(alike.T.ravel(), 0)[best(alike * (alike >= RELATED), 1)[..., 0]]
    close &= alike >= _NEARLY * nearest.repeat(counts, axis=0)
    wanted = np.zeros(len(ranks), bool)
    wanted[liked] = close.any(axis=1)
    named = best(scoring.lifts(picks, wanted)[liked] * close * alike**2, SOURCES)

    genres = model.groups.genres[own]
    both = model.groups.genres[theirs] & genres
    favourites = _favourite_genres(
        model, genres, counts[counts > 0], np.bitwise_or.reduce(both, None)
    )
    # The rarest genre of a pair has the highest bit, so this asks whether it is a favourite.
    kindred = best(alike * ((both & favourites) > (both & ~favourites)), 1)[..., 0]

    decades = model.groups.decades
    of_decade = both * (decades[theirs] == decades[own])
    peers = best(alike * (of_decade > 0), 1)[..., 0]
    nearest_shares = np.append(of_decade.T.ravel(), np.uint64(0))[peers].repeat(counts, axis=0)
    # Two numbers have the same highest bit if their common bits outweigh the others.
    agreeing = ((of_decade & nearest_shares) > (of_decade ^ nearest_shares)).cumsum(axis=0)
    likes = np.diff(np.pad(agreeing, ((1, 0), (0, 0)))[starts], axis=0)
    peers[likes < np.maximum(2, DECADE_SHARE * counts[:, None])] = -1
    items = np.append(np.tile(own[:, 0], picks.shape[1]), -1)
    return items[named], items[kindred], items[peers], nearest > 0


def _favourite_genres(
    model: Model, genres: np.ndarray, counts: np.ndarray, among: np.uint64
) -> np.ndarray:
    """For each like, return the bits `among` some genres that its person has a taste for.

    `genres` has a row for each like, and `counts` says how many are each person's in turn.
    """
    bits = _GENRE_BITS[(_GENRE_BITS & among) > 0, None]
    usual = ((model.groups.genres[model.interactions.order[:_USUAL_ITEMS]] & bits) > 0).mean(axis=1)
    likes = np.add.reduceat((genres.T & bits) > 0, counts.cumsum() - counts, axis=1, dtype=np.int32)
    is_favourite = (likes > 1) & (likes >= FAVOURITE_LIFT * np.outer(usual, counts))
    return (bits.T @ is_favourite).T.repeat(counts, axis=0)


def _like(model: Model, people: Histories, page: Page, two: np.ndarray) -> list[str]:
    """Name each pick's `two` best sources, or only the first if they need different verbs."""
    had, rated = (
        people.tally(events, page.people[:, None], two) > 0
        for events in (people.events.meanings == Meaning.HAD, ~np.isnan(people.events.ratings))
    )
    verbs = np.where(rated, "liked", np.where(had, "chose", "showed interest in"))
    seconds = np.where((two[:, 1] >= 0) & (verbs[:, 0] == verbs[:, 1]), two[:, 1], two[:, 0])
    titles = (_titles(model, items) for items in (page.items, two[:, 0], seconds))
    return [
        f"Because you {verb} " + (
            "another item of this name" if first == own
            else first if second in (own, first)
            else f"{first} and {second}"
        )
        for verb, own, first, second in zip(verbs[:, 0].tolist(), *titles, strict=True)
    ]  # fmt: skip


def _beside(model: Model, items: np.ndarray, often: np.ndarray) -> list[str]:
    """Say that each pick goes with its one of these `items` of the cart."""
    words = np.where(often, f"Often {'bought' if model.sells else 'chosen'} with", "Goes with")
    return [f"{start} {title}" for start, title in zip(words, _titles(model, items), strict=True)]


def _titles(model: Model, items: np.ndarray) -> Iterator[str]:
    return map(display_title, model.labels(items.tolist()))


def _repeat(model: Model, history: History, item: int) -> str:
    """Give the reason for an item that is in the person's own `history`."""
    had = history.take((history.items == item) & (history.meanings == Meaning.HAD))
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


def _otherwise(model: Model, item: int, popular: bool, kindred: int, peer: int, events: int) -> str:
    """Say less, where no item of the person's own is close enough to name."""
    if popular:
        return "Popular with everyone"
    if not model.item_counts[item]:
        return "New, and not yet chosen by anyone"
    if kindred >= 0:
        return f"Suits your taste for {model.groups.rarest_shared_genre(item, kindred)}"
    if peer >= 0:
        genre = model.groups.rarest_shared_genre(item, peer)
        return f"Suits your taste for {model.groups.decades[item]:.0f}s {genre}"
    return "Suits your history as a whole" if events else "Chosen by other people"


def _of_prediction(model: Model, posteriors: "FoldIn | None", page: Page) -> list[pl.Series]:
    count = len(page.items)
    if posteriors is None:
        figures, none = np.full((3, count), np.nan), np.empty(0)
        because = _listed(model, "because", np.full((count, 1), -1), none, rating=none, effect=none)
    else:
        terms = posteriors.terms(page.people, page.items)
        effects, liked = terms.effects, terms.ratings >= liked_threshold(model.rated()[1])
        raising = largest(effects.indptr, effects.data * liked, RAISING)
        cells = np.hstack([raising, largest(effects.indptr, -effects.data, LOWERING)])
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
    return padded.reshape(cells.shape).cast(pl.List(padded.dtype)).list.drop_nulls()
