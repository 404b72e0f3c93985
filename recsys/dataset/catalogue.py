"""The items, with all that is known of them."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, wraps
from typing import Any, TypeVar

import numpy as np
import polars as pl

from recsys.dataset.column_types import as_text, of_one_type, read_as
from recsys.dataset.ids import IdMap

ITEM_SCHEMA = pl.Schema(
    {
        "item": pl.String(),
        "title": pl.String(),  # as typed, with its year if it had one; null if there is none
        "year": pl.Int32(),
        "genres": pl.List(pl.String()),  # lists are empty, never null
        "tags": pl.List(pl.String()),  # the most often given first
        "authors": pl.List(pl.String()),
        "imdb": pl.Int64(),  # 133093 for tt0133093
        "tmdb": pl.Int64(),
        "isbn": pl.String(),
        "picture": pl.String(),  # a web address, or the path of a file
        "listed": pl.Boolean(),  # whether the items file has it
    }
)
SHOWN = ("item", "title", "year", "genres", "imdb")
"""The columns that go with an item into every table of results."""
PICTURE_FILE = r"(?i)\.(?:jpe?g|png|gif|webp|avif)(?:[?#]\S*)?$"
CATEGORY_NAME = re.compile(
    r"(?i)categor(?!ical)|(type|class|department|aisle|commodity|family|group|taxonomy)"
    r"[\W_]*(id|code|name|desc|description|\d)?$"
)
_ID_NAME = re.compile(r"(?:(?i:[_ ]id)|Id|ID)$")
_STOCK_NAME = re.compile(r"(?i)availab|stock(?:[\W_]*(?:status|level))?$")
Value = TypeVar("Value")
first_process = cache(os.getpid)
"""The process that made the first catalogue, and so has the threads of polars. A fork has none."""


def lasting(method: Callable[[Any], Value]) -> "cached_property[Value]":
    """Make a cached property that outlasts a change of prices or stock.

    It is worked out from the object's `_core`, which is the same object without such columns, or
    None if it has none. Objects share a core only if they differ in nothing else, and the core
    cannot see what differs, so the value is never stale.
    """

    @wraps(method)
    def from_core(self: Any) -> Value:
        return method(self) if self._core is None else getattr(self._core, method.__name__)

    return cached_property(from_core)


@dataclass(frozen=True, eq=False)
class Catalogue:
    """A row for each item that has an event, and for each that the items file lists."""

    frame: pl.DataFrame
    """The columns of `ITEM_SCHEMA`, then each other one of the items file, with its own type."""

    def __post_init__(self) -> None:
        first_process()

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Catalogue":
        """From a frame with an `item` column. Standard columns that it lacks are left empty."""
        standard = []
        for name, kind in ITEM_SCHEMA.items():
            column = (pl.col(name) if name in frame.columns else pl.lit(None)).cast(kind)
            if kind.is_nested() or kind == pl.Boolean:
                column = column.fill_null([] if kind.is_nested() else False)
            standard.append(column.alias(name))
        others = [column for column in frame if column.name not in ITEM_SCHEMA]
        return cls(frame.select(standard).hstack(others).rechunk())

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        return f"Catalogue({len(self):,} items)"

    @property
    def core(self) -> "Catalogue":
        """The catalogue with only the columns that say what its items are. No item is `listed`."""
        return self if self._core is None else self._core

    @cached_property
    def _core(self) -> "Catalogue | None":
        kept = [column for column in self.frame if column.name in ITEM_SCHEMA or _describes(column)]
        if len(kept) == self.frame.width and not self.frame["listed"].any():
            return None
        return Catalogue(pl.DataFrame(kept).with_columns(listed=False))

    @lasting
    def ids(self) -> IdMap:
        return IdMap(self.frame["item"])

    @lasting
    def genres(self) -> tuple[str, ...]:
        return tuple(sorted(self.genre_rows))

    @lasting
    def genre_rows(self) -> dict[str, np.ndarray]:
        """The rows that have each genre. A query of polars would hang in a forked process."""
        rows = defaultdict(list)
        for row, genres in enumerate(self.frame["genres"].to_list()):
            for genre in genres:
                rows[genre].append(row)
        return {genre: np.array(members) for genre, members in rows.items()}

    @lasting
    def titles(self) -> list[str | None]:
        return self.frame["title"].to_list()

    @property
    def details(self) -> list[pl.Series]:
        """The columns of the `core` that have no standard meaning, but for vectors and links."""
        others = self.core.frame.get_columns()[len(ITEM_SCHEMA) :]
        return [column for column in others if column.dtype != pl.Array and not _are_links(column)]

    @lasting
    def vectors(self) -> dict[str, np.ndarray]:
        """Each column of lists of floats, as items × floats. An item that has none gets zeros."""
        columns = [column for column in self.frame if column.dtype == pl.Array]
        return {
            column.name: np.where(column.is_null().to_numpy()[:, None], 0, column.to_numpy())
            for column in columns
        }

    @property
    def empty_columns(self) -> list[str]:
        """Those of `SHOWN` in which no item has anything."""
        return [column.name for column in self._shown if not has_value(column).any()]

    def describe(self, rows: np.ndarray | list[int]) -> pl.DataFrame:
        """What people are shown of these rows."""
        return pl.DataFrame(self.shown(rows))

    def shown(self, rows: np.ndarray | list[int]) -> list[pl.Series]:
        """The same as columns. Indexing each is many times quicker than `gather` for a few rows."""
        places = pl.Series(np.asarray(rows, np.uint32))
        return [column[places] for column in self._shown]

    def merged(
        self, newer: "Catalogue", given: Mapping[str, np.ndarray] | None = None
    ) -> "Catalogue":
        """With the `newer` items added. Those it lists take its values, in each column it fills.

        `given` says instead which of its rows count, for each column; new items then stay in their
        order. A column keeps its type, or the newer items are refused.
        """
        places = self.ids.rows(newer.ids.ids)
        added = np.flatnonzero(places < 0)
        if given is None:
            added = added[newer.ids.ids[added].arg_sort()]
        places[added] = len(self) + np.arange(len(added))
        if given is None:
            listed = newer.frame["listed"].to_numpy()
            given = {column.name: listed for column in newer.frame if has_value(column).any()}
        columns = []
        for name in dict.fromkeys([*self.frame.columns, *newer.frame.columns]):
            if not len(added) and name not in given and name in self.frame.columns:
                continue
            taken = (places >= len(self)) | (name != "item" and given.get(name, False))
            if not len(added) and self._holds(newer._column(name).filter(taken), places[taken]):
                continue
            rows = np.arange(len(self) + len(added))
            rows[places[taken]] = len(self) + np.flatnonzero(taken)
            staying = pl.Series(rows[: len(self)] < len(self))
            parts = of_one_type(self._column(name), newer._column(name), staying, newer.ids.ids)
            both = pl.concat([part.to_frame() for part in parts], how="vertical_relaxed")
            is_appended = np.array_equal(rows, np.arange(len(both)))
            columns.append((both.rechunk() if is_appended else both[rows]).to_series())
        return Catalogue(pl.DataFrame(columns)) if len(added) else self._with_columns(columns)

    def patched(self, rows: Iterable[Mapping[str, Any]]) -> "Catalogue":
        """With the cells of these `rows`, as `check_items` gives them. Later rows win.

        New items go last. None empties a cell, and a column that a row leaves out is untouched.
        The rows may have been checked against an earlier catalogue, so a cell that no longer has
        its column's type is passed over.
        """
        by_item: dict[str, dict[str, Any]] = defaultdict(dict)
        for row in rows:
            by_item[row["item"]] |= {**row, "listed": True}
        columns, given = [], {}
        for name in dict.fromkeys(name for row in by_item.values() for name in row):
            cells, old = [row.get(name) for row in by_item.values()], self._column(name)
            if name in ITEM_SCHEMA or old.count():
                column = read_as(as_text(cells), old.dtype)
            else:
                column = pl.Series(cells, strict=False)
            emptied = np.array([name in row and row[name] is None for row in by_item.values()])
            given[name] = column.is_not_null().to_numpy() | emptied
            columns.append(column.alias(name))
        return self.merged(Catalogue.of(pl.DataFrame(columns)), given) if columns else self

    def _holds(self, cells: pl.Series, rows: np.ndarray) -> bool:
        """Whether the column of this name has just these `cells` in these `rows` already."""
        old = self.frame.get_column(cells.name, default=None)
        return old is not None and (not len(rows) or old[rows].equals(cells, check_dtypes=True))

    def _with_columns(self, columns: list[pl.Series]) -> "Catalogue":
        """With these `columns` replaced or added. It keeps its `core` if they are no part of it."""
        changed = Catalogue(self.frame.with_columns(columns))
        replaced = [self.frame.get_column(column.name, default=column) for column in columns]
        if not any(map(_describes, columns + replaced)):
            vars(changed)["_core"] = self.core
        return changed

    def _column(self, name: str) -> pl.Series:
        if (column := self.frame.get_column(name, default=None)) is not None:
            return column
        return pl.Series(name, dtype=pl.String).clear(len(self))

    @cached_property
    def _shown(self) -> list[pl.Series]:
        return [self.frame[name] for name in SHOWN]


def has_value(column: pl.Series) -> np.ndarray:
    """Where a `column` of a catalogue is neither null nor an empty list."""
    filled = column.list.len() > 0 if column.dtype == pl.List else column.is_not_null()
    return filled.fill_null(False).to_numpy()


def _describes(column: pl.Series) -> bool:
    """Whether a `column` says what an item is. Prices, stock, flags and dates say how it stands."""
    if column.name in ITEM_SCHEMA:
        return column.name != "listed"
    if column.dtype.is_numeric():
        return bool(_ID_NAME.search(column.name) or CATEGORY_NAME.search(column.name))
    is_figure = column.dtype.is_temporal() or column.dtype in (pl.Boolean, pl.Null)
    return not is_figure and not _STOCK_NAME.search(column.name)


def _are_links(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return False
    cells = column.drop_nulls().head(100)
    return 2 * cells.str.contains(rf"^https?://\S+$|{PICTURE_FILE}").sum() > len(cells)
