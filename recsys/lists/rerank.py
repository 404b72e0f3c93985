"""From scored candidates to a list: variety, pins and pages. Also what favours some items.

Every row is one list, and an item of -1 stands for none.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.history import Histories, History
from recsys.dataset.meanings import Meaning
from recsys.items.terms import terms_of
from recsys.items.types import item_types, series_codes, substitute_codes, title_codes
from recsys.lists.query import Query
from recsys.lists.tastes import Tastes, genre_bits

TYPE_DISCOUNT, SERIES_DISCOUNT = 0.75, 0.7
"""At the default variety, for each earlier pick of the same type or series."""
FAME, FAME_FLOOR = 1.25, 0.3
"""For a history of one item, a score is divided by this power of 1 + the item's users over this
share of the top item's. Without it the bestsellers would fill nearly everybody's first list."""
GEM_FLOOR = 0.02
"""An item with under this share of the top item's users gains little more for being obscure."""
PATIENCE = 6, 40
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
            first = scores.max(axis=1, keepdims=True, initial=-np.inf, where=listed & ~pinned)
            scores = np.where(pinned, np.where(first > -np.inf, first, 1), scores)
        people, columns = (listed := listed[page]).nonzero()
        cells = (each[page][listed] for each in (items, np.minimum.accumulate(scores, 1), pinned))
        return cls(people, columns + (offset + 1), *cells)

    def for_each(self, people: int) -> "Page":
        """A group's one list, once for each of them."""
        copies = (np.tile(column, people) for column in self[1:])
        return Page(np.arange(people).repeat(len(self.items)), *copies)


class Grouping(NamedTuple):
    """Items that give way to each other, in some lists."""

    codes: np.ndarray
    """Lists × items: equal for those of one group, and -1 for one that is in none."""
    discount: float
    """For each earlier pick of an item's group."""


@dataclass(frozen=True, eq=False)
class Kinship:
    """Which items of a catalogue are too alike to fill one list."""

    catalogue: Catalogue

    def groupings(self, items: np.ndarray, variety: float) -> list[Grouping]:
        if not variety:
            return [Grouping(items, 0.0)]
        kin, discount = self._kin
        return [
            Grouping(self.titles.take(items), 0.0),
            Grouping(kin.take(items), discount ** strength(variety)),
        ]

    @cached_property
    def by_genre(self) -> csr_array:
        """Items × genres."""
        return terms_of(self.catalogue, ["genre"]).members.T.tocsr()

    @cached_property
    def genres(self) -> np.ndarray:
        return genre_bits(self.catalogue)

    @cached_property
    def titles(self) -> np.ndarray:
        return title_codes(self.catalogue)

    @cached_property
    def types(self) -> np.ndarray:
        return item_types(self.catalogue)

    @cached_property
    def substitutes(self) -> np.ndarray:
        return substitute_codes(self.types, self.titles)

    @cached_property
    def _kin(self) -> tuple[np.ndarray, float]:
        if self.types.max() >= 0:
            return self.types, TYPE_DISCOUNT
        return series_codes(self.catalogue), SERIES_DISCOUNT


def strength(variety: float) -> float:
    """The power that discounts are raised to: 1 at the default of ½, and 4 at 1."""
    return 4 * variety**2


def varied(scored: Scored, groupings: list[Grouping], tastes: Tastes, length: int) -> Scored:
    """Choose the best, discount the others of its groups, and go on. A discount of 0 bars them.

    Scores of +∞ go first, in their order. A list ends early if only barred items are left.
    """
    from recsys.lists.rerank_kernels import choose_greedily

    lists, width = scored.items.shape
    codes = np.empty((lists, len(groupings), width), np.int64)
    discounts = np.empty(codes.shape[:2], np.float32)
    for kind, grouping in enumerate(groupings):
        codes[:, kind], discounts[:, kind] = grouping
    scores, columns = (
        scored.scores.astype(np.float32),
        np.full((lists, min(length, width)), -1, np.int32),
    )
    scores[scored.items < 0] = 0
    choose_greedily(scores, codes, discounts, *tastes, columns)
    return Scored(scored.items, scores).at(columns)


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


def less_famous(fame: np.ndarray, shortness: np.ndarray) -> np.ndarray:
    """The discount of each one's items, given their share of the top item's users."""
    return (1 + fame / FAME_FLOOR) ** (-FAME * np.square(shortness))[:, None]


def gem_weights(users: np.ndarray, events: np.ndarray, gems: float) -> np.ndarray:
    """They favour the little known, and rule out the head that takes `gems` / 2 of all events."""
    weights = (users / max(1, users.max()) + GEM_FLOOR) ** (-gems / 2)
    for counts in (users, events):
        ordered = np.sort(counts)[::-1]
        least = ordered[ordered.cumsum().searchsorted(gems / 2 * counts.sum())]
        weights[(counts >= least) & (least > ordered[-1])] = 0
    return weights.astype(np.float32)


def patience_of(events: History) -> int:
    """How often an item may be shown to someone in vain, judged by everybody's `events`."""
    shown, chosen = (events.meanings == Meaning.SHOWN, events.meanings <= Meaning.INTEREST)
    return int(np.clip(4 * shown.sum() / max(1, chosen.sum()), *PATIENCE))


def fatigue(
    people: Histories, items: np.ndarray, also: list[dict[int, int]], patience: int
) -> np.ndarray:
    """The discount for each one's items that they have been shown often and never chosen.

    `also` has each one's further showings, by item.
    """
    meanings, whose = people.events.meanings, np.arange(len(items))[:, None]
    times = people.tally(meanings == Meaning.SHOWN, whose, items) - patience
    for row, own, further in zip(times, items, also, strict=False):
        if further:
            row += np.fromiter(map(further.get, own.tolist(), repeat(0)), int, len(row))
    tired, discounts = np.nonzero(times > 0), np.ones(items.shape, np.float32)
    in_vain = people.tally(meanings <= Meaning.INTEREST, tired[0], items[tired]) == 0
    discounts[tired] = FATIGUE ** (in_vain * np.minimum(times[tired], MOST_FATIGUE))
    return discounts
