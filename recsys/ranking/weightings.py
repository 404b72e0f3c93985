"""How much each item of a history counts: by liking, by amount, and by how lately it was had."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from recsys.dataset.events import Events
from recsys.dataset.history import Histories
from recsys.ranking.recipe import RECIPE

_DECAYED = ("short", "medium", "week", "month", "season")


@dataclass(frozen=True)
class Pairs:
    """Each person's distinct items, person after person, with their weight in each weighting."""

    starts: np.ndarray
    items: np.ndarray
    owners: np.ndarray
    welcome: np.ndarray
    """False for an item that the person disliked."""
    weights: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.starts) - 1


@dataclass(frozen=True, eq=False)
class Weighting:
    mean_rating: float
    rating_deviation: float
    welcome: tuple[float, float]
    """Up to the first rating, a person wants no more of the kind; from the second, they do."""
    usual_weight: float
    usual_length: float
    """A shorter history is made up to this many items, with copies of its welcome ones."""
    worths: np.ndarray
    """Of each kind of event, and last of an event with none."""
    decays: tuple[float, ...] = RECIPE.decays
    days: tuple[float, ...] = RECIPE.days
    likings: tuple[float, float] = RECIPE.likings
    amounts: tuple[float, float] = RECIPE.amounts

    @classmethod
    def of(cls, events: Events) -> "Weighting":
        ratings, weights = events.matrix.data, events.rows.weights[events.rows.weights > 0]
        low, high = events.scale or (0.0, 0.0)
        unwanted, wanted = (low + (high - low) * share for share in RECIPE.welcome)
        return cls(
            float(ratings.mean()) if len(ratings) else 0.0,
            float(ratings.std() or 1) if len(ratings) else 1.0,
            (unwanted, wanted) if high > low else (low - 1, low),
            float(np.median(weights)) if len(weights) else 1.0,
            float(min(np.median(np.diff(events.interactions.indptr)), RECIPE.short_length)),
            np.ones(len(events.kinds) + 1, np.float32),
        )

    def pairs(self, people: Histories, places: np.ndarray) -> Pairs:
        """Of histories in catalogue rows, with each item named by its entry in `places`."""
        from recsys.ranking.weighting_kernels import gather, weigh

        events, count = people.events, len(people.events)
        starts, (items, owners) = (
            np.zeros(len(people) + 1, np.int32),
            np.empty((2, count), np.int32),
        )
        sums, out = (
            np.zeros((3 + len(_DECAYED), count), np.float32),
            np.empty((5, count), np.float32),
        )
        gather(
            people.starts.astype(np.int32, copy=False),
            places.take(events.items),
            *map(np.ascontiguousarray, events.columns[1:]),
            *self._of_events,
            np.full(len(places), -1, np.int32),
            *(starts, items, sums),
        )
        weigh(starts, sums, self._of_pairs, owners, out)
        kept = starts[-1]
        weights = dict(zip(("total", *_DECAYED), sums[2:, :kept], strict=True))
        weights.update(zip(("all", "liking", "copies", "amount"), out[1:, :kept], strict=True))
        return Pairs(starts, items[:kept], owners[:kept], out[0, :kept] > 0, weights)

    @cached_property
    def _of_events(self) -> tuple[Any, ...]:
        spans = np.array(self.days, np.float64) * 86_400
        sizing = (float(self.usual_weight), *map(float, self.amounts))
        return self.mean_rating, sizing, self.worths, np.array(self.decays, np.float64), spans

    @cached_property
    def _of_pairs(self) -> tuple[float, ...]:
        unwanted, wanted = (rating - self.mean_rating for rating in self.welcome)
        figures = unwanted, wanted, self.rating_deviation, *self.likings
        return tuple(map(float, (*figures, self.usual_length, self.worths.max())))

    def check(self) -> None:
        if len(self.decays) + len(self.days) != len(_DECAYED) or self.worths.dtype != np.float32:
            raise ValueError("its weightings are not the ones that lists use")
