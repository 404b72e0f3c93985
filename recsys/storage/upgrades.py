"""The entries of each earlier format of the model file, turned into the next one's."""

from dataclasses import replace
from typing import Any

from recsys.completion.rating_model import with_prior_means
from recsys.model import Model

_FIRST_NAMES = {
    "ratings.data": "events.ratings",
    "ratings.indices": "events.items",
    "ratings.indptr": "events.starts",
    "liked_cut": "ratings.liked_cut",
    "factors.": "ratings.factors.",
    "watch.": "interactions.",
}


def from_first(entries: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has one undated rating for each pair, and no kinds of event."""
    renamed: dict[str, Any] = {"kinds": []}
    for name, value in entries.items():
        old = next((old for old in _FIRST_NAMES if name.startswith(old)), "")
        renamed[_FIRST_NAMES.get(old, "") + name.removeprefix(old)] = value
    return renamed


def completed(model: Model) -> Model:
    """With what format 1 worked out at each use."""
    ratings, _ = model.rated()
    if ratings.factors.prior_means is not None:
        return model
    factors = with_prior_means(ratings.factors, model.events.matrix)
    return replace(model, ratings=replace(ratings, factors=factors))
