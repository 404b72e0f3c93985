"""The items, with all that is known of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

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
        "listed": pl.Boolean(),  # whether the items file has it
    }
)
SHOWN = ("item", "title", "year", "genres", "imdb")
"""The columns that go with an item into every table of results."""


@dataclass(frozen=True, eq=False)
class Catalogue:
    """A row for each item that has an event, and for each that the items file lists."""

    frame: pl.DataFrame
    """The columns of `ITEM_SCHEMA`, then each other one of the items file, with its own type."""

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

    @cached_property
    def ids(self) -> IdMap:
        return IdMap(self.frame["item"])

    @cached_property
    def genres(self) -> tuple[str, ...]:
        return tuple(self.frame["genres"].explode().drop_nulls().unique().sort())

    @cached_property
    def titles(self) -> list[str | None]:
        return self.frame["title"].to_list()

    @property
    def details(self) -> list[pl.Series]:
        """The columns of the items file that have no standard meaning."""
        return self.frame.get_columns()[len(ITEM_SCHEMA) :]

    def describe(self, rows: np.ndarray | list[int]) -> pl.DataFrame:
        """What people are shown of these rows."""
        return pl.DataFrame(self.shown(rows))

    def shown(self, rows: np.ndarray | list[int]) -> list[pl.Series]:
        """The same as columns. Indexing each is many times quicker than `gather` for a few rows."""
        places = pl.Series(np.asarray(rows, np.uint32))
        return [column[places] for column in self._shown]

    def merged(self, newer: "Catalogue") -> "Catalogue":
        """With the newer items added. Those it lists take its values, in each column it fills."""
        ids = self.ids.extended(newer.ids)
        both = pl.concat([self.frame, newer.frame], how="diagonal_relaxed")
        places, old = ids.rows(newer.ids.ids), np.arange(len(ids))
        new = old.copy()
        new[places] = len(self) + np.arange(len(newer))
        old[len(self) :] = new[len(self) :]
        rows = np.where(both["listed"].to_numpy()[new], new, old)
        filled = {column.name for column in newer.frame if column.explode().count()} - {"item"}
        return Catalogue(pl.DataFrame([c.gather(rows if c.name in filled else old) for c in both]))

    @cached_property
    def _shown(self) -> list[pl.Series]:
        return [self.frame[name] for name in SHOWN]
