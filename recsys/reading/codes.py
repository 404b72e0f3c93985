"""Rows of a file in the order of a sparse matrix, with one rating for each pair."""

import numpy as np
import polars as pl
from scipy.sparse import csc_array, csr_array

from recsys.dataset.ids import IdMap


def coded(ids: pl.Expr) -> pl.Expr:
    """Ids in four bytes each, with a vocabulary that no other column shares."""
    return ids.cast(pl.Categorical(pl.Categories.random()))


def vocabulary(ids: pl.Series) -> pl.Series:
    """The distinct values of coded ids, sorted as text."""
    return ids.unique().cast(pl.String).sort()


def positions(ids: pl.Series, known: pl.Series) -> np.ndarray:
    """The place of each coded id in a sorted vocabulary."""
    distinct = ids.unique()
    codes = distinct.to_physical().to_numpy()
    places = np.zeros(codes.max() + 1, np.int32)
    places[codes] = IdMap(known).rows(distinct.cast(pl.String))
    return places[ids.to_physical().to_numpy()]


def arrange(users: np.ndarray, items: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """A matrix of row numbers, in which repeats of a pair lie side by side in the file's order.

    Each change of format is a stable counting sort, and unlike one from COO it sums nothing.
    """
    rows = np.arange(len(users) + 1, dtype=np.int32)
    by_item = csr_array((rows[:-1], items, rows), (len(users), shape[1])).tocsc()
    return csc_array((by_item.data, users[by_item.data], by_item.indptr), shape).tocsr()


def last_of_pair(rows: csr_array) -> np.ndarray:
    """A mask of the stored cells that no repeat follows."""
    last = np.append(rows.indices[:-1] != rows.indices[1:], True)
    last[rows.indptr[1:] - 1] = True
    return last


def latest(rows: csr_array, last: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each pair, the row with the greatest time, and among equals the last."""
    repeated = np.flatnonzero(~last | ~np.roll(last, 1))
    ends, among = last[repeated], rows.data[repeated]
    winners = rows.data.copy()
    winners[repeated] = among[np.lexsort((times[among], ends.cumsum() - ends))]
    return winners[last]
