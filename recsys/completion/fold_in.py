"""One user's posterior, which follows their ratings while the shared factors stay as they are."""

from collections.abc import Mapping

import numpy as np

from recsys.completion.factors import Factors, UserPosterior
from recsys.compute import slabs
from recsys.compute.recursive import Gaussian

FEATURE_STRENGTH = 60.0
"""After this many ratings, a newcomer's own embedding counts as much as the average user's."""
NOVELTY_STRENGTH = 10.0
"""After this many, what an item's usual audience thinks of it counts half as much as at first."""


class FoldIn:
    """A newcomer, or the trained user in row `user` with their training ratings as `history`.

    Items are rows of the catalogue, and ratings are on its scale.
    """

    _state: Gaussian

    def __init__(
        self, factors: Factors, user: int | None = None, history: Mapping[int, float] | None = None
    ) -> None:
        self.factors, self.user = factors, user
        self.history = dict(history or {})
        self.added: dict[int, float] = {}
        if user is None:
            prior = factors.newcomer
            self._noise, self._precision = prior.noise, prior.precision
            self._shift = prior.precision @ prior.mean
        else:
            self._noise, self._precision = float(factors.users.noise[user]), factors.precision
            self._shift = self._trained_shift(user)
        self._solve()

    @property
    def ratings(self) -> dict[int, float]:
        return self.history | self.added

    def rate(self, item: int, rating: float) -> None:
        self.forget(item)
        z, target, variance = self._observations({item: rating})
        self._state = self._state.add(z[0], target[0], variance[0])
        self.added[item] = rating

    def rate_many(self, ratings: Mapping[int, float]) -> None:
        self.forget(*ratings)
        self._state = self._state.add_many(*self._observations(ratings))
        self.added.update(ratings)

    def forget(self, *items: int) -> None:
        for item in self.added.keys() & items:
            z, target, variance = self._observations({item: self.added.pop(item)})
            self._state = self._state.remove(z[0], target[0], variance[0])
        if trained := self.history.keys() & items:
            self.history = {item: y for item, y in self.history.items() if item not in trained}
            self._solve()

    @property
    def covariance(self) -> np.ndarray:
        return self._state.covariance

    @property
    def mean(self) -> np.ndarray:
        """(bias, factors)."""
        return self._state.mean + self.covariance @ self._feature_shift()

    def posterior(self) -> UserPosterior:
        z, _, variances = self._observations(self.added)
        information = self._information + np.square(z).T @ (1 / variances)
        novelty = NOVELTY_STRENGTH / (NOVELTY_STRENGTH + len(self.added)) * (self.user is None)
        rows = self.mean, 1 / information, self._noise, novelty
        return UserPosterior(*(np.array([row]) for row in rows))

    def terms(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each item's baseline, and what each of `ratings` adds to it to make the prediction."""
        factors = self.factors
        z, targets, variances = self._observations(self.added)
        pulls = np.vstack([self._history_pulls(), z * (targets / variances)[:, None]])
        along = factors.regressors[items] @ self.covariance
        baseline = factors.biases(self.posterior(), items)[0]
        baseline += along @ (self._shift + self._feature_shift())
        return factors.offset + factors.spread * baseline, factors.spread * along @ pulls.T

    def information_gain(self) -> np.ndarray:
        """How much a rating of each item would tell about this person, in nats."""
        z = self.factors.regressors
        doubt = (z @ self.covariance.astype(np.float32) * z).sum(axis=1)
        return np.log1p(doubt / (self._noise + self.factors.item_noise)) / 2

    def _solve(self) -> None:
        """Solve the row from its history as training did, then take in what was added since."""
        precision = self._precision + self._history_precision()
        covariance = np.linalg.inv(precision)
        covariance = (covariance + covariance.T) / 2
        start = Gaussian(covariance @ (self._shift + self._history_pulls().sum(axis=0)), covariance)
        self._information = precision.diagonal()
        self._state = start.add_many(*self._observations(self.added))

    def _observations(self, ratings: Mapping[int, float]) -> tuple[np.ndarray, ...]:
        """For each rating: z, the standardised rating less the item's bias, and its variance."""
        factors, items = self.factors, list(ratings)
        values = (np.array(list(ratings.values())) - factors.offset) / (factors.spread or 1)
        return (
            factors.regressors[items].astype(np.float64),
            values - factors.items[items, 0],
            factors.item_noise[items].astype(np.float64) + self._noise,
        )

    def _history_precision(self) -> np.ndarray:
        """Σ ω E[zzᵀ]."""
        if (moments := self.factors.item_moments) is None:
            z = self._observations(self.history)[0]
            return z.T @ z / self._noise
        total = moments[list(self.history)].sum(axis=0, dtype=np.float64)
        return slabs.unpack(total)[:-1, :-1] / self._noise

    def _history_pulls(self) -> np.ndarray:
        """ω (y z − E[cz]) for each training rating."""
        z, targets, _ = self._observations(self.history)
        pulls = z * targets[:, None]
        if (moments := self.factors.item_moments) is not None:
            items = np.fromiter(self.history, np.int64)
            expected = moments[np.ix_(items, slabs.places(z.shape[1] + 1)[-1, :-1])]
            pulls -= expected - self.factors.items[items, :1] * z
        return pulls / self._noise

    def _trained_shift(self, user: int) -> np.ndarray:
        """Λμ. For a solver with no priors, μ is the mean under which its row is the solution."""
        factors = self.factors
        if factors.prior_means is not None:
            return self._precision @ factors.prior_means[user]
        precision = self._precision + self._history_precision()
        return precision @ factors.users.means[user] - self._history_pulls().sum(axis=0)

    def _feature_shift(self) -> np.ndarray:
        """Λδ, where δ is how far a newcomer's choice of items moves their prior mean."""
        prior, count = self.factors.newcomer, len(self.added)
        if self.user is not None or prior.pull is None or not count:
            return np.zeros(len(self._shift))
        own = prior.pull[list(self.added)].sum(axis=0, dtype=np.float64) / np.sqrt(count)
        return self._precision @ (own - prior.centre) * count / (count + FEATURE_STRENGTH)
