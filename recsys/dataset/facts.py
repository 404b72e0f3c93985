"""Which new events state again what is known already, and which statement then holds.

An order's line is known by its user, item and order, and its latest statement replaces the earlier
ones. Any other event is known by all that it says, and counts once however it arrives.
"""

import math
from dataclasses import replace
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from recsys.dataset.meanings import DAY, STATUSES, Meaning, among

if TYPE_CHECKING:
    from recsys.dataset.history import History

_NEAREST = 32
"""An event is compared with at most this many look-alikes on either side of it in time."""
_UNDATED = -1e15


class Route(IntEnum):
    """How an event came. Model files hold these numbers, so they never change."""

    FILE = 0
    POST = 1
    POST_AS_IT_HAPPENED = 2
    """Its time is that of its arrival, so an export may date it a little differently."""
    BOTH = 3


class Delivery(NamedTuple):
    """What must be known of some new events, beside their columns, to reconcile them."""

    families: np.ndarray = np.roll(np.arange(2**15, dtype=np.int16), -1)
    """The `kind_families` of the model's kinds. Unless they are given, each kind is its own."""
    arrivals: np.ndarray | None = None
    """When each event was posted. Those of one request share a time. None for a file's events."""
    known_as_of: float = 0
    """When the latest file behind the known events was written."""


class Reconciled(NamedTuple):
    """The known events and then the new ones, with what became of each."""

    events: "History"
    kept: np.ndarray
    changed: bool
    """Whether any fact differs from before."""
    reordered: bool
    """Whether an undated rating or dislike came again, and so has become the latest."""


def reconcile(owners: np.ndarray, events: "History", known: int, delivery: Delivery) -> Reconciled:
    """Reconcile the first `known` of some `events` with the rest, which are new."""
    new = np.arange(len(events)) >= known
    pairs = owners.astype(np.int64) << 32 | events.items
    posted = delivery.arrivals is not None
    stated = np.full(len(events), delivery.known_as_of, np.float64)
    stated[known:] = np.inf if delivery.arrivals is None else delivery.arrivals
    stated = np.where(events.stated > 0, events.stated, stated)
    # At one moment, a new file outranks what is known, and that outranks a new post.
    stated[:known] = np.nextafter(stated[:known], np.inf if posted else -np.inf)
    events, outdated, restating = _restate_lines(pairs, events, new, stated, delivery.families)
    kept = ~outdated

    # The journal has dropped the retries, so a posted event can only repeat one from a file.
    ours = ~new & (events.routes == Route.FILE) if posted else ~new
    key = _hashed(pairs, *events.all_columns[1:-2])
    old, again = equal_pairs(key, ours, new & kept)
    ours[old], kept[old], kept[again] = False, True, False
    if events.stated[again].any():
        confirmed = events.stated.copy()
        confirmed[old] = events.stated[again]
        events = replace(events, stated=confirmed)
    near = _near_pairs(pairs, events, ours & kept, new & kept & ~restating, stated, delivery)
    kept[near[1]] = False
    events, completed = _completed(
        events, np.append(old, near[0]), np.append(again, near[1]), posted
    )
    changed = completed or not np.array_equal(kept, ~new)

    verdicts = among(events.meanings[old], [Meaning.DISLIKE, Meaning.UNDISLIKE, Meaning.RETRACT])
    opinions = np.isnan(events.times[old]) & (verdicts | ~np.isnan(events.ratings[old]))
    kept[old[opinions]], kept[again[opinions]] = False, True
    return Reconciled(events, kept, changed, bool(opinions.any()))


def overlaps(
    owners: np.ndarray, events: "History", files: np.ndarray, families: np.ndarray
) -> np.ndarray:
    """Return a mask of the events that a later one of their numbered `files` states again.

    An event with neither a date nor an order cannot be told from another like it, and so stays.
    """
    pairs = owners.astype(np.int64) << 32 | events.items
    outdated = _restate_lines(pairs, events, np.zeros(len(events), bool), files, families)[1]
    rows = np.flatnonzero(~outdated & ((events.baskets >= 0) | ~np.isnan(events.times)))
    keys = _hashed(pairs, *events.all_columns[1:-2])[rows]
    order = np.lexsort((-files[rows], keys))
    rows, keys = rows[order], keys[order]
    # Equal events within a file each count, so the nth in one file is the nth in any other.
    runs = np.unique(_hashed(keys, files[rows]), return_index=True, return_inverse=True)
    copies = np.arange(len(rows)) - runs[1][runs[2]]
    outdated[rows] = True
    outdated[rows[np.unique(_hashed(keys, copies), return_index=True)[1]]] = False
    return outdated


