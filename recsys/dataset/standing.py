"""What is left of people's events once returns and dislikes have had their say.

It depends on the events alone, and not on the order in which they arrived.
"""

from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from recsys.dataset.meanings import DAY, FIRST_REAL_TIME, STATUSES, Meaning, among

_ROUNDING = 1e-6
"""Of a quantity, what single precision may leave after all of it has been taken back."""
_RETURN_WINDOW = 60 * DAY
"""Goods are seldom sent back later than this after their order."""


class Standing(NamedTuple):
    """Three arrays, each with a value for every event."""

    counted: np.ndarray
    """Whether it teaches taste."""
    weights: np.ndarray
    """Its quantity, less what was taken back."""
    disliked: np.ndarray
    """Whether it is a dislike that has not been taken back."""


class Acts(NamedTuple):
    """The columns of events that matter here, in the order of `Histories`."""

    pairs: np.ndarray
    """One number for each user and item."""
    ratings: np.ndarray
    times: np.ndarray
    weights: np.ndarray
    meanings: np.ndarray
    baskets: np.ndarray


def standing(events: Acts) -> Standing:
    pairs, weights, meanings = events.pairs, events.weights, _with_retractions_settled(events)
    events = events._replace(meanings=meanings)
    counted, disliked = meanings <= Meaning.INTEREST, np.zeros(len(pairs), bool)
    undos = among(meanings, [Meaning.UNDO, Meaning.WITHDRAW, *STATUSES])
    verdicts = np.flatnonzero(among(meanings, [Meaning.DISLIKE, Meaning.UNDISLIKE]))[::-1]
    if not undos.any() and not len(verdicts):
        return Standing(counted, weights, disliked)
    if undos.any():
        lines = (meanings == Meaning.HAD) | ((meanings == Meaning.IGNORE) & (weights == 0))
        concerned = (undos | lines) & _found(np.unique(pairs[undos]), pairs)[1]
        weights = _less_undone(events, np.flatnonzero(concerned), undos)
        counted &= (weights > 0) | (weights == events.weights)
    last = verdicts[np.unique(pairs[verdicts], return_index=True)[1]]
    if len(last := last[meanings[last] == Meaning.DISLIKE]):
        disliked[last] = True
        unrated = np.flatnonzero(counted & np.isnan(events.ratings))
        which, found = _found(pairs[last], pairs[unrated])
        counted[unrated[found & (unrated < last[which])]] = False
    return Standing(counted, weights, disliked)


def _with_retractions_settled(events: Acts) -> np.ndarray:
    """Return the meanings, with each plain undo as the undoing of a dislike or of a choice."""
    if not (events.meanings == Meaning.RETRACT).any():
        return events.meanings
    meanings, verdicts = events.meanings.copy(), [Meaning.DISLIKE, Meaning.UNDISLIKE]
    last: dict[int, int] = {}
    for at in np.flatnonzero(among(meanings, [*verdicts, Meaning.RETRACT])):
        if meanings[at] == Meaning.RETRACT:
            disliked = last.get(events.pairs[at]) == Meaning.DISLIKE
            meanings[at] = Meaning.UNDISLIKE if disliked else Meaning.WITHDRAW
        last[events.pairs[at]] = meanings[at]
    return meanings


