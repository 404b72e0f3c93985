"""The steps from events to a model: P(like) from the ratings, and P(interact) from all events."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from recsys.completion import estimation
from recsys.completion.patching import patched_ratings
from recsys.completion.rating_model import RatingModel
from recsys.compute.compiling import compile_ahead
from recsys.compute.cooccurrence import Cooccurrence
from recsys.compute.threads import side_by_side, using_threads
from recsys.dataset.change import EventChange
from recsys.dataset.events import Events
from recsys.dataset.scale import histogram, off_scale
from recsys.dataset.splits import SMALL
from recsys.errors import RecsysError
from recsys.items.words import descriptions
from recsys.lists import fitting
from recsys.lists.baskets.cart import Cart
from recsys.lists.baskets.cart_fit import fit_cart
from recsys.lists.interactions import InteractionModel
from recsys.lists.patching import patched_interactions
from recsys.model.trained import Model
from recsys.options.fitting import Settings
from recsys.progress import Progress

TRAIN_DUE = 0.25
"""Once this share of the events came by updates, the rank and the blend need choosing again."""
MOST_WAITING = 0.005
"""Until this share of the events has come since the last full pass, an update solves only what the
new events touch."""
Fitted = tuple[RatingModel | None, dict[str, Any]]
_SIDE_BY_SIDE = 5_000_000
_KEPT = ("solver", "penalty", "plain", "sweeps", "features", "ranking", "seed")
_LIST_KERNELS = (
    "compute.kernels",
    "compute.highest",
    "lists.signals.fit_kernels",
    "lists.signals.kernels",
    "lists.kernels",
    "lists.candidates",
)
_RATING_KERNELS = "completion.fold_kernels", "completion.pair_kernels"
_UNRATED: dict[str, Any] = {
    **dict.fromkeys(("solver", "held_out", "beats_mean", "converged")),
    **{"cv": [], "cv_baselines": {}, "objective": [], "drift": False, "neighbours": False},
}


def train(
    events: Events, settings: Settings, progress: Progress, keeping: InteractionModel | None = None
) -> Model:
    """Fit a model afresh. With `keeping`, its lists keep that model's blend and own signals."""
    if settings.text:
        events = descriptions.described(events, settings, progress)
    given = events, Cooccurrence(events.interactions), settings
    (ratings, record), interactions, cart = _fitted(
        partial(estimation.fit_ratings, *given) if events.scale else None,
        partial(fitting.update_interactions, keeping, False, *given)
        if keeping
        else partial(fitting.fit_interactions, *given),
        None,
        events,
        settings,
        progress,
    )
    kept = {name: np.asarray(getattr(settings, name)).item() for name in _KEPT}  # plain values
    record = _recorded(events, record | {"settings": kept}, 0)
    return Model(events, ratings, interactions, record, cart)


def update(model: Model, newer: list[Events], given: Settings, progress: Progress) -> Model:
    """A warm start on more events, with nothing chosen again. If nothing is new, the same model.

    Of the settings that are `given`, only the threads and the signals count.
    """
    events = old = model.events
    for part in newer:
        _require_scale(part, events.scale)
        events = events.merged(part)
    settings = replace(
        Settings(**model.training["settings"]), threads=given.threads, signals=given.signals
    )
    if events.histories is old.histories and events.items.equals(old.items) and not given.signals:
        if events.conventions == old.conventions and len(events.posted) == len(old.posted):
            return model
        return replace(
            model, events=replace(old, conventions=events.conventions, posted=events.posted)
        )
    events = descriptions.kept_up(events, old.catalogue, settings, progress)
    added = model.training["since_training"]["events"] + len(events) - len(old)
    if not given.signals and (patched := _patched(model, events, newer, settings)):
        return replace(patched, training=patched.training | _since(events, added))
    shared = events, Cooccurrence(events.interactions), settings
    few_new = added < estimation.FEW_NEW * len(events)
    (ratings, record), interactions, cart = _fitted(
        partial(estimation.update_ratings, model.ratings, model.training, *shared)
        if model.ratings
        else None,
        partial(fitting.update_interactions, model.interactions, few_new, *shared),
        model.cart,
        events,
        settings,
        progress,
    )
    record = _recorded(events, model.training | record, added)
    record.pop("waiting", None)
    return Model(events, ratings, interactions, record, cart)


