"""How much each item of a history counts: by liking, by amount, and by how lately it was had."""

from dataclasses import dataclass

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
        from recsys.ranking.scoring_kernels import weigh

        events = people.events
        amounts = np.log2(1 + np.fmax(events.weights, 0) / np.float32(self.usual_weight))
        starts, items = np.zeros(len(people) + 1, np.int32), np.empty(len(events), np.int32)
        sums = np.zeros((3 + len(_DECAYED), len(events)), np.float32)
        weigh(
            people.starts.astype(np.int32, copy=False),
            places[events.items],
            (events.ratings - self.mean_rating).astype(np.float32),
            np.ascontiguousarray(events.times),
            np.clip(amounts, *self.amounts),
            self.worths[events.kinds],
            np.array(self.decays, np.float64),
            np.array(self.days, np.float64) * 86_400,
            np.full(len(places), -1, np.int32),
            starts,
            items,
            sums,
        )
        ratings, amount, total, *decayed = sums[:, : starts[-1]]
        counts = starts[1:] - starts[:-1]
        owners, unrated = np.arange(len(people)).repeat(counts), np.isnan(ratings)
        welcome = np.where(unrated, 1, np.interp(ratings + self.mean_rating, self.welcome, (0, 1)))
        welcome[welcome < 1e-3] = 0  # rounding
        lengths = np.maximum(counts, self.usual_length)
        copies = (lengths - counts) / np.maximum(np.bincount(owners, welcome, len(people)), 1)
        each = ((1 + welcome * copies[owners]) / np.sqrt(lengths)[owners]).astype(np.float32)
        each *= np.minimum(total, self.worths.max())
        liking = np.where(unrated, 0, np.clip(ratings / self.rating_deviation, *self.likings))
        weights = {
            "all": each,
            "liking": liking
            * (np.sqrt(lengths) / np.maximum(counts, 1)).astype(np.float32)[owners],
            "copies": (welcome * (copies / lengths)[owners]).astype(np.float32),
            "total": total,
            "amount": np.log1p(amount) * each,
            **dict(zip(_DECAYED, decayed, strict=True)),
        }
        return Pairs(starts, items[: starts[-1]], owners, welcome > 0, weights)

    def check(self) -> None:
        if len(self.decays) + len(self.days) != len(_DECAYED) or self.worths.dtype != np.float32:
            raise ValueError("its weightings are not the ones that lists use")
