"""People's posteriors, which follow their ratings while the shared factors stay as they are."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from recsys.completion.factors import Factors, UserPosterior
from recsys.compute import slabs
from recsys.dataset.history import Histories, History

FEATURE_STRENGTH = 60.0
"""After this many ratings, a newcomer's own embedding counts as much as the average user's."""
NOVELTY_STRENGTH = 10.0
"""After this many, what an item's usual audience thinks of it counts half as much as at first."""


@dataclass(frozen=True)
class Terms:
    """For each of some items, `baseline + drift + effects.sum(1)` is the unclipped prediction."""

    baseline: np.ndarray
    drift: np.ndarray
    effects: np.ndarray
    """A column for each of `rated`."""
    rated: np.ndarray
    ratings: np.ndarray


class FoldIn:
    """What the rating model believes of some people, who are named by their place among them."""

    def __init__(self, factors: Factors, liked_cut: float, people: Histories) -> None:
        self._factors, self._liked_cut, self._people = factors, liked_cut, people
        self.posterior: UserPosterior = factors.posterior(people.users)
        for person in () if people.trained else range(len(people)):
            precision, shift, pulls = self._equations(people[person])
            self.posterior.means[person] = np.linalg.solve(precision, shift + pulls.sum(axis=0))
            self.posterior.variances[person] = 1 / precision.diagonal()
            self.posterior.novelty[person] *= NOVELTY_STRENGTH / (NOVELTY_STRENGTH + len(pulls))

    @property
    def means(self) -> np.ndarray:
        """A row of (bias, factors) for each person."""
        return self.posterior.means

    def distribution(
        self, people: np.ndarray, items: np.ndarray, times: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The unclipped mean and standard deviation of each pair's rating. Item -1 is unknown."""
        mean, deviation = self._factors.distribution(self.posterior[people], items[:, None])
        return mean[:, 0], deviation[:, 0]

    def liking(self, people: np.ndarray, items: np.ndarray) -> np.ndarray:
        """P(like) for each pair; never quite zero, so that surely disliked items keep an order."""
        if not self._factors.spread:
            return np.ones(len(items))
        mean, deviation = self.distribution(people, items)
        return np.maximum(ndtr((mean - self._liked_cut) / deviation), 1e-12)

    def terms(self, person: int, items: np.ndarray) -> Terms:
        factors, history = self._factors, self._people[person]
        precision, shift, pulls = self._equations(history)
        along = np.linalg.solve(precision, factors.regressors[items].T).T
        baseline = factors.biases(self.posterior[person : person + 1], items)[0] + along @ shift
        ratings = history.latest_ratings()
        return Terms(
            factors.offset + factors.spread * baseline,
            np.zeros(len(items)),
            factors.spread * along @ pulls.T,
            np.array([*ratings], np.int32),
            np.array([*ratings.values()]),
        )

    def information_gain(self, person: int) -> np.ndarray:
        """How much a rating of each item would tell about this person, in nats."""
        z, precision = self._factors.regressors, self._equations(self._people[person])[0]
        variance = (z @ np.linalg.inv(precision).astype(np.float32) * z).sum(axis=1)
        return np.log1p(variance / (self.posterior.noise[person] + self._factors.item_noise)) / 2

    def _equations(self, history: History) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The posterior's precision, the prior's Λμ, and what each rating adds to that."""
        factors, ratings, prior = self._factors, history.latest_ratings(), self._factors.newcomer
        items, count = list(ratings), len(ratings)
        z = factors.regressors[items].astype(np.float64)
        values = (np.array([*ratings.values()]) - factors.offset) / (factors.spread or 1)
        pulls = z * (values - factors.items[items, 0])[:, None]
        if history.user < 0:
            variances, mean = factors.item_noise[items, None] + np.float64(prior.noise), prior.mean
            if prior.pull is not None and count:
                own = prior.pull[items].sum(axis=0, dtype=np.float64) / np.sqrt(count)
                mean = mean + (own - prior.centre) * count / (count + FEATURE_STRENGTH)
            precision = prior.precision + z.T @ (z / variances)
            return precision, prior.precision @ mean, pulls / variances
        noise, seen = float(factors.users.noise[history.user]), z.T @ z
        if factors.item_moments is not None:
            moments = factors.item_moments[items]
            seen = slabs.unpack(moments.sum(axis=0, dtype=np.float64))[:-1, :-1]
            pulls = z * values[:, None] - moments[:, slabs.places(z.shape[1] + 1)[-1, :-1]]
        assert factors.prior_means is not None
        shift = factors.precision @ factors.prior_means[history.user]
        return factors.precision + seen / noise, shift, pulls / noise
