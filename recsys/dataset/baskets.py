"""Which events were chosen together: in one order, in one session, or at one time."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from recsys.dataset.history import Histories

_SHARED = 0.2
"""Equal times are baskets if this share of the events joins an earlier one. Clicks that fall in one
second by chance stay far below it, and shops' orders far above."""


@dataclass(frozen=True, eq=False)
class Grouping:
    """Baskets, person after person."""

    rows: np.ndarray
    """Each event's basket, or -1."""
    matrix: csr_array
    """Baskets × items, with a 1 for each item that a basket holds."""
    owners: np.ndarray
    times: np.ndarray
    """Of each basket's first event; NaN without a date."""


def grouping(people: Histories, n_items: int, dated: bool) -> Grouping | None:
    """By the events' own baskets, and else by the times of unrated ones; None if none group."""
    named = people.events.baskets >= 0
    found = _grouped(people, named, n_items, dated)
    # A column such as `transaction_id` may number the lines and not the orders.
    return found or (_grouped(people, named & False, n_items, dated) if named.any() else None)


def _grouped(people: Histories, named: np.ndarray, n_items: int, dated: bool) -> Grouping | None:
    events = people.events
    timed = ~named & np.isnan(events.ratings) & ~np.isnan(events.times) & dated
    if not len(members := np.flatnonzero(named | timed)):
        return None
    owners, labels = people.owners[members], np.where(named[members], events.baskets[members], -1)
    # A history is in order of time already, but its orders and sessions may overlap.
    if named.any():
        order = np.lexsort((labels, owners))
        members, labels = members[order], labels[order]
    times, first = events.times[members], np.ones(len(members), bool)
    first[1:] = (owners[1:] != owners[:-1]) | (labels[1:] != labels[:-1])
    first[1:] |= (labels[1:] < 0) & (times[1:] != times[:-1])
    starts = np.append(np.flatnonzero(first), len(members)).astype(np.int32)
    cells = np.ones(len(members), np.float32), events.items[members], starts
    matrix = csr_array(cells, (len(starts) - 1, n_items))
    matrix.sum_duplicates()
    matrix.data[:] = 1
    if matrix.nnz - matrix.shape[0] <= (0 if named.any() else _SHARED * len(events)):
        return None
    rows = np.full(len(events), -1, np.int32)
    rows[members] = first.cumsum(dtype=np.int32) - 1
    return Grouping(rows, matrix, owners[first], times[first])
