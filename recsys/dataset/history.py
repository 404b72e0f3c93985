"""One person's events, and many people's laid end to end. Items are rows of the catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from recsys.compute.cells import occurrences
from recsys.compute.threads import parallel
from recsys.dataset.facts import Delivery, Route, reconcile, simply_follow, undated_copies
from recsys.dataset.meanings import Meaning
from recsys.dataset.standing import Acts, Standing, standing

COLUMNS = {
    "items": (np.int32, 0),
    "ratings": (np.float64, np.nan),
    "times": (np.float64, np.nan),
    "weights": (np.float32, 1),
    "kinds": (np.int16, -1),
    "meanings": (np.uint8, Meaning.HAD),
    "baskets": (np.int64, -1),
    "routes": (np.uint8, Route.FILE),
    "stated": (np.float64, 0),
}
"""The type of each column of events, and what stands in it where nothing was given."""
_BLANKS = {
    name: np.broadcast_to(np.array(blank, kind), 2**40) for name, (kind, blank) in COLUMNS.items()
}
"""A blank column is a slice of one value seen many times over, and takes no memory."""
_FEW_EVENTS, _SORTED_AT_ONCE = 2**10, 2**17
_FROM_A_FILE = Delivery()


@dataclass(frozen=True, eq=False)
class History:
    """What one person did, oldest first. A user, a newcomer, a basket and a profile are all one."""

    items: np.ndarray
    """An item may come again."""
    ratings: np.ndarray
    """NaN for an event without one. Of an item's ratings, the last counts."""
    times: np.ndarray
    """Epoch seconds; NaN for an event without a date."""
    weights: np.ndarray
    """A count, quantity or duration. That of a return may be negative."""
    kinds: np.ndarray
    """Rows of `Events.kinds`, or -1."""
    meanings: np.ndarray
    """Each one's `Meaning`."""
    baskets: np.ndarray
    """The `label` of its order or session, or -1."""
    routes: np.ndarray
    """Each one's `Route`."""
    stated: np.ndarray
    """When an order's line was posted or its file written; 0 where `Events.stated_at` says that."""
    user: int = -1
    """The person's row in the model, or -1 for a stranger."""
    trained: bool = False
    """Whether its ratings are just those that the model has for that row. It only saves work."""

    @classmethod
    def of(
        cls, items: ArrayLike = (), *others: ArrayLike | None, **named: ArrayLike | None
    ) -> "History":
        """Make a history of events in the order given. Other `COLUMNS` follow, or go by name."""
        count = len(np.asarray(items))
        given = dict(zip(COLUMNS, (items, *others), strict=False)) | named
        columns = {
            name: _blank(name, count) if values is None else np.asarray(values, COLUMNS[name][0])
            for name, values in (dict.fromkeys(COLUMNS) | given).items()
        }
        return cls(**columns)  # type: ignore[arg-type]

    @classmethod
    def joined(cls, histories: Sequence["History"]) -> "History":
        """Lay some histories end to end, as one stranger's."""
        count = sum(map(len, histories))
        columns = (
            _blank(name, count) if all(map(is_blank, parts)) else np.concatenate(parts)
            for name, *parts in zip(COLUMNS, *(h.all_columns for h in histories), strict=True)
        )
        return cls(*columns)  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        return f"History({len(self):,} events)"

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return self.items, self.ratings, self.times, self.weights, self.kinds

    @property
    def all_columns(self) -> tuple[np.ndarray, ...]:
        """Every column, in the order of `COLUMNS`."""
        return *self.columns, self.meanings, self.baskets, self.routes, self.stated

    @property
    def counted(self) -> "History":
        """The events that teach taste, as in `Histories.counted`."""
        return self if is_blank(self.meanings) else Histories.of([self]).counted[0]

    def barred(self, again: bool) -> np.ndarray:
        """Return the items that may not be listed for this person; see `Histories.barred`."""
        return self.items[Histories.of([self]).barred(again)]

    def take(self, which: np.ndarray | slice) -> "History":
        """Return some of the events, as the same person's."""
        items = self.items[which]
        others = (
            _blank(name, len(items)) if is_blank(column) else column[which]
            for name, column in zip([*COLUMNS][1:], self.all_columns[1:], strict=True)
        )
        return History(items, *others, user=self.user)  # type: ignore[misc, arg-type]

    def compacted(self) -> "History":
        """Return the same events, in which each column that holds nothing takes no memory."""
        blanks = {}
        for name, column in zip([*COLUMNS][1:], self.all_columns[1:], strict=True):
            value = COLUMNS[name][1]
            if is_blank(column) or (np.isnan(column) if np.isnan(value) else column == value).all():
                blanks[name] = _blank(name, len(self))
        return replace(self, **blanks)  # type: ignore[arg-type]

    def stated_at(self, when: float | np.ndarray) -> "History":
        """Note `when` the events were stated, for those that have an order and no such time yet."""
        if is_blank(self.baskets):
            return self
        unknown = (self.stated == 0) & (self.baskets >= 0)
        return replace(self, stated=np.where(unknown, when, self.stated)) if unknown.any() else self

    def without(self, items: np.ndarray) -> "History":
        gone = np.isin(self.items, items)
        return self.take(~gone) if gone.any() else self

    def plus(self, newer: "History", delivery: Delivery = _FROM_A_FILE) -> "History":
        """Return this history with further events, as `Histories.plus` does for many."""
        if not len(newer):
            return self
        if simply_follow(self, newer, posted=delivery.arrivals is not None):
            joined = History.joined([self, newer])
            has_no_undo = is_blank(joined.meanings) or joined.meanings.max() <= Meaning.SHOWN
            trained = self.trained and has_no_undo and bool(np.isnan(newer.ratings).all())
            return replace(joined, user=self.user, trained=trained)
        own = Histories.of([self])
        both = own.plus(np.zeros(len(newer), np.int32), newer, 1, delivery)
        return self if both is own else replace(both.events, user=self.user)

    def latest_ratings(self) -> dict[int, float]:
        """Map each item to its latest rating among the events that count."""
        items, ratings = self.counted.columns[:2]
        rated = ~np.isnan(ratings)
        return dict(zip(items[rated].tolist(), ratings[rated].tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Histories:
    """Person p has the events from `starts[p]` to `starts[p + 1]`."""

    starts: np.ndarray
    events: History
    users: np.ndarray
    """Each one's `History.user`."""
    trained: np.ndarray
    """Each one's `History.trained`."""

    @classmethod
    def of(cls, people: Sequence[History]) -> "Histories":
        return cls(
            np.array([0, *accumulate(map(len, people))], np.int32),
            people[0] if len(people) == 1 else History.joined(people),
            np.array([person.user for person in people], np.int32),
            np.array([person.trained for person in people], bool),
        )

    @classmethod
    def of_users(cls, starts: np.ndarray, events: History) -> "Histories":
        """Make the histories of all of a model's users, in the order of their rows."""
        users = np.arange(len(starts) - 1, dtype=np.int32)
        return cls(starts, events, users, np.ones(len(users), bool))

    @classmethod
    def gathered(
        cls, owners: np.ndarray, events: History, people: int, *, by: Sequence[np.ndarray]
    ) -> "Histories":
        """Sort events by their owners, and then `by` some keys. Ties keep their order."""
        starts, order = ordering(owners, people, by)
        return cls.of_users(starts, events.take(order.astype(np.intp)))

    def __len__(self) -> int:
        return len(self.users)

    def __repr__(self) -> str:
        return f"Histories({len(self):,} people, {len(self.events):,} events)"

    def __getitem__(self, person: int) -> History:
        span = slice(self.starts[person], self.starts[person + 1])
        columns = (column[span] for column in self.events.all_columns)
        return History(*columns, user=int(self.users[person]), trained=self.trained[person])  # type: ignore[misc, arg-type]

    @property
    def counts(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> np.ndarray:
        """The position of each event's person."""
        return np.arange(len(self), dtype=np.int32).repeat(self.counts)

    @property
    def counted(self) -> "Histories":
        """The same people with the events that teach taste: had and interest, after undos."""
        return self if is_blank(self.events.meanings) or self._counted is None else self._counted

    def barred(self, again: bool) -> np.ndarray:
        """Return a mask of the events whose item may not be listed for their person.

        Those are the standing dislikes, and unless `again`, whatever was had and not taken back.
        """
        if is_blank(self.events.meanings):
            return np.full(len(self.events), not again)
        counted, _, disliked = self._standing
        return disliked if again else disliked | (counted & (self.events.meanings == Meaning.HAD))

    def barred_items(self, again: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return where each person's `barred` items start, and then those items."""
        if is_blank(self.events.meanings) and not again:
            return self.starts.astype(np.int32, copy=False), self.events.items
        barred = self.barred(again)
        return kept_starts(self.starts, barred).astype(np.int32), self.events.items[barred]

    def tally(self, keep: np.ndarray | slice, people: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Count, for pairs of `people` and `items`, their events under a mask."""
        held = np.sort(self.owners[keep].astype(np.int64) << 32 | self.events.items[keep])
        asked = people.astype(np.int64) << 32 | items
        return held.searchsorted(asked, "right") - held.searchsorted(asked)

    @cached_property
    def _standing(self) -> Standing:
        """Where few people have an undo or a dislike, only their events are worked through."""
        rows, concerned = self.events, np.arange(len(self))
        if len(rows) >= _SORTED_AT_ONCE:
            verdicts = np.flatnonzero(rows.meanings >= Meaning.DISLIKE)
            concerned = np.unique(self.starts.searchsorted(verdicts, "right") - 1)
        if 2 * len(concerned) >= len(self):
            pairs = self.owners.astype(np.int64) << 32 | rows.items
            return standing(
                Acts(pairs, rows.ratings, rows.times, rows.weights, rows.meanings, rows.baskets)
            )
        some, places = self.people(concerned), self._places(concerned)[1]
        counted, disliked = rows.meanings <= Meaning.INTEREST, np.zeros(len(rows), bool)
        counted[places], own_weights, disliked[places] = some._standing
        weights = rows.weights
        if (own_weights != some.events.weights).any():
            weights = weights.copy()
            weights[places] = own_weights
        return Standing(counted, weights, disliked)

    @cached_property
    def _counted(self) -> "Histories | None":
        """None if every event counts, since an object that held itself would be freed late."""
        keep, weights, _ = self._standing
        if keep.all():
            return None
        events = replace(self.events, weights=weights).take(keep)
        return Histories(kept_starts(self.starts, keep), events, self.users, self.trained)

    def having(self, items: np.ndarray) -> np.ndarray:
        """Return the positions of the people with an event on any of the `items` under a mask."""
        events = np.flatnonzero(items[self.events.items])
        return np.unique(self.starts.searchsorted(events, "right") - 1)

    def people(self, which: np.ndarray | slice) -> "Histories":
        """Return some people's whole histories."""
        starts, places = self._places(which)
        return Histories(starts, self.events.take(places), self.users[which], self.trained[which])

    def _places(self, which: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Return the `starts` of some people's histories, and the positions of their events."""
        firsts, counts = self.starts[:-1][which], self.counts[which]
        starts = np.append(0, counts.cumsum()).astype(np.int32)
        return starts, np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(counts)

    def take(self, keep: np.ndarray) -> "Histories":
        """Return the same people, with only the events under a mask."""
        starts, trained = kept_starts(self.starts, keep), np.zeros(len(self), bool)
        return Histories(starts, self.events.take(keep), self.users, trained)

    def plus(
        self, owners: np.ndarray, newer: History, people: int, delivery: Delivery = _FROM_A_FILE
    ) -> "Histories":
        """Return the histories of so many `people` with further events, or these if none is new.

        Events without a date count as the latest. Only the `owners`' histories are looked at.
        """
        starts = np.pad(self.starts, (0, people - len(self)), "edge")
        everyone, order = Histories.of_users(starts, self.events), np.argsort(owners, kind="stable")
        touched, counts = np.unique(owners, return_counts=True)
        firsts, changes = np.append(0, counts.cumsum()), []
        for batch in batches(everyone.counts[touched] + counts, _SORTED_AT_ONCE):
            rows = order[firsts[batch.start] : firsts[batch.stop]]
            arrivals = None if delivery.arrivals is None else delivery.arrivals[rows]
            some = everyone.people(touched[batch])
            whose = np.arange(len(some), dtype=np.int32).repeat(counts[batch])
            after = some._reconciled(whose, newer.take(rows), delivery._replace(arrivals=arrivals))
            if after is not some:
                changes.append((touched[batch], after))
        return everyone.replaced(changes) if changes else self

    def replaced(self, changes: "Sequence[tuple[np.ndarray, Histories]]") -> "Histories":
        """Return these histories with others in some places, which are given in rising order."""
        counts, parts, done = self.counts, [], 0
        for places, others in changes:
            counts[places] = others.counts
            runs = np.append(0, np.flatnonzero(np.diff(places) > 1) + 1)
            for first, stop in zip(runs, [*runs[1:], len(places)], strict=True):
                parts.append((self.events, self.starts[done], self.starts[places[first]]))
                parts.append((others.events, others.starts[first], others.starts[stop]))
                done = places[stop - 1] + 1
        parts.append((self.events, self.starts[done], self.starts[-1]))
        starts, columns = np.append(0, counts.cumsum()).astype(np.int32), {}
        for name in COLUMNS:
            if name != "items" and all(is_blank(getattr(events, name)) for events, *_ in parts):
                continue
            columns[name] = np.concatenate([getattr(of, name)[a:b] for of, a, b in parts])
        return Histories.of_users(starts, History.of(**columns))

    def _reconciled(self, owners: np.ndarray, newer: History, delivery: Delivery) -> "Histories":
        known, old_owners = len(self.events), self.owners
        owners = np.concatenate([old_owners, owners])
        found = reconcile(owners, History.joined([self.events, newer]), known, delivery)
        if not (found.changed or found.reordered):
            return self
        # An undated event stays where it is: just after the dated one before it.
        old, new = np.split(found.events.times, [known])
        before = np.maximum.accumulate(np.where(np.isnan(old), 0, np.arange(1, known + 1)))
        since = np.where(before > self.starts[old_owners], old[before - 1], -np.inf)
        times = np.append(since, np.where(np.isnan(new), np.inf, new))[found.kept]
        kept = found.events.take(found.kept).compacted()
        both = Histories.gathered(owners[found.kept], kept, len(self), by=[times])
        same = not found.changed and np.array_equal(both.ratings, self.ratings)
        return self if same and np.array_equal(both._dislikes(), self._dislikes()) else both

    def _dislikes(self) -> np.ndarray:
        disliked = self.barred(again=True)
        return np.sort(self.owners[disliked].astype(np.int64) << 32 | self.events.items[disliked])

    def less_dated(self, owners: np.ndarray, newer: History) -> "Histories":
        """Drop the undated events that come again with dates, if most of them do."""
        again = np.zeros(len(self.events), bool)
        both = np.concatenate([self.owners, owners]), History.joined([self.events, newer])
        again[undated_copies(*both, len(self.events))] = True
        return self.take(~again) if again.mean() > 0.5 else self

    @property
    def ratings(self) -> np.ndarray:
        """The latest rating of each pair of a person and an item, in the order of `rated`."""
        return self.events.ratings[self.rated.data]

    @cached_property
    def rating_counts(self) -> np.ndarray:
        """How many people have a rating that counts of each item, up to the last such or beyond."""
        rated = self.counted.rated
        return occurrences(rated.indices, rated.shape[1])

    def knowing(self, rating_counts: np.ndarray) -> "Histories":
        """Note the `rating_counts`, which saves a pass over the events, and return the same."""
        vars(self)["rating_counts"] = rating_counts
        return self

    def forget_rated(self) -> None:
        """Free the memory of `rated`, which is worked out again if it is asked for."""
        vars(self).pop("rated", None)

    @cached_property
    def rated(self) -> csr_array:
        """People × items, holding the position in `events` of each pair's latest rating."""
        return self.pairs(~np.isnan(self.events.ratings))

    def pairs(self, keep: np.ndarray) -> csr_array:
        """Find each pair's last event under a mask, as people × items up to the highest item."""
        width = int(self.events.items.max(initial=0, where=keep)) + 1
        firsts = kept_starts(self.starts, keep)
        places, items = (np.empty(firsts[-1], np.int32) for _ in range(2))

        def fill(people: slice) -> np.ndarray:
            """Write some people's pairs from their first kept event on, and count each one's."""
            bounds = self.starts[people.start : people.stop + 1]
            span = slice(bounds[0], bounds[-1])
            # A key packs an event's person, item and position, so that one plain sort does it.
            bits = int(bounds[-1] - bounds[0]).bit_length()
            origins = np.arange(len(bounds), dtype=np.int64) * width
            pairs = origins[:-1].repeat(np.diff(bounds)) + self.events.items[span]
            keys = np.sort((pairs << bits | np.arange(len(pairs)))[keep[span]])
            keys = keys[np.diff(keys >> bits, append=-1) != 0]
            cells = slice(firsts[people.start], firsts[people.start] + len(keys))
            last = keys & ((1 << bits) - 1)
            places[cells], items[cells] = last + span.start, self.events.items[span][last]
            return np.diff(keys.searchsorted(origins << bits))

        runs = batches(self.counts, _SORTED_AT_ONCE)
        starts = np.concatenate([[0], *parallel(fill, runs)]).cumsum(dtype=np.int32)
        for run in runs if starts[-1] < firsts[-1] else ():  # repeats have left gaps
            first, stop = starts[run.start], starts[run.stop]
            for column in (places, items):
                column[first:stop] = column[firsts[run.start] :][: stop - first]
        return csr_array((places[: starts[-1]], items[: starts[-1]], starts), (len(self), width))


def ordering(
    owners: np.ndarray, people: int, by: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return where each person's events start, and their order `by` some keys, with NaN first."""
    places = np.arange(len(owners) + 1, dtype=np.int32)
    cells = csr_array((places[:-1], owners, places), (len(owners), people)).tocsc()
    order, starts = cells.data, cells.indptr  # that was a counting sort by owner
    del places, cells
    cuts = starts[np.searchsorted(starts, np.arange(0, len(order), _SORTED_AT_ONCE))]

    def sort(part: np.ndarray) -> None:
        part[:] = part[_sorting([key[part] for key in (owners, *by)])]

    parallel(sort, np.split(order, np.unique(cuts)[1:]))
    return starts, order


def _sorting(keys: list[np.ndarray]) -> np.ndarray:
    """Return a stable order by several keys. Whole numbers that fit into one sort twice as fast."""
    if len(keys[0]) < _FEW_EVENTS:
        return np.lexsort([part for key in keys[::-1] for part in (key, ~np.isnan(key))])
    packed, room = np.zeros(len(keys[0]), np.int64), 2.0**62
    for key in keys:
        span = float(key.max()) - float(key.min()) + 1
        if not span < room or not np.array_equal(
            key, np.rint(key) if key.dtype.kind == "f" else key
        ):
            frame = pl.DataFrame(keys, nan_to_null=True)
            return frame.select(pl.arg_sort_by(frame.columns, maintain_order=True))[:, 0].to_numpy()
        packed, room = packed * int(span) + (key - key.min()).astype(np.int64), room / span
    return np.argsort(packed, kind="stable")


def batches(sizes: np.ndarray, total: int) -> list[slice]:
    """Split people into runs whose `sizes` add up to about a `total`."""
    ends = [*np.flatnonzero(np.diff(sizes.cumsum(dtype=np.int64) // total)) + 1, len(sizes)]
    return [slice(start, stop) for start, stop in zip([0, *ends], ends, strict=False)]


def is_blank(column: np.ndarray) -> bool:
    """Say whether a column is known to hold nothing, without a look at its values."""
    return column.strides == (0,)


def _blank(name: str, count: int) -> np.ndarray:
    return _BLANKS[name][:count]


def kept_starts(starts: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Return where each row starts once only the entries under a mask are kept."""
    if 2 * np.count_nonzero(keep) > len(keep):
        return (starts - np.flatnonzero(~keep).searchsorted(starts)).astype(starts.dtype)
    return np.flatnonzero(keep).searchsorted(starts).astype(starts.dtype)


def masked(matrix: csr_array, keep: np.ndarray) -> csr_array:
    """Return a matrix of the same shape, with only the stored cells under a mask."""
    cells = matrix.data[keep], matrix.indices[keep], kept_starts(matrix.indptr, keep)
    return csr_array(cells, matrix.shape)
