"""From scored candidates to a list: variety, pins and pages. Also what favours some items.

Every row is one list, and an item of -1 stands for none.
"""

from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np

from recsys.dataset.history import Histories, History
from recsys.dataset.meanings import Meaning
from recsys.items.space import ItemSpace
from recsys.items.types import ItemGroups
from recsys.lists.query import Query

USUAL_PENALTY, MOST_PENALTY = 0.25, 2.0
"""Each earlier pick multiplies a score by exp(−penalty · similarity²). These are the penalties at
the default variety of ½ and at 1."""
ONE_ITEM_SHARE = 0.2
"""A history of one item gets this share of the usual penalty."""
MOST_FAVOURITES, MOST_TASTES = 15, 8
"""Each taste gets its share for a history of up to so many items. A longer one needs no help."""
TASTE_PULL = 4.0
"""The log of what a score is multiplied by for serving a taste that is owed a pick, by default."""
POPULARITY_POWER, POPULARITY_FLOOR = 1.2, 0.3
"""For a history of one item, a score is divided by this power of 1 + the item's popularity over
this floor. Without it the bestsellers would fill nearly everybody's first list."""
GEM_FLOOR = 0.02
"""An item with under this share of the top item's users gains little more for being obscure."""
MAX_IMPRESSIONS = 6, 40
"""Within these bounds, an item may be shown in vain four times as often as a choice takes."""
FATIGUE, MOST_FATIGUE = 0.8, 15
"""Each further showing discounts it, to a limit."""


class Scored(NamedTuple):
    """Lists × items, and their scores."""

    items: np.ndarray
    scores: np.ndarray

    def at(self, columns: np.ndarray) -> "Scored":
        """The cells in some columns of each row, where column -1 is none."""
        rows = np.arange(len(columns))[:, None]
        items = np.where(columns < 0, columns, self.items[rows, columns])
        return Scored(items, self.scores[rows, columns])

    def plus(self, more: "Scored") -> "Scored":
        if not self.items.size:
            return more
        return Scored(*(np.hstack(pair) for pair in zip(self, more, strict=True)))


class Page(NamedTuple):
    """The picks that were asked for, list after list. Each array has a value for every pick."""

    people: np.ndarray
    """Whose list it is, by position in the query; 0 throughout for a group."""
    ranks: np.ndarray
    items: np.ndarray
    scores: np.ndarray
    """They never rise along a list. A pin has that of the first pick that is not pinned."""
    pinned: np.ndarray

    @classmethod
    def of(cls, picks: Scored, offset: int, n: int) -> "Page":
        (items, scores), page = picks, (slice(None), slice(offset, offset + n))
        pinned, listed = scores == np.inf, items >= 0
        if pinned.any():
            others = listed & ~pinned
            first = np.take_along_axis(scores, others.argmax(axis=1, keepdims=True), 1)
            scores = np.where(pinned, np.where(others.any(axis=1, keepdims=True), first, 1), scores)
        people, columns = (listed := listed[page]).nonzero()
        cells = (each[page][listed] for each in (items, np.minimum.accumulate(scores, 1), pinned))
        return cls(people, columns + (offset + 1), *cells)

    def for_each(self, people: int) -> "Page":
        """A group's one list, once for each of them."""
        copies = (np.tile(column, people) for column in self[1:])
        return Page(np.arange(people).repeat(len(self.items)), *copies)


@dataclass(frozen=True)
class Variety:
    """Picks are chosen one by one to differ from each other, unless the `level` is 0."""

    space: ItemSpace
    groups: ItemGroups
    level: float
    short_shares: np.ndarray | None = None
    """For each list, how short its history is; see `blend.short_share`."""

    @property
    def penalty(self) -> float | np.ndarray:
        """It rises as a power of the level, through the usual penalty at ½ to the most at 1.

        The usual one is for three kinds of evidence and a long history. With less of either, all
        that suits a person looks alike, so it is lower.
        """
        usual = USUAL_PENALTY * (self.space.kinds_of_evidence / 3) ** 2
        if self.short_shares is not None:
            usual *= 1 - (1 - ONE_ITEM_SHARE) * np.square(self.short_shares)
        return MOST_PENALTY * self.level ** np.log2(MOST_PENALTY / usual)

    def chosen(self, scored: Scored, length: int, favourites: np.ndarray | None = None) -> Scored:
        """Lists of up to a `length`, which give each taste among the `favourites` its share.

        Scores of +∞ go first, in their order. A list ends early if it could only repeat a title.
        """
        from recsys.lists.rerank_kernels import choose_greedily, find_tastes

        space, items = self.space.arrays, np.ascontiguousarray(scored.items, np.int32)
        lists, width = items.shape
        shares = np.zeros((lists, 0 if favourites is None else MOST_TASTES), np.float32)
        pulls = np.zeros((*shares.shape, width), np.float32)
        if favourites is not None:
            pull, genres = TASTE_PULL * 2 * self.level, self.groups.genres
            find_tastes(space, favourites.astype(np.int32), items, genres, pull, shares, pulls)
        titles = self.groups.titles.take(items) if self.level else items
        scores = scored.scores.astype(np.float32)
        scores[items < 0] = 0
        columns = np.full((lists, min(length, width)), -1, np.int32)
        penalties = np.full(lists, self.penalty, np.float64)
        choose_greedily(space, items, titles, penalties, shares, pulls, scores, columns)
        return Scored(items, scores).at(columns)


