"""What is left of people's events once returns and dislikes have had their say."""

from typing import NamedTuple

import numpy as np

from recsys.dataset.meanings import Meaning, among

_ROUNDING = 1e-6
"""Of a quantity, what single precision may leave after all of it has been taken back."""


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
    undos = among(meanings, [Meaning.UNDO, Meaning.VOID])
    verdicts = np.flatnonzero(among(meanings, [Meaning.DISLIKE, Meaning.UNDISLIKE]))[::-1]
    if not undos.any() and not len(verdicts):
        return Standing(counted, weights, disliked)
    if undos.any():
        concerned = (undos | (meanings == Meaning.HAD)) & _found(np.unique(pairs[undos]), pairs)[1]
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
    """The meanings, with each plain undo as the undoing of a dislike or of a purchase."""
    if not (events.meanings == Meaning.RETRACT).any():
        return events.meanings
    meanings, verdicts = events.meanings.copy(), [Meaning.DISLIKE, Meaning.UNDISLIKE]
    last: dict[int, int] = {}
    for at in np.flatnonzero(among(meanings, [*verdicts, Meaning.RETRACT])):
        if meanings[at] == Meaning.RETRACT:
            disliked = last.get(events.pairs[at]) == Meaning.DISLIKE
            meanings[at] = Meaning.UNDISLIKE if disliked else Meaning.UNDO
        last[events.pairs[at]] = meanings[at]
    return meanings


def _found(ordered: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each value is in an ordered array, and whether it is there at all."""
    positions = ordered.searchsorted(values).clip(max=len(ordered) - 1)
    return positions, ordered[positions] == values


def _less_undone(events: Acts, concerned: np.ndarray, undos: np.ndarray) -> np.ndarray:
    """The weights, once each undo has taken its quantity from the purchases before it."""
    # An undo follows the purchases of its own time, in whatever order the file had them.
    times = np.nan_to_num(events.times[concerned], nan=-np.inf)
    times[undos[concerned] & np.isinf(times)] = np.inf
    order = concerned[np.lexsort((undos[concerned], times, events.pairs[concerned]))]
    some = Acts(*(column[order] for column in events))
    left, baskets, times = np.abs(some.weights).tolist(), some.baskets.tolist(), some.times.tolist()

    def same_order(one: int, other: int) -> bool:
        if min(baskets[one], baskets[other]) >= 0:
            return baskets[one] == baskets[other]
        return not abs(times[one] - times[other]) > 0

    bought: list[int] = []
    keys = some.pairs.tolist()
    for at, meaning in enumerate(some.meanings.tolist()):
        if keys[at] != keys[at - 1]:
            bought = []
        if meaning == Meaning.HAD:
            bought.append(at)
            continue
        for earlier in reversed(bought):
            if meaning == Meaning.UNDO or same_order(earlier, at):
                rest = left[earlier] - left[at]
                left[earlier] = rest if rest > _ROUNDING * left[at] else 0
                left[at] = -rest
                if rest >= 0:
                    break
        while bought and not left[bought[-1]]:
            bought.pop()
    weights = events.weights.copy()
    weights[order] = np.where(undos[order], some.weights, left)
    return weights