def simply_follow(known: "History", newer: "History", posted: bool) -> bool:
    """Say quickly whether one person's `newer` events can be appended, as most requests' can."""
    times = [np.inf if math.isnan(when) else when for when in newer.times.tolist()]
    if times != sorted(times) or (known.times > times[0]).any():
        return False
    if len({*newer.items.tolist()}) < len(newer) or not newer.weights.all():
        return False
    same_item = np.flatnonzero(np.isin(known.items, newer.items, kind="sort"))
    if not len(same_item) or not posted or np.isinf(times[-1]):
        return not len(same_item)
    ages, orders = times[0] - known.times[same_item], known.baskets[same_item]
    apart = ages > np.where(known.routes[same_item] == Route.FILE, DAY, 0)
    lines = (orders >= 0) & (known.meanings[same_item] != Meaning.INTEREST)
    return apart.all() and {*orders[lines].tolist()}.isdisjoint(newer.baskets.tolist())


def undated_copies(owners: np.ndarray, events: "History", known: int) -> np.ndarray:
    """Return the positions of the known events that equal a new one in all but their time."""
    new = np.arange(len(events)) >= known
    key = _hashed(owners, events.items, events.ratings, events.weights, events.kinds)
    return equal_pairs(key, ~new & np.isnan(events.times), new)[0]


def equal_pairs(keys: np.ndarray, one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, ...]:
    """Pair off, one for one, the positions under two masks that have equal keys."""
    ours, theirs = _in_order(keys, one), _in_order(keys, other)
    partners = keys[ours].searchsorted(keys[theirs]) + _copy_numbers(keys[theirs])
    found = partners < keys[ours].searchsorted(keys[theirs], "right")
    return ours[partners[found]], theirs[found]


def _restate_lines(
    pairs: np.ndarray, events: "History", new: np.ndarray, stated: np.ndarray, families: np.ndarray
) -> tuple["History", np.ndarray, np.ndarray]:
    """Return the events, a mask of the outdated lines, and a mask of the lines that replace one."""
    void = among(events.meanings, STATUSES)
    emptied = (events.meanings == Meaning.IGNORE) & (events.weights == 0)
    sold = ((events.meanings == Meaning.HAD) | emptied) & (families[events.kinds] == 0)
    named, (outdated, restating) = events.baskets >= 0, np.zeros((2, len(events)), bool)
    if not void.any() and not (sold & named).any():
        return events, outdated, restating
    # Where orders have no names, a status belongs to whatever was bought at its very time.
    keys = _hashed(pairs, events.baskets, np.where(named, 0, events.times))
    timed = np.isin(keys, keys[void & ~named & ~np.isnan(events.times)])
    rows = np.flatnonzero((void | sold) & np.isnan(events.ratings) & (named | timed))
    lines = np.unique(keys[rows], return_inverse=True)[1]

    latest, first_time = np.full(len(rows), -np.inf), np.full(len(rows), np.nan)
    np.maximum.at(latest, lines, stated[rows])
    stale = stated[rows] < latest[lines]
    np.fmin.at(first_time, lines[stale], events.times[rows[stale]])
    outdated[rows], restating[rows] = stale, ~stale & new[rows] & np.isin(lines, lines[stale])
    outdated[rows] |= (emptied & new & ~restating)[rows]

    # An order keeps its date when it is edited.
    dateless = np.isnan(events.times) | (events.routes == Route.POST_AS_IT_HAPPENED)
    if (inherits := (restating & dateless)[rows] & ~np.isnan(first_time[lines])).any():
        times = events.times.copy()
        times[rows[inherits]] = first_time[lines[inherits]]
        events = replace(events, times=times)
    return events, outdated, restating


