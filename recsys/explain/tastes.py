"""The factors as tastes: axes on which people and items each have a place.

A place is in standard deviations from the average, among users or among the items that they choose.
With ratings, an item's loading is the points that it gains for each deviation of a person's place.
Without, the axes are the implicit factors', and a person lies towards the items that they have had.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.compute.rotation import varimax
from recsys.dataset.history import Histories
from recsys.explain.replication import Replication
from recsys.model.trained import Model

AXES = ("tastes", "principal")
MOST_TASTES = 8
LEAST_SHARE = 0.01
"""Of the factors' variance. A smaller taste may be real, but makes no difference to anyone."""
WELL_KNOWN_USERS, WELL_KNOWN_ITEMS = 40, (100, 2000)
"""Tastes are told by the items with this many users, but by at least and at most so many items."""
MOST_USERS = 10_000
"""A sample of this many settles the axes."""
DAMPING = 5.0
"""Without ratings, a person or an item with this many events lies half as far out as they point."""


@dataclass(frozen=True, eq=False)
class Tastes:
    """A change of axes for all the factors, of which the first `count` are worth showing."""

    model: Model
    items: np.ndarray
    """The items' vectors, before the change."""
    users: np.ndarray
    """Likewise those of a sample of the users."""
    basis: np.ndarray
    """A column for each axis."""
    count: int

    @cached_property
    def loadings(self) -> np.ndarray:
        """Items × axes. Times a person's places, they give what the factors add to a rating."""
        return self.items @ (np.linalg.inv(self.basis).T * self._deviations).astype(np.float32)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The typical loading on each axis, of the items that people choose."""
        counts = self.model.item_counts
        return np.sqrt(counts @ np.square(self.loadings) / counts.sum())

    @property
    def shares(self) -> np.ndarray:
        """Each axis's share of the factors' variance."""
        variances = np.square(self.sizes)
        return variances / (variances.sum() or 1)

    @cached_property
    def centre(self) -> np.ndarray:
        """The average user's vector. Without ratings, the items are centred in its place."""
        return self.users.mean(axis=0) * (self.model.ratings is not None)

    def item_places(self, rows: np.ndarray | int) -> np.ndarray:
        return self.loadings[rows] / np.where(self.sizes > 0, self.sizes, 1)

    def places(self, people: Histories) -> np.ndarray:
        """Where people with these histories lie on each axis."""
        if self.model.ratings is None:
            return self._placed(_mean_of_items(people, self.items))
        return self._placed(self.model.ratings.fold_in(people).means[:, 1:])

    def user_places(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The same for trained users."""
        return self._placed(_user_vectors(self.model, rows, self.items))

    def turned(self, rotation: np.ndarray) -> "Tastes":
        """With the leading axes rotated or reordered."""
        basis = self.basis.copy()
        basis[:, : len(rotation)] = basis[:, : len(rotation)] @ rotation
        return replace(self, basis=basis)

    def _placed(self, vectors: np.ndarray) -> np.ndarray:
        return (vectors - self.centre) @ self.basis / self._deviations

    @cached_property
    def _deviations(self) -> np.ndarray:
        return _deviations(self.users @ self.basis)


def well_known(model: Model) -> np.ndarray:
    """The rows of the items whose places rest on enough people, the best known first."""
    counts = model.item_counts
    enough = np.clip(np.count_nonzero(counts >= WELL_KNOWN_USERS), *WELL_KNOWN_ITEMS)
    return model.best_known(min(int(enough), int(np.count_nonzero(counts))))


def find_tastes(model: Model, axes: str) -> Tastes:
    """All the principal axes, or the `tastes` that replicate among them. No prediction changes."""
    sample = np.arange(0, len(model.events.users), 1 + len(model.events.users) // MOST_USERS)
    tastes, known = _principal(model, sample), well_known(model)
    if axes == "principal" or not tastes.count:
        return tastes
    replication = Replication(model, known, sample)
    holds = replication.holds(tastes.loadings[known, :MOST_TASTES])
    count = int(np.flatnonzero(holds).max(initial=-1)) + 1
    if count:
        leading = tastes.items[known] @ np.linalg.inv(tastes.basis).T[:, :count]
        rotation = varimax(leading)
        skews = ((leading @ rotation) ** 3).sum(axis=0)
        tastes = tastes.turned(rotation * np.where(skews < 0, -1, 1))  # the sharper end is high
    shares = tastes.shares[:count]
    shown = replication.holds(tastes.loadings[known, :count]) & (shares >= LEAST_SHARE)
    order = np.lexsort((-shares, ~shown))
    return replace(tastes.turned(np.eye(count)[:, order]), count=int(shown.sum()))


def factor_table(tastes: Tastes, side: str) -> pl.DataFrame:
    """The users' or the items' factors with their ids, on the axes of the `tastes`."""
    model = tastes.model
    if model.ratings:
        values = tastes.user_places() if side == "user" else tastes.loadings
    else:  # the basis is orthogonal, so the products of both sides stay as they were
        lists = model.interactions
        vectors = lists.embed(model.events.histories) if side == "user" else lists.embedding
        values = vectors @ tastes.basis
    columns = [pl.Series(f"factor {k}", column, pl.Float64) for k, column in enumerate(values.T, 1)]
    return _ids(model, side).hstack(columns)


def bias_table(tastes: Tastes, side: str) -> pl.DataFrame:
    """The users' or the items' biases with their ids, in rating points."""
    fitted = tastes.model.rated()[0].factors
    if side == "user":
        bias = fitted.spread * fitted.users.means[:, 0].astype(np.float64)
    else:  # places are measured from the average user, so that user's liking is part of the bias
        bias = fitted.spread * fitted.items[:, 0] + tastes.items @ tastes.centre
    return _ids(tastes.model, side).with_columns(bias=bias)


def _ids(model: Model, side: str) -> pl.DataFrame:
    return (model.events.users if side == "user" else model.catalogue.ids.ids).to_frame(side)


def _principal(model: Model, sample: np.ndarray) -> Tastes:
    if model.ratings:  # the rating model is in principal axes already
        items = model.ratings.factors.spread * model.ratings.factors.items[:, 1:]
        users = _user_vectors(model, sample, items)
        return Tastes(model, items, users, np.diag(1 / _deviations(users)), items.shape[1])
    items = _directions(model)
    users = _user_vectors(model, sample, items)
    variances, basis = np.linalg.eigh(users.T @ users)
    count = np.count_nonzero(variances > 1e-6 * variances.max(initial=0))
    return Tastes(model, items, users, basis[:, ::-1], int(count))


def _directions(model: Model) -> np.ndarray:
    """Centre the implicit factors at unit length, as their length is mere popularity."""
    vectors, counts = model.interactions.embedding, model.item_counts
    lengths = np.linalg.norm(vectors, axis=1)
    vectors = vectors / np.where(lengths > 0, lengths, 1)[:, None]
    weights = counts / counts.sum()
    vectors = (vectors - weights @ vectors) * (counts / (counts + DAMPING))[:, None]
    return vectors.astype(np.float32)


def _user_vectors(model: Model, rows: np.ndarray | slice, items: np.ndarray) -> np.ndarray:
    if model.ratings is None:
        return _mean_of_items(model.events.histories.people(rows), items)
    return model.ratings.factors.users.means[rows, 1:].astype(np.float64)


def _mean_of_items(people: Histories, items: np.ndarray) -> np.ndarray:
    pairs = people.counted.pairs(np.ones(len(people.counted.events), bool))
    had = csr_array((np.ones(pairs.nnz), pairs.indices, pairs.indptr), (len(people), len(items)))
    return had @ items / (np.diff(had.indptr) + DAMPING)[:, None]


def _deviations(values: np.ndarray) -> np.ndarray:
    deviations = values.std(axis=0)
    return np.where(deviations > 1e-6, deviations, 1)
