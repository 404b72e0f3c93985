"""The factors as tastes: axes on which people have a place and items a loading.

A person's place is in standard deviations from the average user. An item's loading is the rating
points that it gains for each such deviation, so place × loading is the axis's share of a rating.
Without ratings the axes are the implicit factors', and a point is one of implicit preference.
"""

from dataclasses import dataclass

import numpy as np

from recsys.completion.axes import principal_axes
from recsys.dataset.history import Histories
from recsys.model import Model

AXES = ("tastes", "principal")
ROTATED = 10
"""Later factors are mostly noise, which a rotation would spread over the tastes."""
GUIDING_ITEMS = 1000
MOST_USERS = 20_000
"""A sample of this many settles the axes."""


@dataclass(frozen=True)
class Tastes:
    loadings: np.ndarray
    """Items × axes."""
    centre: np.ndarray
    transform: np.ndarray

    def places(self, factors: np.ndarray) -> np.ndarray:
        """Where people with these factors lie on each axis."""
        return (factors - self.centre) @ self.transform


def factors_of(model: Model, people: Histories) -> np.ndarray:
    """The rating model's factors for these people, or without one their implicit factors."""
    if model.ratings is None:
        return model.interactions.embed(people)
    return model.ratings.fold_in(people).means[:, 1:]


def user_factors(model: Model, users: np.ndarray | slice = slice(None)) -> np.ndarray:
    if model.ratings is None:
        return model.interactions.embed(model.events.histories.people(users))
    return model.ratings.factors.users.means[users, 1:]


def find_tastes(model: Model, axes: str) -> Tastes:
    """Principal axes, of which `tastes` turns the leading ones. No prediction changes."""
    sample = slice(None, None, 1 + len(model.events.users) // MOST_USERS)
    users, counts = user_factors(model, sample).astype(np.float64), model.item_counts
    if model.ratings:
        factors = model.ratings.factors
        items, turn = factors.spread * factors.items[:, 1:], np.eye(factors.rank)
    else:
        items = model.interactions.embedding
        left, right = (np.pad(side, ((0, 0), (1, 0))) for side in (users, items))
        turn = principal_axes(left, right, np.ones(len(users)), counts).of_users[1:-1, 1:-1].T
    turn = _standardised(turn, users)
    if axes == "tastes" and len(turn) > 1:
        known = items[model.best_known(GUIDING_ITEMS)] @ np.linalg.inv(turn).T[:, :ROTATED]
        rotation = varimax(known)
        known = known @ rotation
        rotation *= np.where((known**3).sum(axis=0) < 0, -1, 1)  # the sharper end is the high one
        turn[:, :ROTATED] = turn[:, :ROTATED] @ rotation
        turn = _standardised(turn, users)
        sizes = counts @ np.square(items @ np.linalg.inv(turn).T[:, :ROTATED])
        turn[:, :ROTATED] = turn[:, np.argsort(-sizes, kind="stable")]
    return Tastes((items @ np.linalg.inv(turn).T).astype(np.float32), users.mean(axis=0), turn)


def varimax(loadings: np.ndarray) -> np.ndarray:
    """The rotation under which each row loads on few columns (Kaiser, 1958)."""
    rotation, criterion = np.eye(loadings.shape[1]), 0.0
    for _ in range(500):
        turned = loadings @ rotation
        gradient = loadings.T @ (turned**3 - turned * np.mean(turned**2, axis=0))
        left, sizes, right = np.linalg.svd(gradient)
        if sizes.sum() <= criterion * (1 + 1e-9):
            break
        rotation, criterion = left @ right, sizes.sum()
    return rotation


def _standardised(turn: np.ndarray, users: np.ndarray) -> np.ndarray:
    deviations = (users @ turn).std(axis=0)
    return turn / np.where(deviations > 1e-6, deviations, 1)