def _patched(model: Model, events: Events, newer: list[Events], settings: Settings) -> Model | None:
    """Take in a small change by solving only what it touches; None if a full pass is called for."""
    old, same_items = model.events, events.items.equals(model.events.items)
    waiting = model.training.get("waiting", 0) + sum(map(len, newer))
    if (
        len(old) <= SMALL
        or waiting >= MOST_WAITING * len(old)
        or len(events.kinds) > len(old.kinds)
        or events.conventions.get("meanings") != old.conventions.get("meanings")
        or (events.catalogue.vectors and not same_items)
    ):
        return None
    users = np.unique(np.concatenate([[-1], *(events.user_ids.rows(e.users) for e in newer)]))[1:]
    model = model if same_items else model.with_items(events.catalogue)
    change = EventChange.of(old, events, users)
    with using_threads(settings.threads):
        if (interactions := patched_interactions(model.interactions, change)) is None:
            return None
        rows = np.arange(events.shape[1])
        embeddings = [each.directions(rows) for each in (model.interactions, interactions)]
        ratings = model.ratings and patched_ratings(model.ratings, change, embeddings)
    counts = model.events.rating_counts + change.after.rating_counts - change.before.rating_counts
    events.histories.knowing(counts)
    return Model(events, ratings, interactions, model.training | {"waiting": waiting}, model.cart)


def _fitted(
    fit_ratings: Callable[[Progress], Fitted] | None,
    fit_lists: Callable[[Progress], InteractionModel],
    earlier_cart: Cart | None,
    events: Events,
    settings: Settings,
    progress: Progress,
) -> tuple[Fitted, InteractionModel, Cart | None]:
    """Side by side where memory allows, so that each fit's serial steps leave no core idle."""

    def new_cart(progress: Progress) -> Cart | None:
        if not settings.ranking or events.grouping is None:
            return None
        progress("Learning what completes a basket", 0)
        return fit_cart(events, settings.seed, earlier_cart)

    def both(first: Callable[[Progress], Any], second: Callable[[Progress], Any]) -> Any:
        if len(events) > _SIDE_BY_SIDE or not settings.ranking:
            return first(progress), second(progress)
        return side_by_side(first, second, progress)

    with using_threads(settings.threads):
        modules = _LIST_KERNELS + (_RATING_KERNELS if fit_ratings else ())
        compile_ahead([f"recsys.{name}" for name in modules], progress)
        if fit_ratings is None:
            lists, cart = both(fit_lists, new_cart)
            return (None, _UNRATED), lists, cart
        ratings, lists = both(fit_ratings, fit_lists)
        return ratings, lists, new_cart(progress)


def _recorded(events: Events, record: dict[str, Any], added: int) -> dict[str, Any]:
    return record | {"histogram": histogram(events.ratings)} | _since(events, added)


def _since(events: Events, added: int) -> dict[str, Any]:
    share = added / len(events)
    return {"since_training": {"events": added, "share": share, "train_due": share >= TRAIN_DUE}}


def _require_scale(newer: Events, scale: tuple[float, float] | None) -> None:
    ratings = newer.rows.ratings
    if scale is None and newer.rating_count:
        raise RecsysError(
            "These events have ratings, and the model was trained without any. Train it again.",
            ratings="Or read them as plain events",
        )
    if scale and len(outside := ratings[off_scale(ratings, scale)]):
        raise RecsysError(
            f"The rating {outside[0]:g} is off the model's scale of {scale[0]:g} to {scale[1]:g}. "
            "Correct it, or train the model again."
        )
