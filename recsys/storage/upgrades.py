"""The entries of each earlier format of the model file, turned into the next one's."""

from dataclasses import replace
from typing import Any

import numpy as np

from recsys.completion.finish import anchored
from recsys.compute import slabs
from recsys.dataset.events import Events
from recsys.model import Model
from recsys.ranking.interactions import InteractionModel

_FIRST_NAMES = {
    "ratings.data": "events.ratings",
    "ratings.indices": "events.items",
    "ratings.indptr": "events.starts",
    "liked_cut": "ratings.liked_cut",
    "factors.": "ratings.factors.",
}


def from_first(entries: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has one undated rating for each pair, and no kinds of event."""
    renamed: dict[str, Any] = {"kinds": []}
    for name, value in entries.items():
        old = next((old for old in _FIRST_NAMES if name.startswith(old)), "")
        renamed[_FIRST_NAMES.get(old, "") + name.removeprefix(old)] = value
    if (moments := entries.get("factors.item_moments")) is not None:  # of (1, factors, bias)
        items = entries["factors.items"]
        diagonal = slabs.places(items.shape[1] + 1).diagonal()
        squares = moments[:, [diagonal[-1], *diagonal[1:-1]]]
        renamed["ratings.factors.item_variances"] = np.maximum(squares - items**2, 0)
    return renamed


def first_interactions(entries: dict[str, Any], events: Events) -> InteractionModel:
    """Format 1 has ALS and a dense EASE, with the items that EASE covers first."""
    from recsys.ranking.learning import adopted

    order, ease = entries["watch.order"], entries["watch.ease"]
    if (np.sort(order) != np.arange(events.shape[1])).any():
        raise ValueError("its lists are for other items")
    covered = order[: ease.shape[1]]
    factors = entries["watch.item_factors"][np.argsort(order)]
    weights = slabs.join(ease, len(covered)).reshape(len(covered), len(covered))
    return adopted(events, factors, entries["watch.als_penalty"], weights, covered)


def completed(model: Model) -> Model:
    """With what format 1 worked out at each use."""
    ratings, _ = model.rated()
    replace(ratings.factors, prior_means=ratings.factors.users.means).check(model.events.shape)
    factors = anchored(ratings.factors, model.events.matrix)
    return replace(model, ratings=replace(ratings, factors=factors))
