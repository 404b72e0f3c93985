"""How much each item of a history counts: by liking, by amount, and by how lately it was had."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from recsys.dataset.events import Events
from recsys.dataset.history import Histories, History, is_blank, kept_starts
from recsys.dataset.meanings import Meaning
from recsys.dataset.scale import DISLIKED_UP_TO, LIKED_FROM

SHORT_LENGTH = 12
"""A history of fewer items is short, unless most are."""


class Plain(IntEnum):
    """The weightings that take no account of time. Each is that row of `Pairs.weights`."""

    ALL = 0
    """Once, over the root of the history's length. In a short one, the liked items count more."""
    LIKING = 1
    """By its latest rating, standardised."""
    LIKED = 2
    """Once, unless its latest rating is not liked."""
    AMOUNT = 3
    """By the log of its events' quantities."""
    TOTAL = 4
    """By its number of events."""


@dataclass(frozen=True)
class Steps:
    """Each event counts `decay` to the power of its steps back."""

    decay: float


@dataclass(frozen=True)
class Days:
    """Each event fades by e over this many days before the person's latest."""

    days: float


LAST_ONE, LAST_FIVE = Steps(0.4), Steps(0.8)
"""About so many of the latest events."""


class Pairs(NamedTuple):
    """Each person's distinct items as ranks, person after person, from the latest back."""

    starts: np.ndarray
    items: np.ndarray
    weights: np.ndarray
    """Weightings × pairs."""


Weighting = Plain | Steps | Days | Callable[[Pairs], np.ndarray]
"""A function is given the pairs with their `Plain` weights, and returns a weight for each."""


@dataclass(frozen=True, eq=False)
class Norms:
    """What is usual in the training events, against which a history is weighted."""

    mean_rating: float
    rating_deviation: float
    liking_range: tuple[float, float]
    """Up to the first rating, a person wants no more of the kind. The second is liked."""
    usual_weight: float
    usual_length: float
    """A shorter history is made up to this many items, with copies of those that were liked."""
    kind_weights: np.ndarray
    """Of each kind of event, and last of an event with none. Interest of a kind with 0 is passed
    over, unless a person has nothing else."""

    @classmethod
    def of(cls, events: Events, bounded: Histories) -> "Norms":
        ratings, weights = events.ratings, bounded.events.weights
        low, high = events.scale or (0.0, 0.0)
        disliked, liked = (low + (high - low) * share for share in (DISLIKED_UP_TO, LIKED_FROM))
        lengths = np.diff(events.interactions.indptr)[~events.guests]
        return cls(
            float(ratings.mean()) if len(ratings) else 0.0,
            float(ratings.std() or 1) if len(ratings) else 1.0,
            (disliked, liked) if high > low else (low - 1, low),
            1.0 if is_blank(weights) else _median(weights[weights > 0]),
            min(_median(lengths[lengths > 0]), SHORT_LENGTH),
            np.ones(len(events.kinds) + 1, np.float32),
        )


class Weigher:
    """Weights histories in some ways. `rows` says where each one's weights go."""

    def __init__(
        self, norms: Norms, weightings: Iterable[Weighting], ranks: np.ndarray, known: np.ndarray
    ) -> None:
        """`ranks` is by catalogue row, and `known` masks the ranks of which anything is known."""
        wanted = [*dict.fromkeys(weightings)]
        steps = [each for each in wanted if isinstance(each, Steps)]
        days = [each for each in wanted if isinstance(each, Days)]
        self._functions = [each for each in wanted if callable(each)]
        self.rows = {w: row for row, w in enumerate([*Plain, *steps, *days, *self._functions])}
        self._kind_weights, most = norms.kind_weights, norms.kind_weights.max()
        self._all_tell = norms.kind_weights.all()
        figures = norms.mean_rating, norms.rating_deviation, *norms.liking_range
        self._constants = (
            np.array([*figures, norms.usual_weight, norms.usual_length, most]),
            np.where(norms.kind_weights, norms.kind_weights, 1).astype(np.float32),
            np.array([each.decay for each in steps], np.float64),
            np.array([each.days * 86_400 for each in days], np.float64),
            *(ranks, known),
        )

    def pairs(self, people: Histories) -> tuple[Pairs, np.ndarray]:
        """Also two rows, with each person's number of items and whether they have a date.

        The number is 0 for a history that tells nothing: dislikes alone, or unknown items.
        """
        from recsys.lists.signals.kernels import weigh

        if not self._all_tell:
            keep = telling(people.events, self._kind_weights)
            has_some = np.diff(kept_starts(people.starts, keep)) > 0
            people = people.take(keep | ~has_some[people.owners])
        count = len(people.events)
        starts, facts = np.zeros(len(people) + 1, np.int32), np.zeros((2, len(people)), np.int32)
        items, weights = np.empty(count, np.int32), np.zeros((len(self.rows), count), np.float32)
        events = people.starts.astype(np.int32, copy=False), *people.events.columns
        weigh(*map(np.ascontiguousarray, events), *self._constants, starts, items, weights, facts)
        pairs = Pairs(starts, items[: starts[-1]], np.ascontiguousarray(weights[:, : starts[-1]]))
        for function in self._functions:
            pairs.weights[self.rows[function]] = function(pairs)
        return pairs, facts


def telling(events: History, kind_weights: np.ndarray) -> np.ndarray:
    """A mask of the events, less the interest of the kinds that have no weight."""
    return (events.meanings != Meaning.INTEREST) | (kind_weights[events.kinds] > 0)


def _median(values: np.ndarray) -> float:
    return float(np.median(values)) if len(values) else 1.0
