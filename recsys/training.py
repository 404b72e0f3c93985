"""The steps from events to a model: P(like) from the ratings, and P(interact) from all events."""

from dataclasses import replace
from typing import Any

import numpy as np

from recsys.completion import estimation
from recsys.compute.cooccurrence import Cooccurrence
from recsys.compute.threads import using_threads
from recsys.dataset.events import Events
from recsys.dataset.scale import histogram, off_scale
from recsys.errors import RecsysError
from recsys.model import Model
from recsys.progress import Progress
from recsys.ranking import learning
from recsys.settings import Settings

TRAIN_DUE = 0.25
"""Once this share of the events came by updates, the rank and the blend need choosing again."""
_KEPT = ("solver", "penalty", "plain", "sweeps", "features", "ranking", "seed")
_UNRATED: dict[str, Any] = {
    **dict.fromkeys(("solver", "held_out", "beats_mean", "converged")),
    **{"cv": [], "cv_baselines": {}, "objective": [], "drift": False, "neighbours": False},
}


def train(events: Events, settings: Settings, progress: Progress) -> Model:
    together, ratings, record = Cooccurrence(events.interactions), None, _UNRATED
    with using_threads(settings.threads):
        if events.scale:
            ratings, record = estimation.fit_ratings(events, together, settings, progress)
        interactions = learning.fit_interactions(events, together, settings, progress)
    kept = {name: np.asarray(getattr(settings, name)).item() for name in _KEPT}  # plain values
    return Model(events, ratings, interactions, _recorded(events, record | {"settings": kept}, 0))


def update(model: Model, newer: list[Events], threads: int | None, progress: Progress) -> Model:
    """A warm start on more events, with nothing chosen again. If nothing is new, the same model."""
    events = old = model.events
    for part in newer:
        _require_scale(part, events.scale)
        events = events.merged(part)
    if events.histories is old.histories and events.items.equals(old.items):
        return model
    settings = replace(Settings(**model.training["settings"]), threads=threads)
    ratings, record = model.ratings, model.training
    given = events, Cooccurrence(events.interactions), settings, progress
    with using_threads(threads):
        if ratings:
            ratings, record = estimation.update_ratings(ratings, record, *given)
        interactions = learning.update_interactions(model.interactions, *given)
    added = model.training["since_training"]["events"] + len(events) - len(old)
    return Model(events, ratings, interactions, _recorded(events, model.training | record, added))


def _recorded(events: Events, record: dict[str, Any], added: int) -> dict[str, Any]:
    share = added / len(events)
    since = {"events": added, "share": share, "train_due": share >= TRAIN_DUE}
    return record | {"histogram": histogram(events.matrix.data), "since_training": since}


def _require_scale(newer: Events, scale: tuple[float, float] | None) -> None:
    ratings = newer.rows.ratings
    if scale is None and newer.matrix.nnz:
        raise RecsysError(
            "These events have ratings, and the model was trained without any. Train it again.",
            ratings="Or read them as plain events",
        )
    if scale and len(outside := ratings[off_scale(ratings, scale)]):
        raise RecsysError(
            f"The rating {outside[0]:g} is off the model's scale of {scale[0]:g} to {scale[1]:g}. "
            "Correct it, or train the model again."
        )
