"""A fitted model of ratings, in principal axes, and what it predicts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recsys.compute.threads import spans

Z80 = 1.2815515655446004
"""A Gaussian lies within this many deviations of its mean 80% of the time."""


@dataclass(frozen=True)
class UserPosterior:
    """What is known of some users, a row each."""

    means: np.ndarray
    """(bias, factors)."""
    variances: np.ndarray
    """Of each of those, given the rest. In principal axes this is nearly the whole covariance."""
    noise: np.ndarray
    """The variance of a rating about its prediction."""
    novelty: np.ndarray
    """How far `Newcomer.audience` applies: 1 for a stranger, and 0 for a trained user."""

    def __getitem__(self, rows: np.ndarray | slice) -> "UserPosterior":
        return UserPosterior(
            self.means[rows], self.variances[rows], self.noise[rows], self.novelty[rows]
        )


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


@dataclass(frozen=True)
class Factors:
    """rating = offset + spread · (user's bias + item's bias + user's factors · item's factors)."""

    offset: float
    spread: float
    users: UserPosterior
    items: np.ndarray
    """A row of (bias, factors) for each item."""
    item_noise: np.ndarray
    """What doubt about an item adds to the variance of its ratings."""
    item_counts: np.ndarray
    precision: np.ndarray
    """Of a trained user's prior."""
    newcomer: Newcomer
    prior_means: np.ndarray | None = None
    item_moments: np.ndarray | None = None
    """Each item's E[ttᵀ], packed. Only `bayes` has these and the prior means."""

    @property
    def rank(self) -> int:
        return self.items.shape[1] - 1

    @cached_property
    def regressors(self) -> np.ndarray:
        """z = (1, factors) for each item: what a user's row is multiplied by."""
        return np.hstack([np.ones_like(self.items[:, :1]), self.items[:, 1:]])

    def posterior(self, users: np.ndarray) -> UserPosterior:
        """These users' rows, with a newcomer's prior for -1."""
        found, unknown, prior = self.users[users], users < 0, self.newcomer
        found.means[unknown], found.variances[unknown] = prior.mean, 1 / prior.precision.diagonal()
        found.noise[unknown], found.novelty[unknown] = prior.noise, 1
        return found

    def biases(self, who: UserPosterior, items: np.ndarray | slice) -> np.ndarray:
        """The part of each prediction that does not depend on the user's row."""
        return self.items[items, 0] + who.novelty[:, None] * self.newcomer.audience[items]

    def distribution(self, who: UserPosterior, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation of each user's ratings of their row of `items`, unclipped."""
        z = self.regressors.take(items, axis=0)
        mean = self.biases(who, items) + np.einsum("uid,ud->ui", z, who.means)
        variance = self.item_noise[items] + np.einsum("uid,uid,ud->ui", z, z, who.variances)
        if (unknown := items < 0).any():
            typical_mean, typical_variance = self._unknown_item(who)
            mean = np.where(unknown, typical_mean[:, None], mean)
            variance = np.where(unknown, typical_variance[:, None], variance)
        deviation = np.sqrt(variance + who.noise[:, None], dtype=np.float64)
        return self.offset + self.spread * mean.astype(np.float64), self.spread * deviation

    def predict(self, users: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`distribution` for pairs of rows, where -1 is an id that the model does not know."""
        out = np.empty((2, len(users), 1))
        for span in spans(len(users), 20_000):
            out[:, span] = self.distribution(self.posterior(users[span]), items[span, None])
        return out[0, :, 0], out[1, :, 0]

    def _unknown_item(self, who: UserPosterior) -> tuple[np.ndarray, np.ndarray]:
        centre, covariance, noise = self._obscure_items
        x = np.hstack([np.ones_like(who.means[:, :1]), who.means[:, 1:]])
        return who.means[:, 0] + x @ centre, noise + who.variances[:, 0] + (x @ covariance * x).sum(
            1
        )

    @cached_property
    def _obscure_items(self) -> tuple[np.ndarray, np.ndarray, float]:
        """An unknown item is taken to be one of the least rated quarter."""
        counts = self.item_counts
        obscure = (counts > 0) & (counts <= np.quantile(counts[counts > 0], 0.25))
        rows = self.items[obscure].astype(np.float64)
        return rows.mean(axis=0), covariance_of(rows), float(self.item_noise[obscure].mean())


def covariance_of(rows: np.ndarray) -> np.ndarray:
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    return centred.T @ centred / len(rows)


def interval(
    mean: np.ndarray, deviation: np.ndarray, scale: tuple[float, float]
) -> dict[str, np.ndarray]:
    """The prediction and its 80% interval, within the scale."""
    steps = {"prediction": 0.0, "low": -Z80, "high": Z80}
    return {name: np.clip(mean + step * deviation, *scale) for name, step in steps.items()}
