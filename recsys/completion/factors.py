"""The low-rank part of the rating model, in principal axes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

Z80 = 1.2815515655446004
"""A Gaussian lies within this many standard deviations of its mean 80% of the time."""
NOISE_STRENGTH = 40.0
"""With this many ratings, a user's own noise level counts as much as everyone's."""


@dataclass(frozen=True)
class UserPosterior:
    """What is known of the trained users, a row each."""

    means: np.ndarray
    """(bias, factors)."""
    variances: np.ndarray
    """The variance of each, given the rest. In principal axes the covariances are small."""
    noise: np.ndarray
    """The variance of a rating about its prediction."""
    novelty: np.ndarray
    """1 for a user who had no ratings, and so counts as a newcomer; otherwise 0."""

    def of_rows(self, rows: np.ndarray) -> "UserPosterior":
        return UserPosterior(*(part[rows] for part in vars(self).values()))


@dataclass(frozen=True)
class Newcomer:
    """The prior of someone who was not in the training data."""

    mean: np.ndarray
    precision: np.ndarray
    noise: float
    audience: np.ndarray
    """People choose what suits them: how much more each item's raters like it than others would."""
    pull: np.ndarray | None = None
    """Rating n items moves the mean by the sum of their rows here, over √n, less `centre`."""
    centre: np.ndarray | None = None
    activity: np.ndarray | None = None
    """Before that move, a trained user's prior mean is the first row + log(1 + n) · the second."""
    settled_count: float | None = None
    """With this many ratings, a newcomer is solved as a trained user is. None for never."""
    feature_strength: float = 60.0
    """After this many, a newcomer's own embedding counts as much as the average user's."""
    novelty_strength: float = 10.0
    """After this many, `audience` counts half as much as at first."""
    noise_strength: float = NOISE_STRENGTH


@dataclass(frozen=True)
class Factors:
    """rating = offset + spread · (user's bias + item's bias + user's factors · item's factors)."""

    offset: float
    spread: float
    users: UserPosterior
    items: np.ndarray
    """A row of (bias, factors) for each item."""
    item_noise: np.ndarray
    """What an item's posterior variance adds to the variance of its ratings."""
    item_counts: np.ndarray
    precision: np.ndarray
    """The precision of a trained user's prior."""
    newcomer: Newcomer
    prior_means: np.ndarray | None = None
    """Under these, the fold-in of each user's training ratings gives their row; see `anchored`."""
    item_variances: np.ndarray | None = None
    """The posterior variance of each entry of `items`. Only `bayes` has these."""
    obscure_damping: float = 0.0
    """With this many `obscure_items`, their mean counts half."""

    @property
    def rank(self) -> int:
        return self.items.shape[1] - 1

    @cached_property
    def obscure_items(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The mean, covariance and noise of the least rated quarter, where an unknown item is."""
        counts = self.item_counts
        rated = np.sort(counts[counts > 0])
        obscure = (counts > 0) & (counts <= rated[(len(rated) - 1) // 4])
        rows = self.items[obscure].astype(np.float64)
        mean = rows.sum(axis=0) / (len(rows) + self.obscure_damping)
        return mean, covariance_of(rows), float(self.item_noise[obscure].mean())

    def check(self, shape: tuple[int, int]) -> None:
        (users, items), own, new = shape, self.users, self.newcomer
        size = np.size(new.mean)
        optional = [
            (self.item_variances, (items, size)),
            (new.pull, (items, size)),
            (new.centre, (size,)),
            (new.activity, (2, size)),
        ]
        wanted = [
            *((part, (users, size)) for part in (own.means, own.variances, self.prior_means)),
            *((part, (users,)) for part in (own.noise, own.novelty)),
            *((part, (items,)) for part in (self.item_noise, self.item_counts, new.audience)),
            *((part, (size, size)) for part in (self.precision, new.precision)),
            (self.items, (items, size)),
            (new.mean, (max(size, 1),)),
            *(pair for pair in optional if pair[0] is not None),
        ]
        if any(getattr(part, "shape", None) != expected for part, expected in wanted):
            raise ValueError("its parts differ in size")
        if not (self.item_counts > 0).any():
            raise ValueError("none of its items has a rating")


def covariance_of(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    return centred.T @ centred / len(rows)


def interval(
    mean: np.ndarray, deviation: np.ndarray, scale: tuple[float, float]
) -> dict[str, np.ndarray]:
    """The prediction and its 80% interval, within the scale."""
    rows = np.minimum(np.maximum(mean + _STEPS * deviation, scale[0]), scale[1])
    return {"prediction": rows[0], "low": rows[1], "high": rows[2]}


_STEPS = np.array([[0], [-Z80], [Z80]])
