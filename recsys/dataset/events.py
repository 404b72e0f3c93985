"""Ratings as a sparse matrix, with the ids that name its rows and columns."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array

ITEM_SCHEMA = pl.Schema(
    {
        "item": pl.String(),
        "title": pl.String(),  # as typed, with its year if it had one; null if there is none
        "year": pl.Int32(),
        "genres": pl.List(pl.String()),  # empty, never null
        "imdb": pl.Int64(),  # 133093 for tt0133093
        "listed": pl.Boolean(),  # whether the items file has it
    }
)


@dataclass(frozen=True)
class Ratings:
    """Who gave what to which. Both sides are sorted by id, so row order never matters."""

    users: pl.Series
    """The id of each row. Every user has a rating."""
    items: pl.DataFrame
    """The catalogue (`ITEM_SCHEMA`), a row for each column: all rated items and all listed ones."""
    matrix: csr_array
    """float64 with sorted int32 indices. A stored 0 is a rating."""
    times: np.ndarray | None = None
    """Epoch seconds, in the order of `matrix.data`; None unless every rating has a clear date."""
    why_no_times: str = "the ratings have no dates"
    stated_scale: tuple[float, float] | None = None
    notices: tuple[str, ...] = ()
    """What the reader understood and what it dropped, for the user's eyes."""
    files: tuple[Path, ...] = ()
    """The files that were read, which no command may write over."""

    def __len__(self) -> int:
        return self.matrix.nnz

    @property
    def scale(self) -> tuple[float, float]:
        """The lowest and highest possible rating: as stated, or else as observed."""
        return self.stated_scale or (float(self.matrix.data.min()), float(self.matrix.data.max()))

    def frame(self) -> pl.DataFrame:
        """Columns `user`, `item` and `rating`, in the order of `matrix.data`."""
        cells = self.matrix.tocoo(copy=False)
        return pl.DataFrame(
            {
                "user": self.users.gather(cells.row),
                "item": self.items["item"].gather(cells.col),
                "rating": cells.data,
            }
        )

    def take(self, keep: np.ndarray) -> "Ratings":
        """The ratings under a mask, just as if the others had never been in the file."""
        matrix = masked(self.matrix, keep)
        users = np.diff(matrix.indptr) > 0
        items = self.items["listed"].to_numpy().copy()
        items[matrix.indices] = True
        return replace(
            self,
            users=self.users.filter(users),
            items=self.items.filter(items),
            matrix=matrix[users][:, items],
            times=None if self.times is None else self.times[keep],
        )


def masked(matrix: csr_array, keep: np.ndarray) -> csr_array:
    """The same shape with only the stored cells under a mask."""
    before = np.zeros(len(keep) + 1, matrix.indptr.dtype)
    np.cumsum(keep, out=before[1:])
    return csr_array((matrix.data[keep], matrix.indices[keep], before[matrix.indptr]), matrix.shape)


def rows_of(ids: pl.Series, vocabulary: pl.Series) -> np.ndarray:
    """Each id's position in a sorted vocabulary, or -1 where it is not there."""
    places = vocabulary.search_sorted(ids.fill_null("")).clip(upper_bound=len(vocabulary) - 1)
    found = (vocabulary.gather(places) == ids).fill_null(False)
    return np.where(found.to_numpy(), places.to_numpy().astype(np.int64), -1)