def _near_pairs(
    pairs: np.ndarray,
    events: "History",
    ours: np.ndarray,
    theirs: np.ndarray,
    stated: np.ndarray,
    delivery: Delivery,
) -> np.ndarray:
    """Pair known events with new ones that say the same in other words, the nearest in time first.

    One of the two may lack the order or the kind. Between a post and a file, the clocks may differ.
    """
    times = np.nan_to_num(events.times, nan=_UNDATED)
    returns = events.meanings == Meaning.UNDO
    key = _hashed(pairs, events.meanings, events.ratings, np.abs(events.weights))
    old, new = _look_alikes(key, times, ours, theirs, np.where(returns, np.inf, DAY))

    if delivery.arrivals is None:
        crossing = np.isin(events.routes[old], [Route.POST, Route.POST_AS_IT_HAPPENED])
        roughly_dated = events.routes[old] == Route.POST_AS_IT_HAPPENED
    else:  # no file can hold what happened after it was written
        crossing = np.ones(len(old), bool)
        roughly_dated = (events.routes[new] == Route.POST_AS_IT_HAPPENED) & (
            stated[new] < stated[old]
        )
    gaps, baskets, kinds = np.abs(times[old] - times[new]), events.baskets, events.kinds
    no_order = np.minimum(baskets[old], baskets[new]) < 0
    one_order = ~no_order & (baskets[old] == baskets[new])
    no_kind = np.minimum(kinds[old], kinds[new]) < 0
    one_kind = delivery.families[kinds[old]] == delivery.families[kinds[new]]
    close = (gaps < 1) | (roughly_dated & (gaps < DAY)) | (returns[new] & one_order)
    same = (no_order | one_order) & (no_kind | one_kind) & ((gaps == 0) | (crossing & close))

    found: list[list[int]] = []
    taken: set[int] = set()
    for pair in np.column_stack([old, new])[same][np.argsort(gaps[same], kind="stable")].tolist():
        if taken.isdisjoint(pair):
            found.append(pair)
            taken.update(pair)
    return np.array(found, np.intp).reshape(-1, 2).T


def _look_alikes(
    keys: np.ndarray, times: np.ndarray, ours: np.ndarray, theirs: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """List the positions under two masks that have equal keys, and times within `reach`."""
    points = (keys >> 11).astype(np.complex128)  # complex numbers sort by key and then by time
    points.imag = times
    ours, theirs = _in_order(points, ours), _in_order(points, theirs)
    known, asked = points[ours], points[theirs]
    span = 1j * np.minimum(reach[theirs], -2 * _UNDATED)
    centres = known.searchsorted(asked) + _copy_numbers(asked)
    firsts = np.maximum(known.searchsorted(asked - span), centres - _NEAREST)
    lasts = np.minimum(known.searchsorted(asked + span, "right"), centres + _NEAREST)
    counts = np.maximum(lasts - firsts, 0)
    places = np.arange(counts.sum()) + (firsts - counts.cumsum() + counts).repeat(counts)
    return ours[places], theirs.repeat(counts)


def _completed(
    events: "History", old: np.ndarray, new: np.ndarray, posted: bool
) -> tuple["History", bool]:
    """Give each repeated event what its repeat adds, and say whether that was anything."""
    crossing = posted | np.isin(events.routes[old], [Route.POST, Route.POST_AS_IT_HAPPENED])
    if not crossing.any() and (events.baskets[new] <= events.baskets[old]).all():
        return events, False
    baskets, times, routes = events.baskets.copy(), events.times.copy(), events.routes.copy()
    baskets[old] = np.maximum(baskets[old], baskets[new])
    routes[old[crossing]] = Route.BOTH
    if not posted:  # the file's own time, by which the same file is recognised again
        times[old] = times[new]
    return replace(events, baskets=baskets, times=times, routes=routes), True


def _in_order(keys: np.ndarray, mask: np.ndarray) -> np.ndarray:
    places = np.flatnonzero(mask)
    return places[np.argsort(keys[places], kind="stable")]


def _copy_numbers(ordered: np.ndarray) -> np.ndarray:
    """Count, for each of some ordered values, the equal ones before it."""
    return np.arange(len(ordered)) - ordered.searchsorted(ordered)


def _hashed(*columns: np.ndarray) -> np.ndarray:
    """Mix each row's values into 64 bits, with the finaliser of SplitMix64."""
    keys = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        if column.dtype.kind == "f":
            bits = np.where(np.isnan(column), np.inf, column + np.float64(0)).view(np.uint64)
        else:
            bits = column.astype(np.uint64)
        keys += bits + np.uint64(0x9E3779B97F4A7C15)
        keys = (keys ^ keys >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        keys = (keys ^ keys >> 27) * np.uint64(0x94D049BB133111EB)
        keys ^= keys >> 31
    return keys
