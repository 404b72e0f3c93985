"""The steps from events to a model: P(like) from the ratings, and P(interact) from all events."""

from typing import Any

from recsys.completion.estimation import fit_ratings
from recsys.compute.cooccurrence import Cooccurrence
from recsys.compute.threads import using_threads
from recsys.dataset.events import Events
from recsys.dataset.scale import histogram
from recsys.model import Model
from recsys.progress import Progress
from recsys.ranking.learning import fit_interactions
from recsys.settings import Settings

_UNRATED: dict[str, Any] = {"solver": None, "cv": [], "cv_baselines": {}, "objective": []}


def train(events: Events, settings: Settings, progress: Progress) -> Model:
    together = Cooccurrence(events.interactions)
    with using_threads(settings.threads):
        ratings, record = (
            fit_ratings(events, together, settings, progress) if events.scale else (None, _UNRATED)
        )
        interactions = fit_interactions(events, together, settings, progress)
    return Model(
        events, ratings, interactions, record | {"histogram": histogram(events.matrix.data)}
    )