def plainly(picks: Scored, scored: Scored, length: int) -> Scored:
    """The `picks`, and then the others in the order of their scores."""
    from recsys.compute.highest import highest

    keys = np.arange(len(picks.items), dtype=np.int64)[:, None] << 32
    gone = (scored.items < 0) | np.isin(keys + scored.items, keys + picks.items)
    scores = np.where(gone, -np.inf, scored.scores)
    best = Scored(scored.items, scores).at(highest(scores, length))
    both = picks.plus(best.at(np.argsort(-best.scores, axis=1, kind="stable")))
    return both.at(np.argsort(both.items < 0, axis=1, kind="stable")[:, :length])


def pinned(query: Query, pins: np.ndarray, allowed: np.ndarray | None) -> Scored:
    """The start of each list: the `pins`, less those that are filtered out or disliked."""
    lists = 1 if query.together else len(query.people)
    items = (pins if allowed is None else pins[allowed[pins]])[None].repeat(lists, 0)
    if items.size:
        people = query.people
        whose = np.arange(len(people))[:, None]
        disliked = people.tally(people.barred(again=True), whose, items) > 0
        items[disliked.any(axis=0, keepdims=True) if query.together else disliked] = -1
    return Scored(items, np.full(items.shape, np.inf, np.float32))


def popularity_discount(popularity: np.ndarray, short_shares: np.ndarray) -> np.ndarray:
    """Mark down each person's popular items, by more the shorter their history is."""
    powers = POPULARITY_POWER * np.square(short_shares)
    return (1 + popularity / POPULARITY_FLOOR) ** -powers[:, None]


def gem_weights(users: np.ndarray, events: np.ndarray, gems: float) -> np.ndarray:
    """Favour the little known, and rule out the best known, which take `gems` / 2 of all events."""
    weights = (users / max(1, users.max()) + GEM_FLOOR) ** (-gems / 2)
    for counts in (users, events):
        ordered = np.sort(counts)[::-1]
        least = ordered[ordered.cumsum().searchsorted(gems / 2 * counts.sum())]
        weights[(counts >= least) & (least > ordered[-1])] = 0
    return weights.astype(np.float32)


def max_impressions(events: History) -> int:
    """How often an item may be shown to someone in vain, judged by everybody's `events`."""
    shown, chosen = (events.meanings == Meaning.SHOWN, events.meanings <= Meaning.INTEREST)
    return int(np.clip(4 * shown.sum() / max(1, chosen.sum()), *MAX_IMPRESSIONS))


def fatigue(
    people: Histories, items: np.ndarray, also: list[dict[int, int]], allowed: int
) -> np.ndarray:
    """The discount for each one's items that they have been shown often and never chosen.

    `also` has each one's further showings, by item, and so many showings are `allowed` for free.
    """
    meanings, whose = people.events.meanings, np.arange(len(items))[:, None]
    times = people.tally(meanings == Meaning.SHOWN, whose, items) - allowed
    for row, own, further in zip(times, items, also, strict=False):
        if further:
            row += np.fromiter(map(further.get, own.tolist(), repeat(0)), int, len(row))
    tired, discounts = np.nonzero(times > 0), np.ones(items.shape, np.float32)
    in_vain = people.tally(meanings <= Meaning.INTEREST, tired[0], items[tired]) == 0
    discounts[tired] = FATIGUE ** (in_vain * np.minimum(times[tired], MOST_FATIGUE))
    return discounts