def _found(ordered: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each value is in an ordered array, and whether it is there at all."""
    positions = ordered.searchsorted(values).clip(max=len(ordered) - 1)
    return positions, ordered[positions] == values


def _less_undone(events: Acts, concerned: np.ndarray, undos: np.ndarray) -> np.ndarray:
    """Return the weights once each undo has taken its quantity from its purchases."""
    times = np.nan_to_num(events.times[concerned], nan=-np.inf, neginf=-np.inf)
    times[undos[concerned] & np.isinf(times)] = np.inf
    # At one time, failed payments come before purchases and other undos after, whatever the file.
    turns = np.where(events.meanings[concerned] == Meaning.FAILED, -1, undos[concerned])
    order = concerned[np.lexsort((turns, times, events.pairs[concerned]))]
    some = Acts(*(column[order] for column in events))
    undoing = _Undoing(some)
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(some.pairs)) + 1, len(order)]):
        undoing.settle(range(start, stop))
    weights = events.weights.copy()
    weights[order] = np.where(undos[order], some.weights, undoing.left)
    return weights


class _Undoing:
    """Purchases and undos, sorted by user, item and time, and the quantity `left` of each."""

    def __init__(self, events: Acts) -> None:
        self.left: list[float] = np.abs(events.weights).tolist()
        self._times, self._orders = events.times.tolist(), events.baskets.tolist()
        self._meanings = events.meanings.tolist()

    def settle(self, rows: range) -> None:
        """Settle the `rows` of one user and item. Undos that know their order choose first."""
        meanings, left = self._meanings, self.left
        bought = [at for at in rows if meanings[at] == Meaning.HAD]
        undos = [at for at in rows if meanings[at] not in (Meaning.HAD, Meaning.IGNORE)]
        # A return may name a credit note or a session, which is then no order that has the item.
        orders = {self._orders[at] for at in rows if meanings[at] != Meaning.UNDO} - {-1}
        refunds = {at: left[at] for at in undos if meanings[at] == Meaning.REFUNDED}
        for undo in (at for at in undos if meanings[at] in STATUSES):
            if meanings[undo] == Meaning.VOID and not left[undo]:  # it is of the whole line
                left[undo] = sum(left[at] for at in bought)
            self._take(undo, bought, self._purchases_of(undo, bought, True))
        # The goods of a refunded order did come back, so a return may be theirs and no other's.
        for at, units in refunds.items():
            left[at] = units
        refunded = [*refunds]
        others = (at for at in undos if meanings[at] not in STATUSES)
        for undo in sorted(others, key=lambda at: self._orders[at] not in orders):
            names_order = self._orders[undo] in orders
            if refunded and meanings[undo] == Meaning.UNDO:
                self._take(undo, refunded, self._refunds_of(undo, refunded, bought, names_order))
            if left[undo] > 0:
                self._take(undo, bought, self._purchases_of(undo, bought, names_order))

    def _take(self, undo: int, lines: list[int], places: Iterator[int]) -> None:
        """Take an undo's quantity from some `places` in `lines`, and drop those that it empties."""
        left, emptied = self.left, []
        for place in places:
            rest = left[lines[place]] - left[undo]
            left[lines[place]] = rest if rest > _ROUNDING * left[undo] else 0
            left[undo] = -rest
            emptied += [place] * (not left[lines[place]])
            if rest >= 0:
                break
        for place in sorted(emptied, reverse=True):
            del lines[place]

    def _refunds_of(
        self, undo: int, refunded: list[int], bought: list[int], names_order: bool
    ) -> Iterator[int]:
        """Yield the places in `refunded` that a return may tell of.

        Without its order's name, those are the recent ones, and any that no purchase has followed.
        """
        latest = bought[split - 1] if (split := bisect(bought, undo)) else -1
        for place in self._purchases_of(undo, refunded, names_order):
            is_old = self._times[undo] - self._times[refunded[place]] > _RETURN_WINDOW
            if is_old and refunded[place] < latest and not names_order:
                continue
            yield place

    def _purchases_of(self, undo: int, bought: list[int], names_order: bool) -> Iterator[int]:
        """Yield the places in `bought` that an undo may take from, the likeliest first."""
        meaning, when, order = self._meanings[undo], self._times[undo], self._orders[undo]
        split = bisect(bought, undo)
        earlier, later = range(split - 1, -1, -1), range(split, len(bought))
        if meaning in STATUSES:
            yield from (place for place in earlier if self._same_order(bought[place], undo))
        elif meaning == Meaning.UNDO and names_order:
            yield from (p for p in (*earlier, *later) if self._orders[bought[p]] == order)
        else:
            yield from earlier
            if meaning == Meaning.UNDO and when > FIRST_REAL_TIME:  # clocks may be a day apart
                for place in later:
                    if self._times[bought[place]] >= when + DAY:
                        return
                    yield place

    def _same_order(self, one: int, other: int) -> bool:
        if min(self._orders[one], self._orders[other]) >= 0:
            return self._orders[one] == self._orders[other]
        return not abs(self._times[one] - self._times[other]) > 0
