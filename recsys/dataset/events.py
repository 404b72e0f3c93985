"""Who did what to which item, and when. Every matrix is derived from this table."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.history import Histories, History
from recsys.dataset.ids import IdMap


@dataclass(frozen=True, eq=False)
class Events:
    """Every row that was read: with a rating or without, dated or not, repeats and all."""

    user_ids: IdMap
    catalogue: Catalogue
    histories: Histories
    """One for each user, none of them empty."""
    scale: tuple[float, float] | None = None
    """The lowest and highest possible rating; None without ratings."""
    kinds: IdMap = field(default_factory=IdMap.of)
    """Names such as "view" and "purchase"."""
    why_no_times: str = "the events have no dates"
    conventions: dict[str, Any] = field(default_factory=dict)
    """How the source wrote "no value" and its dates. Further events are read likewise."""
    notices: tuple[str, ...] = ()
    """What the reader understood and what it dropped, for the user's eyes."""
    files: tuple[Path, ...] = ()
    """The files that were read, which no command may write over."""
    private: bool = False
    """Whether not everyone could read the source. A model of it is then private too."""

    @classmethod
    def of(
        cls, user_ids: IdMap, catalogue: Catalogue, users: np.ndarray, rows: History
    ) -> "Events":
        """From rows in a file's order, with each one's user. The scale is the observed one.

        Undated events go first. Events at one time go by item, so that row order matters only
        between two ratings of one pair that no date tells apart.
        """
        keys = [rows.items]
        if not np.isnan(rows.times).all():
            keys.insert(0, np.nan_to_num(rows.times, nan=-np.inf))
        histories = Histories.gathered(users, rows, len(user_ids), by=keys)
        return cls(user_ids, catalogue, histories, _range(rows.ratings))

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        users, items = self.shape
        sizes = f"{len(self):,} events, {self.matrix.nnz:,} ratings"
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

    @cached_property
    def matrix(self) -> csr_array:
        """Users × items, with the latest rating of each pair. A stored 0 is a rating."""
        cells = self.histories.rated
        return csr_array((self.histories.ratings, cells.indices, cells.indptr), self.shape)

    @cached_property
    def interactions(self) -> csr_array:
        """Users × items, with a 1 for each pair that has any event."""
        cells = self.histories.pairs(np.ones(len(self), bool))
        return csr_array((np.ones(cells.nnz, np.float32), cells.indices, cells.indptr), self.shape)

    def frame(self) -> pl.DataFrame:
        """`user`, `item`, and those of `rating`, `time`, `weight` and `event` that were given."""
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
        return pl.DataFrame(
            [column for at, column in enumerate(columns) if at < 2 or column.count()]
        )

    def take(self, keep: np.ndarray) -> "Events":
        """The events under a mask, just as if the others had never been in the file."""
        kept = self.histories.take(keep)
        users, items = kept.counts > 0, self.items["listed"].to_numpy().copy()
        items[kept.events.items] = True
        rows = replace(kept.events, items=(items.cumsum(dtype=np.int32) - 1)[kept.events.items])
        starts, observed = kept.starts[np.append(True, users)], _range(rows.ratings)
        return replace(
            self,
            user_ids=IdMap(self.user_ids.ids.filter(users)),
            catalogue=Catalogue(self.items.filter(items)),
            histories=Histories(starts, rows, np.arange(users.sum(), dtype=np.int32), True),
            scale=observed if self.scale == _range(self.rows.ratings) else observed and self.scale,
        )

    def merged(self, newer: "Events") -> "Events":
        """With newer events, users, items and details. No row of a user or an item moves."""
        user_ids = self.user_ids.extended(newer.user_ids)
        catalogue, kinds = self.catalogue.merged(newer.catalogue), self.kinds.extended(newer.kinds)
        rows = replace(
            newer.rows,
            items=catalogue.ids.rows(newer.items["item"])[newer.rows.items],
            kinds=np.append(kinds.rows(newer.kinds.ids), -1).astype(np.int16)[newer.rows.kinds],
        )
        owners = user_ids.rows(newer.users)[newer.histories.owners]
        known = self.histories if self.dated else self.histories.less_dated(owners, rows)
        histories = known.plus(owners, rows, len(user_ids))
        scale, private = self.scale or newer.scale, self.private or newer.private
        return Events(
            user_ids,
            catalogue,
            histories,
            scale,
            kinds,
            conventions=self.conventions,
            private=private,
        )


def _range(values: np.ndarray) -> tuple[float, float] | None:
    low, high = (float(end.reduce(values, initial=np.nan)) for end in (np.fmin, np.fmax))
    return None if np.isnan(low) else (low, high)
