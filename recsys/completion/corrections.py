"""Drift and neighbours on top of the factors. Each is kept only if held-out ratings bear it out."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.sparse import csr_array

from recsys.completion.drift import Drift
from recsys.completion.fold_in import FoldIn
from recsys.completion.neighbours import Neighbours, weighed
from recsys.completion.rating_model import RatingModel, batches
from recsys.completion.search import descend
from recsys.compute.threads import parallel
from recsys.dataset.history import Histories

STANDARD_ERRORS = 2.0
"""A correction must go with the held-out errors by this many."""
MOST_SEARCHED = 100_000
"""The drift's variances are sought on users who have about this many events between them."""


@dataclass(frozen=True)
class Holdout:
    """A model that was fitted to `seen`, and ratings that it has not seen, user after user."""

    model: RatingModel
    seen: Histories
    users: np.ndarray
    items: np.ndarray
    times: np.ndarray
    ratings: np.ndarray

    def predictions(self) -> np.ndarray:
        return self.model.predict(self.seen, self.users, self.items, self.times)[0]

    def using(self, **parts: Drift | Neighbours | None) -> "Holdout":
        return replace(self, model=replace(self.model, **parts))  # type: ignore[arg-type]

    def sample(self, most_events: int) -> "Holdout":
        keep = self.users % -(-len(self.seen.events) // most_events) == 0
        pairs = self.users, self.items, self.times, self.ratings
        return Holdout(self.model, self.seen, *(c[keep] for c in pairs)) if keep.any() else self


def predictions(holdouts: list[Holdout]) -> np.ndarray:
    return np.concatenate([holdout.predictions() for holdout in holdouts])


def errors(holdouts: list[Holdout]) -> np.ndarray:
    return np.concatenate([holdout.ratings for holdout in holdouts]) - predictions(holdouts)


def with_drift(holdouts: list[Holdout]) -> list[Holdout]:
    def using(drift: Drift, some: list[Holdout]) -> list[Holdout]:
        return [holdout.using(drift=drift) for holdout in some]

    before, drift = errors(holdouts), Drift()
    if not _strength(before, errors(using(drift, holdouts))):
        return holdouts
    samples = [holdout.sample(MOST_SEARCHED) for holdout in holdouts]

    @cache
    def loss(drift: Drift) -> float:
        return float(np.mean(errors(using(drift, samples)) ** 2))

    for process in range(len(drift.variances)):
        varied = partial(drift.with_variance, process)
        drift = varied(descend(lambda x: loss(varied(x)), drift.variances[process], step=2))  # noqa: B023
    after = using(drift, holdouts)
    return after if np.sum(errors(after) ** 2) < np.sum(before**2) else holdouts


def with_neighbours(holdouts: list[Holdout], links: csr_array) -> list[Holdout]:
    linked = [
        h.using(neighbours=Neighbours(neighbour_weights(h.model, h.seen, links))) for h in holdouts
    ]
    if not (strength := _strength(errors(holdouts), errors(linked))):
        return holdouts
    return [
        h.using(neighbours=replace(h.model.neighbours, strength=strength))  # type: ignore[type-var]
        for h in linked
    ]


def neighbour_weights(model: RatingModel, people: Histories, links: csr_array) -> csr_array:
    def agreements(batch: slice) -> np.ndarray:
        return FoldIn(model, people, np.arange(batch.start, batch.stop)).agreements(links)

    return weighed(links, parallel(agreements, batches(people.counts)))


def _strength(before: np.ndarray, after: np.ndarray) -> float:
    """The best multiple of a correction that turned these errors into those; 0 if unproven."""
    correction = before - after
    products = correction * before
    if not products.sum() > STANDARD_ERRORS * np.sqrt(products @ products):
        return 0.0
    return float(products.sum() / (correction @ correction))
