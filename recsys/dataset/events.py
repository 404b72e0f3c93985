"""Who did what to which item, and when. Every matrix is derived from this table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.dataset.baskets import Grouping, grouping
from recsys.dataset.catalogue import Catalogue
from recsys.dataset.erasures import Erasures
from recsys.dataset.history import Histories, History, is_blank
from recsys.dataset.ids import GUEST, IdMap, as_id, label
from recsys.dataset.meanings import Meaning, event_meanings, kind_meanings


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
    """How the source wrote "no value" and its dates, its `columns`, and the `meanings` that were
    stated for its kinds. Further events are read likewise."""
    notices: tuple[str, ...] = ()
    """What the reader understood and what it dropped, for the user's eyes."""
    files: tuple[Path, ...] = ()
    """The files that were read, which no command may write over."""
    private: bool = False
    """Whether not everyone could read the source. A model of it is then private too."""
    erased: Erasures = field(default_factory=Erasures)
    """The people whose earlier events are never taken in again."""
    taken_for: Mapping[str, Meaning] = field(default_factory=dict)
    """For further events, what their kinds mean beside those of the model that they are for."""

    @classmethod
    def of(
        cls, user_ids: IdMap, catalogue: Catalogue, users: np.ndarray, rows: History, **facts: Any
    ) -> "Events":
        """From `rows` in a file's order, with each one's row of `user_ids` in `users`.

        The items are rows of the `catalogue`, and `facts` are any other fields by name.

        The scale is the observed one unless it is given, and the events take their meanings.
        Undated events go first. Events at one time go by item, so that row order matters only
        between two ratings of one pair that no date tells apart.
        """
        rows, keys = rows.compacted(), [rows.items]
        if not np.isnan(rows.times).all():
            keys.insert(0, np.nan_to_num(rows.times, nan=-np.inf))
        histories = Histories.gathered(users, rows, len(user_ids), by=keys)
        facts = {"scale": _range(rows.ratings)} | facts
        return cls(user_ids, catalogue, histories, **facts).settled()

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
        return self.counted.histories.rated.nnz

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
        return self._meanings_of(self.kinds.ids.to_list())

    def meaning_of(self, kind: str | None) -> Meaning:
        """What a `kind` of event is taken for beside these events, even if none of them has it."""
        if not kind:
            return Meaning.HAD
        known = self.meanings
        return known[kind] if kind in known else self._meanings_of([*known, kind])[kind]

    def _meanings_of(self, kinds: list[str]) -> dict[str, Meaning]:
        found = kind_meanings(kinds, self.conventions.get("meanings", {}), self.has_plain_events)
        return {k: self.taken_for.get(k, meaning) for k, meaning in zip(kinds, found, strict=True)}

    @cached_property
    def has_plain_events(self) -> bool:
        """Whether anything was had in an event that has no kind."""
        return bool(((self.rows.kinds < 0) & (self.rows.meanings == Meaning.HAD)).any())

    def settled(self) -> "Events":
        """With each event's meaning as its kind, rating and quantity make it."""
        rows = _with_meanings(self.rows, self.meanings)
        if rows is self.rows:
            return self
        return replace(self, histories=replace(self.histories, events=rows))

    def history_of(self, events: Iterable[Mapping[str, Any]]) -> History:
        """One person's further `events`, in the order given, less those on unknown items.

        Each maps `item`, and perhaps `rating`, `time` (epoch seconds), `weight`, `event` (its
        kind), `basket` and `id`, to its value.
        """
        rows = [row for row in events if self.catalogue.ids.row(row["item"]) >= 0]

        def column(name: str, blank: object = None) -> list[Any]:
            return [blank if row.get(name) is None else row[name] for row in rows]

        def labelled(name: str) -> list[int] | None:
            found = [*map(label, column(name))]
            return found if max(found, default=-1) >= 0 else None

        kinds = [*map(as_id, column("event", ""))]
        history = History.of(
            self.catalogue.ids.rows(column("item")),
            *(column("rating", np.nan), column("time", np.nan), column("weight", 1)),
            self.kinds.rows(kinds),
            baskets=labelled("basket"),
            ids=labelled("id"),
        )
        of_kinds = {kind: self.meaning_of(kind) for kind in {*kinds}}
        usual = np.array([of_kinds[kind] for kind in kinds], np.uint8)
        meanings = event_meanings(usual, history.ratings, history.weights)
        return replace(history, meanings=meanings) if meanings.any() else history

    def frame(self) -> pl.DataFrame:
        """`user` and `item`, and of `rating`, `time`, `weight`, `event` and `basket` any given."""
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
        """The events under the mask `keep`, just as if the others had never been in the file."""
        kept = self.histories.take(keep)
        users, items = kept.counts > 0, self.items["listed"].to_numpy().copy()
        items[kept.events.items] = True
        rows = replace(kept.events, items=(items.cumsum(dtype=np.int32) - 1)[kept.events.items])
        starts, observed = kept.starts[np.append(True, users)], _range(rows.ratings)
        return replace(
            self,
            user_ids=IdMap(self.user_ids.ids.filter(users)),
            catalogue=Catalogue(self.items.filter(items)),
            histories=Histories.of_users(starts, rows),
            scale=observed if self.scale == _range(self.rows.ratings) else observed and self.scale,
        )

    def without_users(self, users: np.ndarray) -> "Events":
        """Without the `users` in some rows. The others close up, and all else stays as it is."""
        kept = np.setdiff1d(np.arange(len(self.user_ids)), users)
        histories = replace(self.histories.people(kept), users=np.arange(len(kept), dtype=np.int32))
        return replace(self, user_ids=IdMap(self.user_ids.ids.gather(kept)), histories=histories)

    def without_erased(self, gone: Erasures) -> "Events":
        """Without the people who are `gone`, and remembering that they were erased."""
        return replace(self.without_users(gone.rows(self.user_ids)), erased=self.erased | gone)

    def merged(self, newer: "Events") -> "Events":
        """With `newer` events, users, items and details. No row of a user or an item moves."""
        if self.erased and (covered := self.erased.covered(newer)).any():
            newer = newer.take(~covered)
        stated = self.conventions.get("meanings", {}) | newer.conventions.get("meanings", {})
        both = Events(
            self.user_ids.extended(newer.user_ids),
            self.catalogue.merged(newer.catalogue),
            self.histories,
            self.scale or newer.scale,
            self.kinds.extended(newer.kinds),
            conventions=self.conventions | ({"meanings": stated} if stated else {}),
            private=self.private or newer.private,
            erased=self.erased,
        ).settled()
        kinds = np.append(both.kinds.rows(newer.kinds.ids), -1).astype(np.int16)
        items = both.catalogue.ids.rows(newer.items["item"])
        rows = replace(newer.rows, items=items[newer.rows.items], kinds=kinds[newer.rows.kinds])
        rows = _with_meanings(rows, both.meanings)
        owners = both.user_ids.rows(newer.users)[newer.histories.owners]
        known = both.histories if self.dated else both.histories.less_dated(owners, rows)
        return replace(both, histories=known.plus(owners, rows, len(both.user_ids))).settled()


def _with_meanings(rows: History, of_kinds: Mapping[str, Meaning]) -> History:
    """The same rows if no meaning changes. An event with no kind starts from the one it has."""
    if not of_kinds and rows.weights.min(initial=1) > 0:
        return rows
    usual = np.array([*of_kinds.values(), Meaning.HAD], np.uint8)[rows.kinds]
    kept = (rows.kinds < 0) | ((rows.meanings == Meaning.VOID) & (usual == Meaning.UNDO))
    meanings = event_meanings(np.where(kept, rows.meanings, usual), rows.ratings, rows.weights)
    return rows if np.array_equal(meanings, rows.meanings) else replace(rows, meanings=meanings)


def _range(values: np.ndarray) -> tuple[float, float] | None:
    low, high = (float(end.reduce(values, initial=np.nan)) for end in (np.fmin, np.fmax))
    return None if np.isnan(low) else (low, high)
