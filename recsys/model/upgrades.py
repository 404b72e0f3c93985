"""For each earlier format of the model file, a step that turns its entries into today's."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from recsys.completion.finish import anchored
from recsys.completion.rating_model import RatingModel
from recsys.compute import slabs
from recsys.compute.cooccurrence import Cooccurrence
from recsys.compute.threads import using_threads
from recsys.dataset.events import Events
from recsys.lists.baskets.cart import CartSignals
from recsys.lists.blend import Blend
from recsys.lists.fitting import training_data, update_interactions, with_prior_blend
from recsys.lists.interactions import InteractionModel
from recsys.lists.signals.als import Als
from recsys.lists.signals.content import Content
from recsys.lists.signals.ease import Ease
from recsys.lists.signals.families import Families
from recsys.lists.signals.operators import pruned
from recsys.lists.signals.weighting import Norms
from recsys.model.trained import Model, entries_of, model_of
from recsys.options.fitting import Settings
from recsys.progress import silent
from recsys.storage import schema
from recsys.storage.event_entries import events_of
from recsys.storage.schema import Entries

_FIRST_NAMES = {
    "ratings.data": "events.ratings",
    "ratings.indices": "events.items",
    "ratings.indptr": "events.starts",
    "liked_cut": "ratings.liked_cut",
    "factors.": "ratings.factors.",
}
_SECOND_NAMES = {
    f"interactions.signals.{old}": f"interactions.{new}"
    for old, new in {
        "order": "order",
        "weighting.welcome": "norms.liking_range",
        "weighting.worths": "norms.kind_weights",
        "weighting.": "norms.",
        "users": "families.popularity.users",
        "recent": "families.popularity.recent",
        "als.whitened.vectors": "families.als.whitened",
        "als.whitened.reach": "families.als.n_targets",
        "als.scales": "families.als.scales",
        "ease.": "families.ease.links.",
        "together.": "families.together.links.",
        "forward.": "families.transitions.forward.",
        "near.": "families.transitions.near.",
        "smooth.vectors": "families.transitions.smooth",
    }.items()
}


def from_first(old: Entries) -> Entries:
    """Format 1 has one undated rating for each pair, and the factors alone."""
    entries: Entries = {"kinds": [], "conventions": {}} | _renamed(old, _FIRST_NAMES)
    if (moments := old["factors.item_moments"]) is not None:  # of (1, factors, bias)
        items = old["factors.items"]
        diagonal = slabs.places(items.shape[1] + 1).diagonal()
        squares = moments[:, [diagonal[-1], *diagonal[1:-1]]]
        entries["ratings.factors.item_variances"] = np.maximum(squares - items**2, 0)
    events, ratings = events_of(entries), schema.read(RatingModel, entries, "ratings")
    replace(ratings.factors, prior_means=ratings.factors.users.means).check(events.shape)
    ratings = replace(ratings, factors=anchored(ratings.factors, events.matrix))
    return entries_of(Model(events, ratings, _first_lists(old, events), _first_record(old)))


def _first_lists(old: Entries, events: Events) -> InteractionModel:
    """Format 1 has ALS and a dense EASE, with the items that EASE covers first."""
    order, ease = old["watch.order"], old["watch.ease"]
    if not np.array_equal(np.sort(order), np.arange(events.shape[1])):
        raise ValueError("its lists are for other items")
    covered = order[: ease.shape[1]]
    factors = old["watch.item_factors"][np.argsort(order)]
    weights = slabs.join(ease, len(covered)).reshape(len(covered), len(covered))
    data = training_data(events, Cooccurrence(events.interactions), Settings(), np.ones(1))
    families, norms = Families.counted(data), Norms.of(events, data.bounded)
    if not factors.size:
        return InteractionModel(data.order, norms, families, Blend.by_popularity())
    als = Als.of(factors[data.order], old["watch.als_penalty"], data.n_head_items)
    links = pruned(lambda rows: weights[rows], data.ranks[covered], len(order))
    return with_prior_blend(data, replace(families, als=als, ease=Ease(links)), norms)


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


def from_second(old: Entries) -> Entries:
    """Format 2 has the signals in one part, and a blend with a weight each for three popularities.

    Its last row of weights is for an empty history, and it has none for short ones.
    """
    entries, names = _renamed(old, _SECOND_NAMES), old["interactions.blend.names"]
    order, users = old["interactions.signals.order"], old["interactions.signals.users"]
    terms = schema.read(csr_array, old, "interactions.signals.content")
    terms.check_format()
    entries |= schema.written(Content(terms[order], users), "interactions.families.content")
    if "own total" in names:
        entries["interactions.families.repeats.n_items"] = len(order)
    weights = old["interactions.blend.weights"][:-1]
    weights = np.insert(weights, 2 * len(names) + np.arange(1, 4), 0, axis=1)
    scales = np.pad(old["interactions.blend.knees"], ((0, 3), (0, 0)))
    blend = Blend((*names, "users", "recent", "rising"), scales, weights, weights)
    entries |= schema.written(blend, "interactions.blend")
    events = events_of(entries := from_third(entries))
    return entries if events.counted is events else _recounted(model_of(entries))


def _recounted(model: Model) -> Entries:
    """Format 2 took every event for a choice, so its signals point at banners and returns."""
    given = model.events, Cooccurrence(model.events.interactions), Settings(), silent
    with using_threads():
        interactions = update_interactions(model.interactions, False, *given)
    return entries_of(replace(model, interactions=interactions))


def from_third(old: Entries) -> Entries:
    """Format 3 has a signal of squared terms, and a cart whose blend is not a `Blend`."""
    blend = schema.read(Blend, old, "interactions.blend")
    blend = blend.of_signals(np.array(blend.names) != "theme copies")
    entries = old | schema.written(blend, "interactions.blend")
    if "cart.weights" in old:
        signals = schema.read(CartSignals, old, "cart.signals").signals()
        blend = Blend.of(signals, np.pad(old["cart.weights"], ((0, 0), (0, 1))))
        entries |= schema.written(blend.sized(np.append(old["cart.scales"], 1)), "cart.blend")
    return entries


def _renamed(entries: Entries, starts: dict[str, str]) -> Entries:
    """With the start of each name changed, by the first of `starts` that it has."""
    renamed = {}
    for name, value in entries.items():
        start = next((start for start in starts if name.startswith(start)), "")
        renamed[starts.get(start, "") + name.removeprefix(start)] = value
    return renamed


STEPS = {1: from_first, 2: from_second, 3: from_third}
