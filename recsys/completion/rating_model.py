"""P(like): what is kept of the ratings, and how it answers for any history."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from recsys.completion.drift import Drift
from recsys.completion.factors import Factors, UserPosterior
from recsys.completion.neighbours import Neighbours
from recsys.compute.threads import parallel
from recsys.dataset.history import Histories, batches, is_blank

if TYPE_CHECKING:
    from recsys.completion.fold_in import FoldIn

BATCH = 200_000
"""People are solved about this many events at a time."""


@dataclass(frozen=True)
class RatingModel:
    """rating = the factors' estimate + the person's drift + the neighbours' correction."""

    factors: Factors
    liked_cut: float
    """Midway between the lowest rating that counts as liked and the one below it."""
    drift: Drift | None = None
    neighbours: Neighbours | None = None

    def fold_in(self, people: Histories, which: np.ndarray | None = None) -> "FoldIn":
        """The posteriors of the `people`, or of those at the positions `which`.

        Position -1 is someone of whom nothing is known. Only the events that count are read.
        """
        rows = people.events
        as_stored = is_blank(rows.meanings) and not (is_blank(rows.times) or is_blank(rows.ratings))
        if which is not None and not as_stored:  # prepare only these people's events
            people, which = (
                people.people(which[which >= 0]),
                np.where(which < 0, -1, (which >= 0).cumsum() - 1),
            )
        return self._fold_in(people.counted, which)

    @cached_property
    def _fold_in(self) -> Callable[[Histories, np.ndarray | None], "FoldIn"]:
        from recsys.completion.fold_in import FoldIn  # Numba loads only when there is work
        from recsys.completion.layouts import Predictor, Priors

        predictor = Predictor.of(self.factors, self.liked_cut, self.drift, self.neighbours)
        return partial(FoldIn, Priors.of(self.factors), predictor)

    def __getstate__(self) -> dict[str, object]:
        """Copies of the kernels' arrays would be writeable, which is another type to Numba."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def predict(
        self,
        trained: Histories,
        users: np.ndarray,
        items: np.ndarray,
        times: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and deviation for any number of pairs of rows, where -1 is an unknown id."""
        if len(users) <= 1:
            return self.fold_in(trained, users).predict(np.arange(len(users)), items, times)[:2]
        order = np.argsort(users, kind="stable")
        distinct, counts = np.unique(users, return_counts=True)
        firsts, out = np.append(0, counts.cumsum()), np.empty((2, len(users)))

        def fill(batch: slice) -> None:
            pairs = order[firsts[batch.start] : firsts[batch.stop]]
            people = np.arange(batch.stop - batch.start).repeat(counts[batch])
            dates = None if times is None else times[pairs]
            posteriors = self.fold_in(trained, distinct[batch])
            out[:, pairs] = posteriors.predict(people, items[pairs], dates)[:2]

        parallel(fill, batches(trained.counts[distinct] + counts, BATCH))
        return out[0], out[1]

    def with_items(self, count: int) -> "RatingModel":
        """Extend the model to a `count` of items. The new ones are obscure until the next fit."""
        old, (mean, covariance, noise) = self.factors, self.factors.obscure_items
        grown = partial(_grown, count)
        pull, variances = old.newcomer.pull, old.item_variances
        factors = replace(
            old,
            items=grown(old.items, mean),
            item_noise=grown(old.item_noise, noise + covariance[0, 0]),
            item_counts=grown(old.item_counts),
            item_variances=None if variances is None else grown(variances, covariance.diagonal()),
            newcomer=replace(
                old.newcomer,
                audience=grown(old.newcomer.audience),
                pull=None if pull is None else grown(pull),
            ),
        )
        neighbours = self.neighbours and self.neighbours.with_items(count)
        return replace(self, factors=factors, neighbours=neighbours)

    def with_users(self, everyone: Histories, changed: np.ndarray) -> "RatingModel":
        """Solve the users in the rows `changed` again. A new one stays under a newcomer's prior."""
        old, new, grown = self.factors, self.factors.newcomer, partial(_grown, len(everyone))
        users = UserPosterior(
            grown(old.users.means, new.mean),
            grown(old.users.variances, np.linalg.pinv(new.precision).diagonal()),
            grown(old.users.noise, new.noise),
            grown(old.users.novelty, 1),
        )
        priors = None if old.prior_means is None else grown(old.prior_means, new.mean)
        rows, people = (
            np.where(changed < len(old.users.noise), changed, -1),
            everyone.people(changed),
        )
        people = replace(people, users=rows, trained=np.zeros(len(rows), bool))

        def solve(batch: slice) -> None:
            solved = self.fold_in(people.people(batch))
            users.means[changed[batch]], users.variances[changed[batch]] = (
                solved.means,
                solved.variances,
            )

        parallel(solve, batches(people.counts, BATCH))
        return replace(self, factors=replace(old, users=users, prior_means=priors))

    def without_users(self, rows: np.ndarray) -> "RatingModel":
        old, kept = self.factors, np.delete(np.arange(len(self.factors.users.noise)), rows)
        priors = None if old.prior_means is None else old.prior_means[kept]
        return replace(
            self, factors=replace(old, users=old.users.of_rows(kept), prior_means=priors)
        )

    def check(self, shape: tuple[int, int]) -> None:
        """Raise ValueError unless it fits so many users and items. The kernels trust that."""
        self.factors.check(shape)
        if self.drift and (len(self.drift.variances), len(self.drift.lifetimes)) != (3, 3):
            raise ValueError("its drift does not have three processes")
        if self.neighbours:
            if self.neighbours.weights.shape != (shape[1], shape[1]):
                raise ValueError("its neighbours are not of its items")
            self.neighbours.weights.check_format()


def _grown(count: int, rows: np.ndarray, new: np.ndarray | float = 0) -> np.ndarray:
    """A copy of some `rows` with enough `new` ones to make a `count`."""
    return np.concatenate([rows, np.full((count - len(rows), *rows.shape[1:]), new, rows.dtype)])
