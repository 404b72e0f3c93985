"""Who did what to which item, and when. Every matrix is derived from this table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.compute.cells import taken
from recsys.dataset.baskets import Grouping, grouping
from recsys.dataset.catalogue import Catalogue
from recsys.dataset.erasures import Erasures
from recsys.dataset.facts import Delivery, Route
from recsys.dataset.history import COLUMNS, Histories, History, is_blank, ordering
from recsys.dataset.ids import GUEST, IdMap, as_id, label
from recsys.dataset.meanings import (
    VOIDS,
    Meaning,
    among,
    assumed_choices,
    event_meanings,
    kind_families,
    kind_meaning,
    posted_meanings,
)

MOST_KINDS = 1000
"""Updates add no names beyond this many. An event of a further kind keeps only its meaning."""


@dataclass(frozen=True, eq=False)
class Events:
    """Every row that was read: with a rating or without, dated or not, repeats and all.

    Get them from `load_ratings`.
    """

    user_ids: IdMap
    catalogue: Catalogue
    histories: Histories
    """One for each user, none of them empty but in `counted`."""
    scale: tuple[float, float] | None = None
    """The lowest and highest possible rating; None without ratings."""
    kinds: IdMap = field(default_factory=IdMap.of)
    """Names such as "view" and "purchase"."""
    why_no_times: str = "the events have no dates"
    conventions: dict[str, Any] = field(default_factory=dict)
    """What training settled, by which all further events are read: how the source wrote "no value"
    and its dates, its `columns`, and the `meanings` that were stated or `assumed` for its kinds."""
    notices: tuple[str, ...] = ()
    """What the reader understood and what it dropped, for the user's eyes."""
    files: tuple[Path, ...] = ()
    """The files that were read, which no command may write over."""
    private: bool = False
    """Whether not everyone could read the source. A model of it is then private too."""
    erased: Erasures = field(default_factory=Erasures)
    """The people whose earlier events are never taken in again."""
    stated_at: float = 0
    """When the latest file behind these events was written. It outranks what was posted before."""
    posted: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """The journal's ids of the posted events that were taken in."""
    arrivals: np.ndarray | None = None
    """For events straight from a journal, when each arrived. `posted` then has each one's id."""

    @classmethod
    def of(
        cls,
        user_ids: IdMap,
        catalogue: Catalogue,
        users: np.ndarray,
        rows: History | dict[str, np.ndarray],
        **facts: Any,
    ) -> "Events":
        """Gather `rows` in a file's order, with each one's row of `user_ids` in `users`.

        The items are rows of the `catalogue`, and `facts` are any other fields by name. Rows that
        come as a dictionary of `COLUMNS` are taken out of it, so that they are not held twice.

        The scale is the observed one unless it is given, and the events take their meanings.
        Undated events go first. Events at one time go by item, so that row order matters only
        between two ratings of one pair that no date tells apart.
        """
        if isinstance(rows, History):
            given = zip(COLUMNS, rows.all_columns, strict=True)
            rows = {
                name: values for name, values in given if name == "items" or not is_blank(values)
            }
        starts, order = ordering(
            users, len(user_ids), [rows[n] for n in ("times", "items") if n in rows]
        )
        history = History.of(**{name: taken(rows.pop(name), order) for name in [*rows]}).compacted()
        histories = Histories.of_users(starts, history)
        facts = {"scale": _range(history.ratings)} | facts
        return cls(user_ids, catalogue, histories, **facts).with_assumptions().settled()

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        users, items = self.shape
        sizes = f"{len(self):,} events, {self.rating_count:,} ratings"
        return f"Events({sizes}, {users:,} users, {items:,} items)"

    @property
    def rows(self) -> History:
        """All the events, user after user."""
        return self.histories.events

    @property
    def users(self) -> pl.Series:
        return self.user_ids.ids.alias("user")

    @property
    def items(self) -> pl.DataFrame:
        return self.catalogue.frame

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_ids), len(self.catalogue)

    @cached_property
    def dated(self) -> bool:
        """Whether the dates tell anything: some event is later than another."""
        first, last = _range(self.rows.times) or (0, 0)
        return first < last

    @property
    def counted(self) -> "Events":
        """The same users and catalogue, with only the events that teach taste."""
        return self if self.histories.counted is self.histories else self._counted

    @cached_property
    def _counted(self) -> "Events":
        return replace(self, histories=self.histories.counted)

    @property
    def rating_count(self) -> int:
        """How many pairs of a user and an item have a rating that counts."""
        return int(self.histories.rating_counts.sum())

    @property
    def rating_counts(self) -> np.ndarray:
        """How many of those each item has."""
        counts = self.histories.rating_counts[: len(self.catalogue)]
        return np.pad(counts, (0, len(self.catalogue) - len(counts)))

    @property
    def ratings(self) -> np.ndarray:
        """Those ratings, in no particular order."""
        people = self.counted.histories
        return people.events.ratings if self.rating_count == len(people.events) else people.ratings

    @cached_property
    def matrix(self) -> csr_array:
        """Users × items, with the latest counted rating of each pair. A stored 0 is a rating."""
        if self.counted is not self:
            return self.counted.matrix
        cells = self.histories.rated
        return csr_array((self.histories.ratings, cells.indices, cells.indptr), self.shape)

    @cached_property
    def interactions(self) -> csr_array:
        """Users × items, with a 1 for each pair that has any counted event."""
        if self.counted is not self:
            return self.counted.interactions
        unrated = np.isnan(self.rows.ratings).any()
        cells = self.histories.pairs(np.ones(len(self), bool)) if unrated else self.histories.rated
        ones = np.broadcast_to(np.float32(1), cells.nnz)  # read-only, and they take no memory
        return csr_array((ones, cells.indices, cells.indptr), self.shape)

    @cached_property
    def grouping(self) -> Grouping | None:
        """The counted events' baskets, with their owners and times; None if the data has none."""
        rows = self.rows
        if (
            is_blank(rows.baskets)
            and (rows.meanings[np.isnan(rows.ratings)] > Meaning.INTEREST).all()
        ):
            return None  # only unrated events make a basket by their time
        if self.counted is not self:
            return self.counted.grouping
        return grouping(self.histories, len(self.catalogue), self.dated)

    @property
    def baskets(self) -> csr_array | None:
        """Baskets × items, with a 1 for each item that a basket holds; None if there are none."""
        return self.grouping.matrix if self.grouping else None

    @cached_property
    def guests(self) -> np.ndarray:
        """A mask of the users who are only a basket."""
        return self.user_ids.ids.str.starts_with(GUEST).to_numpy()

    @cached_property
    def meanings(self) -> dict[str, Meaning]:
        """What each kind is taken for."""
        return {kind: self.meaning_of(kind) for kind in self.kinds.ids}

    def meaning_of(self, kind: str | None) -> Meaning:
        """Return what a `kind` of event means here, even if none of these events has it."""
        return kind_meaning(kind, self.conventions)

    def with_assumptions(self) -> "Events":
        """Fix which kinds are taken for choices, unless the conventions have that already."""
        if "assumed" in self.conventions or not len(self.kinds):
            return self
        plain = bool(((self.rows.kinds < 0) & (self.rows.meanings == Meaning.HAD)).any())
        stated = self.conventions.get("meanings", {})
        assumed = assumed_choices(self.kinds.ids.to_list(), stated, plain)
        return replace(self, conventions=self.conventions | {"assumed": assumed})

    def settled(self) -> "Events":
        """Give each event the meaning that its kind, rating and quantity make."""
        rows = _with_meanings(self.rows, self.meanings)
        if rows is self.rows:
            return self
        return replace(self, histories=replace(self.histories, events=rows))

    def kinds_with(self, names: IdMap) -> IdMap:
        """Return these kinds followed by any new `names`, as far as there is room."""
        every = self.kinds.extended(names)
        return (
            every
            if len(every) <= MOST_KINDS
            else IdMap(every.ids[: max(MOST_KINDS, len(self.kinds))])
        )

    def holds(self, ids: np.ndarray) -> np.ndarray:
        """Return a mask of the journal's `ids` whose events have been taken in."""
        return self._posted.searchsorted(ids, "right") > self._posted.searchsorted(ids)

    @cached_property
    def _posted(self) -> np.ndarray:
        return np.sort(self.posted)

    @cached_property
    def _families(self) -> np.ndarray:
        return kind_families(self.meanings)

    def extended(self, history: History, events: Iterable[Mapping[str, Any]]) -> History:
        """Return one person's `history` with further `events`, less those on unknown items.

        Each maps `item`, and perhaps `rating`, `time` (epoch seconds), `weight`, `event` (its
        kind) and `basket`, to its value. One that was posted also has the time when it `arrived`.
        """
        known = (row for row in events if self.catalogue.ids.row(row["item"]) >= 0)
        for posted, run in groupby(known, lambda row: "arrived" in row):
            rows = [*run]
            newer, arrivals = self._history_of(rows), None
            if posted:
                arrivals = np.array([row["arrived"] for row in rows], np.float64)
                newer = replace(newer, routes=routes_of(newer.times, arrivals)).stated_at(arrivals)
            history = history.plus(newer, Delivery(self._families, arrivals, self.stated_at))
        return history

    def _history_of(self, rows: list[Mapping[str, Any]]) -> History:
        def column(name: str, blank: object = None) -> list[Any]:
            return [blank if row.get(name) is None else row[name] for row in rows]

        kinds, baskets = [*map(as_id, column("event", ""))], [*map(label, column("basket"))]
        history = History.of(
            self.catalogue.ids.rows(column("item")),
            *(column("rating", np.nan), column("time", np.nan), column("weight", 1)),
            self.kinds.rows(kinds),
            baskets=baskets if max(baskets) >= 0 else None,
        )
        columns = np.arange(len(kinds)), history.ratings, history.weights
        meanings = posted_meanings(kinds, *columns, self.conventions)
        return replace(history, meanings=meanings) if meanings.any() else history

    def frame(self) -> pl.DataFrame:
        """Tabulate `user` and `item`, and any `rating`, `time`, `weight`, `event` and `basket`."""
        rows = self.rows
        columns = [
            self.users.gather(self.histories.owners),
            self.items["item"].gather(rows.items),
            pl.Series("rating", rows.ratings, nan_to_null=True),
            (pl.Series("time", rows.times, nan_to_null=True) * 1e6).round().cast(pl.Datetime("us")),
        ]
        if (rows.weights != 1).any():
            columns.append(pl.Series("weight", rows.weights))
        if len(self.kinds):
            columns.append(self.kinds.ids.alias("event").extend_constant(None, 1)[rows.kinds])
        if not is_blank(rows.baskets):
            columns.append(pl.Series("basket", rows.baskets).replace(-1, None))
        return pl.DataFrame(
            [column for at, column in enumerate(columns) if at < 2 or column.count()]
        )

    def take(self, keep: np.ndarray) -> "Events":
        """Return the events under the mask `keep`, as if the others had never been in the file."""
        kept = self.histories.take(keep)
        users, items = kept.counts > 0, self.items["listed"].to_numpy().copy()
        items[kept.events.items] = True
        rows = replace(kept.events, items=(items.cumsum(dtype=np.int32) - 1)[kept.events.items])
        starts, observed = kept.starts[np.append(True, users)], _range(rows.ratings)
        if self.arrivals is not None:
            self = replace(self, posted=self.posted[keep], arrivals=self.arrivals[keep])
        return replace(
            self,
            user_ids=IdMap(self.user_ids.ids.filter(users)),
            catalogue=Catalogue(self.items.filter(items)),
            histories=Histories.of_users(starts, rows),
            scale=observed if self.scale == _range(self.rows.ratings) else observed and self.scale,
        )

    def without_users(self, users: np.ndarray) -> "Events":
        """Drop the `users` in some rows. The others close up, and all else stays as it is."""
        if not len(users := np.unique(users)):
            return self
        nothing = Histories.of_users(np.zeros(len(users) + 1, np.int32), History.of())
        emptied = self.histories.replaced([(users, nothing)])
        histories = Histories.of_users(np.delete(emptied.starts, users), emptied.events)
        histories.knowing(self.rating_counts - self.only_users(users).rating_counts)
        kept = np.delete(np.arange(len(self.user_ids)), users)
        return replace(self, user_ids=IdMap(self.user_ids.ids.gather(kept)), histories=histories)

    def only_users(self, users: np.ndarray) -> "Events":
        """Keep only the `users` in some rows, and all else as it is."""
        some = self.histories.people(users)
        histories = Histories.of_users(some.starts, some.events)
        return replace(self, user_ids=IdMap(self.user_ids.ids.gather(users)), histories=histories)

    def merged(self, newer: "Events") -> "Events":
        """Take in `newer` events, users, items and details. No row of a user or an item moves.

        The conventions stay as they are, but for meanings or a condition that came with the newer.
        """
        posted = np.union1d(self.posted, newer.posted) if len(newer.posted) else self.posted
        unwanted = self.erased.covered(newer) if self.erased else np.zeros(len(newer), bool)
        if newer.arrivals is not None:
            unwanted |= self.holds(newer.posted)
        if unwanted.any():
            newer = newer.take(~unwanted)
        both = Events(
            self.user_ids.extended(newer.user_ids),
            self.catalogue.merged(newer.catalogue),
            self.histories,
            self.scale or newer.scale,
            self.kinds_with(newer.kinds),
            conventions=self.conventions
            | {k: v for k, v in newer.conventions.items() if k == "where"},
            private=self.private or newer.private,
            erased=self.erased,
            stated_at=max(self.stated_at, newer.stated_at if len(newer) else 0),
            posted=posted,
        )
        if len(both.kinds) and "assumed" not in both.conventions:
            both = replace(both, conventions=both.conventions | {"assumed": []})
        before = self.conventions.get("meanings", {})
        if (stated := before | newer.conventions.get("meanings", {})) != before:
            both = replace(both, conventions=both.conventions | {"meanings": stated}).settled()

        kinds = np.append(both.kinds.rows(newer.kinds.ids), -1).astype(np.int16)
        items = both.catalogue.ids.rows(newer.items["item"])
        rows = replace(newer.rows, items=items[newer.rows.items], kinds=kinds[newer.rows.kinds])
        rows = _with_meanings(rows, both.meanings).compacted()
        owners, known = both.user_ids.rows(newer.users)[newer.histories.owners], both.histories
        if 2 * len(rows) >= len(self) and not (is_blank(rows.times) or self.dated):
            known = known.less_dated(owners, rows)
        delivery = Delivery(both._families, newer.arrivals, self.stated_at)
        rows = rows.stated_at(newer.stated_at if newer.arrivals is None else newer.arrivals)
        histories = known.plus(owners, rows, len(both.user_ids), delivery)
        if histories is not known and both.stated_at > self.stated_at:
            histories = replace(histories, events=histories.events.stated_at(self.stated_at))
        if len(histories) < len(both.user_ids):  # the new users' rows all came to nothing
            return replace(both, user_ids=self.user_ids, histories=histories)
        return replace(both, histories=histories).without_users(
            np.flatnonzero(histories.counts[len(self.user_ids) :] == 0) + len(self.user_ids)
        )

    def with_newer(self, newer: "Events") -> tuple["Events", np.ndarray]:
        """Take in events for a model that is not fitted again, and give the rows of their users.

        Its items and kinds stay as they are, so events on unknown items are passed over.
        """
        known = self.catalogue.ids.rows(newer.items["item"]) >= 0
        unlisted = Catalogue.of(newer.items.select("item"))
        newer = replace(newer, catalogue=unlisted).take(known[newer.rows.items])
        kinds = np.append(self.kinds.rows(newer.kinds.ids), -1).astype(np.int16)[newer.rows.kinds]
        newer = replace(
            newer,
            histories=replace(newer.histories, events=replace(newer.rows, kinds=kinds)),
            kinds=self.kinds,
        )
        both = self.merged(newer)
        users = np.unique(both.user_ids.rows(newer.users))
        users = users[users >= 0]
        histories = replace(both.histories, trained=~np.isin(both.histories.users, users))
        return replace(both, catalogue=self.catalogue, histories=histories), users


def routes_of(times: np.ndarray, arrivals: np.ndarray) -> np.ndarray:
    """Return the `Route` of each posted event. One dated within a minute of its arrival is live."""
    live = np.abs(times - arrivals) < 60
    return np.where(live, Route.POST_AS_IT_HAPPENED, Route.POST).astype(np.uint8)


def _with_meanings(rows: History, of_kinds: Mapping[str, Meaning]) -> History:
    """Return the same rows if no meaning changes. An event with no kind starts from its own."""
    if not of_kinds and rows.weights.min(initial=1) > 0:
        return rows
    usual = np.array([*of_kinds.values(), Meaning.HAD], np.uint8)[rows.kinds]
    kept = (rows.kinds < 0) | (among(rows.meanings, VOIDS) & (usual == Meaning.UNDO))
    meanings = event_meanings(np.where(kept, rows.meanings, usual), rows.ratings, rows.weights)
    return rows if np.array_equal(meanings, rows.meanings) else replace(rows, meanings=meanings)


def _range(values: np.ndarray) -> tuple[float, float] | None:
    low, high = (float(end.reduce(values, initial=np.nan)) for end in (np.fmin, np.fmax))
    return None if np.isnan(low) else (low, high)
