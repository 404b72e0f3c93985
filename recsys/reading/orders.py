"""What the lines of an order or a session have in common: its details, and whose it is."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from recsys.dataset.events import Events
from recsys.dataset.ids import GUEST, IdMap
from recsys.reading.codes import Coded

_NOBODY = r"(?i)^\(?(guest|anonymous|unknown|not set|not logged in|undefined|null|n/a|\\N)\)?$"
_PERHAPS_NOBODY = ["0", "-1", "NA"]
_DWARFS = 5


def by_order(filled: Sequence[np.ndarray], baskets: Coded) -> list[np.ndarray | slice]:
    """Return the row that each row reads, for some columns given as masks of their filled cells.

    Some exports write an order's details on one of its lines only. That shows when a column is
    filled just once in nearly every order. Any column that keeps to those lines is then shared.
    """
    orders, every = len(baskets.ids), np.arange(len(baskets.rows))

    def sources(mask: np.ndarray) -> np.ndarray:
        heads = np.full(orders + 1, -1)
        heads[baskets.rows[mask]] = every[mask]
        heads[-1] = -1
        return np.where(heads[baskets.rows] < 0, every, heads[baskets.rows])

    counts = [np.bincount(baskets.rows[mask] + 1, minlength=orders + 1)[1:] for mask in filled]
    once = [count.max(initial=0) == 1 for count in counts]
    heads = [
        sources(m) for m, o, n in zip(filled, once, counts, strict=True) if o and n.mean() > 0.9
    ]
    return [
        sources(mask) if o and any((at == every)[mask].all() for at in heads) else slice(None)
        for mask, o in zip(filled, once, strict=True)
    ]


def stand_ins(users: Coded, baskets: Coded, like: Events | None) -> list[str]:
    """Return the ids that a shop writes where it has no customer.

    A 0 may be a real customer, unless it has many times the baskets of anyone else.
    """
    ids = users.ids.ids
    found = ids.filter(ids.str.contains(_NOBODY)).to_list()
    for code in ids.filter(ids.is_in(_PERHAPS_NOBODY)):
        if like is not None and like.guests.any():
            found += [code] * (like.user_ids.row(code) < 0)
            continue
        pairs = pl.DataFrame({"user": users.rows, "basket": baskets.rows}).unique()
        counts = np.bincount(pairs["user"].to_numpy() + 1, minlength=len(ids) + 2)[1:]
        own = users.ids.row(code)
        found += [code] * bool(counts[own] > _DWARFS * np.delete(counts, own).max(initial=1))
    return found


def with_guests(users: Coded, groups: Sequence[Coded]) -> Coded:
    """Give a user to the rows that have none but are in one of `groups`: a session or an order.

    It is the one user of the group's other rows, or else a guest who is named after the group.
    """
    rows = users.rows
    for group in groups:
        known = (
            pl.DataFrame({"group": group.rows, "user": rows})
            .filter((group.rows >= 0) & (rows >= 0))
            .unique()
        )
        sole = known.filter(pl.col("group").is_unique())
        owners = np.full(len(group.ids) + 1, -1, np.int32)
        owners[sole["group"].to_numpy()] = sole["user"]
        rows = np.where(rows < 0, owners[group.rows], rows)
    names = users.ids.ids
    for group in groups:
        rows = np.where((rows < 0) & (group.rows >= 0), len(names) + group.rows, rows)
        names = pl.concat([names, GUEST + group.ids.ids])
    used = Coded(IdMap(names), rows).take(slice(None))
    return Coded.of(
        pl.Series(used.rows), pl.Series(np.arange(len(used.ids), dtype=np.int32)), used.ids.ids
    )
