"""For each earlier format of the model file, a step that turns its entries into the next one's."""

from dataclasses import replace

import numpy as np

from recsys.completion.finish import anchored
from recsys.compute import slabs
from recsys.dataset.events import Events
from recsys.model import Model
from recsys.ranking.interactions import InteractionModel
from recsys.ranking.learning import adopted
from recsys.storage import schema
from recsys.storage.schema import Entries

_FIRST_NAMES = {
    "ratings.data": "events.ratings",
    "ratings.indices": "events.items",
    "ratings.indptr": "events.starts",
    "liked_cut": "ratings.liked_cut",
    "factors.": "ratings.factors.",
}


def from_first(old: Entries) -> Entries:
    """Format 1 has one undated rating for each pair, and the factors alone."""
    entries: Entries = {"kinds": [], "conventions": {}}
    for name, value in old.items():
        start = next((start for start in _FIRST_NAMES if name.startswith(start)), "")
        entries[_FIRST_NAMES.get(start, "") + name.removeprefix(start)] = value
    if (moments := old["factors.item_moments"]) is not None:  # of (1, factors, bias)
        items = old["factors.items"]
        diagonal = slabs.places(items.shape[1] + 1).diagonal()
        squares = moments[:, [diagonal[-1], *diagonal[1:-1]]]
        entries["ratings.factors.item_variances"] = np.maximum(squares - items**2, 0)
    events, ratings = schema.events_of(entries), schema.RATINGS.read(entries, "ratings")
    replace(ratings.factors, prior_means=ratings.factors.users.means).check(events.shape)
    ratings = replace(ratings, factors=anchored(ratings.factors, events.matrix))
    return schema.entries_of(Model(events, ratings, _first_lists(old, events), _first_record(old)))


def _first_lists(old: Entries, events: Events) -> InteractionModel:
    """Format 1 has ALS and a dense EASE, with the items that EASE covers first."""
    order, ease = old["watch.order"], old["watch.ease"]
    if not np.array_equal(np.sort(order), np.arange(events.shape[1])):
        raise ValueError("its lists are for other items")
    covered = order[: ease.shape[1]]
    factors = old["watch.item_factors"][np.argsort(order)]
    weights = slabs.join(ease, len(covered)).reshape(len(covered), len(covered))
    return adopted(events, factors, old["watch.als_penalty"], weights, covered)


def _first_record(old: Entries) -> Entries:
    record = old["training"]
    unknown = dict.fromkeys(("held_out", "beats_mean", "converged"))
    return (
        record
        | unknown
        | {
            "drift": False,
            "neighbours": False,
            "settings": {
                "solver": record["solver"],
                "ranking": bool(old["watch.item_factors"].size),
            },
            "since_training": {"events": 0, "share": 0.0, "train_due": False},
        }
    )


STEPS = {1: from_first}
