"""Which items go on which shelf. None is on two."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import Any

from recsys import liked_threshold
from recsys.ui.markup import Row
from recsys.ui.user_state import UserState

WIDTH, FAVOURITES, QUEUE = 4, 3, 6
SPARE = 4
"""Items to rate are chosen this many ahead, so that most clicks need not wait for the choice."""
NEIGHBOURS = 60
"""So many of a favourite's neighbours are kept: enough to outlast those that were seen."""
TRIED = 12
"""The search for favourites that differ gives up after this many."""
_FILTERS = ("genres", "years")
"""The options that every shelf takes. The others shape only the person's own lists."""


@dataclass(frozen=True)
class Shelf:
    kind: str  # because, gems or watchlist
    items: list[Row]
    favourite: Row | None = None


@dataclass
class Shelves:
    """One view of the page. It remembers what a click leaves unchanged, and holds no model."""

    options: dict[str, Any]
    """Options for a list."""
    picks: list[Row] = field(default_factory=list)
    queue: list[Row] = field(default_factory=list)
    """The items that the person is asked about."""
    _basis: object = None
    _spare: list[Row] = field(default_factory=list)
    _answered: dict[str, tuple[int, Row]] = field(default_factory=dict)
    """The items that an answer took from the queue, with their places, for when it is undone."""
    _neighbours: dict[str, list[Row]] = field(default_factory=dict)

    def fill(
        self, me: UserState, picks: int, only_saved: bool = False, searching: bool = False
    ) -> None:
        """Renew the top `picks` and the queue, if anything that they rest on has changed."""
        ledger, watchlist = me.ledger, me.ledger.taste.watchlist
        if (basis := (ledger.revision, len(me.skipped), picks, only_saved)) == self._basis:
            return
        doubtful = ledger.doubtful
        done = doubtful | ledger.marks.keys() | me.skipped
        undone = self._put_back(done)
        # No item is in both. While the person works down the queue, its rows must not move under
        # the next click, so the picks give way. After any other change, the queue does.
        waiting = [row["item"] for row in self.queue if row["item"] not in done]
        held = waiting if (undone or len(waiting) < len(self.queue)) and not searching else []
        only: dict[str, Any]
        if only_saved:
            only = {"among": watchlist, "exclude": doubtful, "variety": 0}
        else:
            only = {"exclude": [*doubtful, *watchlist, *held] or None}  # no filter is quicker
        self.picks = top(me, ledger.taste, picks, explain=True, **self.options | only)
        self._refill_queue(me, done | {row["item"] for row in self.picks})
        self._basis = basis

    def others(self, me: UserState, saved: int) -> list[Shelf]:
        """The shelves that go under the top picks, with `saved` items of the watchlist."""
        taken = me.ledger.doubtful | me.ledger.marks.keys()
        taken.update(row["item"] for row in self.picks + self.queue)
        return [shelf for shelf in self._others(me, taken, saved) if shelf.items]

    def _put_back(self, done: set[str]) -> bool:
        """Return to the queue each item whose answer was undone, and say whether there was one."""
        answered = ((at, row) for at, row in enumerate(self.queue) if row["item"] in done)
        self._answered |= {row["item"]: (at, row) for at, row in answered}
        undone = [item for item in reversed(self._answered) if item not in done]
        for at, row in map(self._answered.pop, undone):
            self._spare[:0] = self.queue[at : at + 1]
            self.queue = [*self.queue[:at], row, *self.queue[at + 1 :]]
        return bool(undone)

    def _refill_queue(self, me: UserState, gone: set[str]) -> None:
        """Only the places of items that are `gone`. The others stay where they are."""
        kept = {row["item"] for row in self.queue} - gone
        unwanted = gone | kept
        spare = self._spare = [row for row in self._spare if row["item"] not in unwanted]
        if len(kept) + len(spare) < QUEUE:
            spare[:] = me.ledger.taste.to_rate(QUEUE + SPARE - len(kept), skip=unwanted).to_dicts()
        places = [
            row if row and row["item"] in kept else spare.pop(0) if spare else None
            for row, _ in zip_longest(self.queue, range(QUEUE))
        ]
        self.queue = [row for row in places if row]

    def _others(self, me: UserState, taken: set[str], saved: int) -> Iterable[Shelf]:
        taste, scale = me.ledger.taste, me.model.scale
        filters = {name: value for name, value in self.options.items() if name in _FILTERS}
        titles = {row["title"] for row in self.picks if row["title"]}

        def fresh(rows: Iterable[Row]) -> Iterable[Row]:
            return (row for row in rows if row["item"] not in taken and row["title"] not in titles)

        def shelf(kind: str, rows: Iterable[Row], favourite: Row | None = None) -> Shelf:
            items = []
            for row in islice(fresh(rows), WIDTH):
                items.append(row)
                taken.add(row["item"])
                titles.add(row["title"] or row["item"])
            return Shelf(kind, items, favourite)

        self._choose_favourites(me, filters)
        titles.update(me.loaded.item(item)["title"] or item for item in self._neighbours)
        near = {item: [*islice(fresh(rows), 3 * WIDTH)] for item, rows in self._neighbours.items()}
        if scale and (items := [row["item"] for rows in near.values() for row in rows]):
            guesses = {row["item"]: row for row in taste.predict(items).to_dicts()}
            for rows in near.values():  # the nearest, unless the person would dislike them
                guessed = ({**row, **guesses[row["item"]]} for row in rows)
                rows[:] = [row for row in guessed if row["prediction"] >= sum(scale) / 2]
        for item, rows in near.items():
            yield shelf("because", rows, me.loaded.item(item))
        if self.options.get("gems") != 1:
            rare = self.options | {"gems": 1, "exclude": taken}
            yield shelf("gems", top(me, taste, 2 * WIDTH, **rare))
        if taste.watchlist:
            listed = top(me, taste, saved, among=taste.watchlist, variety=0, **filters)
            yield Shelf("watchlist", listed)

    def _choose_favourites(self, me: UserState, filters: dict[str, Any]) -> None:
        """The best liked items that are not each other's neighbours.

        Among equals one that has a shelf keeps it, and then the latest comes first.
        """
        scale, known = me.loaded.scale, self._neighbours
        least, shelved = scale and liked_threshold(scale), {x: -at for at, x in enumerate(known)}
        liked = [
            (mark.rating or 0, shelved.get(item, -TRIED), at, item)
            for at, (item, mark) in enumerate(me.ledger.marks.items())
            if mark.kind in ("rated", "watched")
            and (least is None or (mark.rating is not None and mark.rating >= least))
        ]
        # Who has bought bananas wants what goes with them, and not other bananas.
        related = me.model.goes_with if me.model.has_baskets else me.model.similar
        self._neighbours, covered = {}, set[str]()
        for *_, item in sorted(liked, reverse=True)[:TRIED]:
            if len(self._neighbours) < FAVOURITES and item not in covered:
                if item not in known:
                    known[item] = [*related(item, NEIGHBOURS, **filters).to_dicts()]
                self._neighbours[item] = known[item]
                covered.update(row["item"] for row in known[item][: NEIGHBOURS // 2])


def top(me: UserState, people: object, n: int, **options: Any) -> list[Row]:
    return [*me.model.recommend(people, n, **options).to_dicts()]


def best_known(me: UserState, n: int) -> list[Row]:
    disliked = {*me.disliked}
    return [row for row in me.loaded.best_known if row["item"] not in disliked][:n]
