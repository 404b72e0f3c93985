"""Drift and neighbours on top of the factors. Each is kept only if held-out ratings bear it out."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, reduce

import numpy as np
from scipy.sparse import csr_array

from recsys.completion.drift import Drift
from recsys.completion.neighbours import Neighbours, weighed
from recsys.completion.rating_model import BATCH, RatingModel
from recsys.completion.search import descend
from recsys.compute.threads import parallel
from recsys.dataset.history import Histories, batches

ENOUGH_HELD = 15_000
"""Choices are compared on the same ratings, so this many settle one to about 0.0003."""
STANDARD_ERRORS = 2.0
"""Drift and neighbours must go with the held-out errors by so many."""
LEAST_GAIN = 1e-4
"""A smaller share of the squared error is not worth their time, however sure it is."""
FEWEST_HELD = 500
"""On fewer held-out ratings than this, their strengths would be mostly chance."""


@dataclass(frozen=True)
class Holdout:
    """A model that was fitted to `seen`, and ratings that it has not seen, user after user."""

    model: RatingModel
    seen: Histories
    users: np.ndarray
    items: np.ndarray
    times: np.ndarray
    ratings: np.ndarray

    @cached_property
    def predictions(self) -> np.ndarray:
        return self.model.predict(self.seen, self.users, self.items, self.times)[0]

    def using(self, **parts: Drift | Neighbours | None) -> "Holdout":
        return replace(self, model=replace(self.model, **parts))  # type: ignore[arg-type]

    def sample(self, count: int) -> "Holdout":
        """Some whole users, who have about a `count` of the held-out ratings, or all."""
        positions = np.unique(self.users, return_inverse=True)[1]
        keep = positions % max(1, len(positions) // count) == 0
        pairs = self.users, self.items, self.times, self.ratings
        return Holdout(self.model, self.seen, *(column[keep] for column in pairs))


def predictions(holdouts: list[Holdout]) -> np.ndarray:
    return np.concatenate([holdout.predictions for holdout in holdouts])


def errors(holdouts: list[Holdout]) -> np.ndarray:
    return np.concatenate([holdout.ratings for holdout in holdouts]) - predictions(holdouts)


def with_drift(holdouts: list[Holdout]) -> list[Holdout]:
    """The holdouts with the best drift, or as they are."""

    def using(drift: Drift, some: list[Holdout]) -> list[Holdout]:
        return [holdout.using(drift=drift) for holdout in some]

    before, usual = errors(holdouts), Drift()
    if not _strength(before, errors(using(usual, holdouts))):
        return holdouts
    samples = [holdout.sample(ENOUGH_HELD) for holdout in holdouts]

    @cache
    def loss(drift: Drift) -> float:
        """−2 log posterior, where each log variance is a unit Gaussian about its usual value."""
        found = errors(using(drift, samples))
        shifts = np.log(drift.variances) - np.log(usual.variances)
        return len(found) * np.log(found @ found) + shifts @ shifts

    def tuned(drift: Drift, process: int) -> Drift:
        varied = partial(drift.with_variance, process)
        return varied(descend(lambda value: loss(varied(value)), drift.variances[process], step=2))

    after = using(reduce(tuned, range(len(usual.variances)), usual), holdouts)
    return after if np.sum(errors(after) ** 2) < np.sum(before**2) else holdouts


def with_neighbours(holdouts: list[Holdout], links: csr_array) -> list[Holdout]:
    """The holdouts with neighbours of the best strength, or as they are."""
    weights = [neighbour_weights(holdout.model, holdout.seen, links) for holdout in holdouts]

    def using(strength: float) -> list[Holdout]:
        pairs = zip(holdouts, weights, strict=True)
        return [holdout.using(neighbours=Neighbours(own, strength)) for holdout, own in pairs]

    strength = _strength(errors(holdouts), errors(using(1.0)))
    return using(strength) if strength else holdouts


def neighbour_weights(model: RatingModel, people: Histories, links: csr_array) -> csr_array:
    def agreements(batch: slice) -> np.ndarray:
        return model.fold_in(people, np.arange(batch.start, batch.stop)).agreements(links)

    return weighed(links, parallel(agreements, batches(people.counts, BATCH)))


def _strength(before: np.ndarray, after: np.ndarray) -> float:
    """The best multiple of a correction that turned these errors into those; 0 if unproven."""
    correction = before - after
    products = correction * before
    along, error = float(products.sum()), np.linalg.norm(products)
    if len(before) < FEWEST_HELD or not along > STANDARD_ERRORS * error:
        return 0.0
    strength = along / float(correction @ correction)
    return strength if strength * along > LEAST_GAIN * (before @ before) else 0.0
