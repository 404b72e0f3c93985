"""One person's events, and many people's laid end to end. Items are rows of the catalogue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

COLUMNS = {
    "items": (np.int32, 0),
    "ratings": (np.float64, np.nan),
    "times": (np.float64, np.nan),
    "weights": (np.float32, 1),
    "kinds": (np.int16, -1),
}
"""The type of each column of events, and what stands in it where nothing was given."""
_SORTED_AT_ONCE = 2**17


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
    """A count, quantity or duration."""
    kinds: np.ndarray
    """Rows of `Events.kinds`, or -1."""
    user: int = -1
    """The person's row in the model, or -1 for a stranger."""
    trained: bool = False
    """Whether these are just the events that the model has for that row. It only saves work."""

    @classmethod
    def of(
        cls,
        items: ArrayLike = (),
        ratings: ArrayLike | None = None,
        times: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        kinds: ArrayLike | None = None,
    ) -> "History":
        """Events in the order given."""
        count, given = len(np.asarray(items)), (items, ratings, times, weights, kinds)
        columns = [
            np.full(count, blank, kind) if values is None else np.asarray(values, kind)
            for values, (kind, blank) in zip(given, COLUMNS.values(), strict=True)
        ]
        return cls(*columns)  # type: ignore[arg-type]

    @classmethod
    def joined(cls, histories: Sequence["History"]) -> "History":
        return cls.of(*map(np.concatenate, zip(*(h.columns for h in histories), strict=True)))

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        return f"History({len(self):,} events)"

    @property
    def columns(self) -> tuple[np.ndarray, ...]:
        return self.items, self.ratings, self.times, self.weights, self.kinds

    def take(self, which: np.ndarray | slice) -> "History":
        """Some of the events, as the same person's."""
        return History(*(column[which] for column in self.columns), user=self.user)  # type: ignore[misc, arg-type]

    def without(self, items: np.ndarray) -> "History":
        gone = np.isin(self.items, items)
        return self.take(~gone) if gone.any() else self

    def plus(self, newer: "History") -> "History":
        """With further events; see `Histories.plus`."""
        if not len(newer):
            return self
        latest = np.fmax.reduce(self.times, initial=-np.inf)
        times = np.append(latest, np.where(np.isnan(newer.times), np.inf, newer.times))
        new = (newer.times > latest) | ~np.isin(newer.items, self.items)
        if new.all() and (times[1:] >= times[:-1]).all():  # as nearly every request's are
            return replace(History.joined([self, newer]), user=self.user)
        own = Histories.of([self])
        both = own.plus(np.zeros(len(newer), np.int32), newer, 1)
        return self if both is own else replace(both.events, user=self.user)

    def latest_ratings(self) -> dict[int, float]:
        rated = ~np.isnan(self.ratings)
        return dict(zip(self.items[rated].tolist(), self.ratings[rated].tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Histories:
    """Person p has the events from `starts[p]` to `starts[p + 1]`."""

    starts: np.ndarray
    events: History
    users: np.ndarray
    """Each one's `History.user`."""
    trained: bool = False

    @classmethod
    def of(cls, people: Sequence[History]) -> "Histories":
        return cls(
            np.array([0, *accumulate(map(len, people))], np.int32),
            people[0] if len(people) == 1 else History.joined(people),
            np.array([person.user for person in people], np.int32),
            all(person.trained for person in people),
        )

    @classmethod
    def gathered(
        cls, owners: np.ndarray, events: History, people: int, *, by: Sequence[np.ndarray]
    ) -> "Histories":
        """Events put in order of their owners, then `by` some keys. Ties keep their order."""
        places = np.arange(len(owners) + 1, dtype=np.int32)
        cells = csr_array((places[:-1], owners, places), (len(owners), people)).tocsc()
        order, starts = cells.data, cells.indptr  # that was a counting sort by owner
        cuts = starts[np.searchsorted(starts, np.arange(0, len(order), _SORTED_AT_ONCE))]
        for part in np.split(order, np.unique(cuts)[1:]):
            keys = pl.DataFrame([key[part] for key in (owners, *by)])
            found = keys.select(pl.arg_sort_by(keys.columns, maintain_order=True))
            part[:] = part[found.to_series()]
        return cls(starts, events.take(order), np.arange(people, dtype=np.int32), True)

    def __len__(self) -> int:
        return len(self.users)

    def __repr__(self) -> str:
        return f"Histories({len(self):,} people, {len(self.events):,} events)"

    def __getitem__(self, person: int) -> History:
        span = slice(self.starts[person], self.starts[person + 1])
        columns = (column[span] for column in self.events.columns)
        return History(*columns, user=int(self.users[person]), trained=self.trained)  # type: ignore[misc, arg-type]

    @property
    def counts(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> np.ndarray:
        """Whose each event is."""
        return np.arange(len(self), dtype=np.int32).repeat(self.counts)

    def people(self, which: np.ndarray | slice) -> "Histories":
        """Some people's whole histories."""
        firsts, counts = self.starts[:-1][which], self.counts[which]
        starts = np.append(0, counts.cumsum()).astype(np.int32)
        places = np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(counts)
        return Histories(starts, self.events.take(places), self.users[which], self.trained)

    def take(self, keep: np.ndarray) -> "Histories":
        """The same people, with only the events under a mask."""
        return Histories(kept_starts(self.starts, keep), self.events.take(keep), self.users)

    def plus(self, owners: np.ndarray, newer: History, people: int) -> "Histories":
        """With further events, of which those without a date count as the latest.

        An event that is here already is not counted again. If all are, nothing changes, unless
        one is an undated rating that a person has come back to.
        """
        old_owners = self.owners
        again = _repeated(old_owners, self.events, owners, newer)
        nothing_new = again.sum() == len(newer)
        if nothing_new and not (np.isnan(newer.times) & ~np.isnan(newer.ratings)).any():
            return self
        # An undated event stays where it is: just after the dated one before it.
        places = np.where(np.isnan(self.events.times), 0, np.arange(1, len(self.events) + 1))
        before = np.maximum.accumulate(places)
        since = np.where(before > self.starts[old_owners], self.events.times[before - 1], -np.inf)
        times = since[~again], np.where(np.isnan(newer.times), np.inf, newer.times)
        both = Histories.gathered(
            np.concatenate([old_owners[~again], owners]),
            History.joined([self.events.take(~again), newer]),
            people,
            by=[np.concatenate(times)],
        )
        return self if nothing_new and np.array_equal(both.ratings, self.ratings) else both

    def less_dated(self, owners: np.ndarray, newer: History) -> "Histories":
        """Without the undated events that come again with dates, if most of them do."""
        if np.isnan(newer.times).all() or 2 * len(newer) < len(self.events):
            return self
        undated = replace(newer, times=np.full(len(newer), np.nan))
        again = _repeated(self.owners, self.events, owners, undated)
        return self.take(~again) if again.mean() > 0.5 else self

    @property
    def ratings(self) -> np.ndarray:
        """Each pair's latest, in the order of `rated`."""
        return self.events.ratings[self.rated.data]

    @cached_property
    def rated(self) -> csr_array:
        """People × items, holding the position in `events` of each pair's latest rating."""
        return self.pairs(~np.isnan(self.events.ratings))

    def pairs(self, keep: np.ndarray) -> csr_array:
        """The position of each pair's last event under a mask. Columns end at the highest item."""
        places, items = np.flatnonzero(keep).astype(np.int32), self.events.items[keep]
        shape = len(self), items.max(initial=0) + 1
        # Each change of format is a stable counting sort, so a pair's events end up side by side.
        cells = csr_array((places, items, kept_starts(self.starts, keep)), shape).tocsc().tocsr()
        last = np.ones(len(places), bool)
        last[:-1] = cells.indices[:-1] != cells.indices[1:]
        last[cells.indptr[1:][cells.indptr[1:] > 0] - 1] = True
        return cells if last.all() else masked(cells, last)


def kept_starts(starts: np.ndarray, keep: np.ndarray) -> np.ndarray:
    before = np.zeros(len(keep) + 1, starts.dtype)
    np.cumsum(keep, out=before[1:])
    return before[starts]


def masked(matrix: csr_array, keep: np.ndarray) -> csr_array:
    """The same shape with only the stored cells under a mask."""
    cells = matrix.data[keep], matrix.indices[keep], kept_starts(matrix.indptr, keep)
    return csr_array(cells, matrix.shape)


def _repeated(owners: np.ndarray, old: History, new_owners: np.ndarray, new: History) -> np.ndarray:
    """A mask of the old events that a new one equals, pairing them off one for one."""

    def pair(owners: np.ndarray, events: History) -> pl.Series:
        return pl.Series(owners.astype(np.int64) << 32 | events.items)

    def numbered(owners: np.ndarray, events: History) -> pl.DataFrame:
        rows = pl.DataFrame([owners, *events.columns])
        return rows.with_columns(copy=pl.int_range(pl.len()).over(rows.columns))

    again = pair(owners, old).is_in(pair(new_owners, new).implode()).to_numpy(writable=True)
    if again.any():
        ours, theirs = numbered(owners[again], old.take(again)), numbered(new_owners, new)
        found = ours.with_row_index().join(theirs, on=theirs.columns, how="semi")["index"]
        again[again] = np.isin(np.arange(len(ours)), found)
    return again
