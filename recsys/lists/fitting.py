"""Fitting P(interact): learn the blend on a validation split, then the signals on every event."""

from dataclasses import replace

import numpy as np

from recsys.compute.cells import occurrences
from recsys.compute.cooccurrence import Cooccurrence
from recsys.dataset.events import Events
from recsys.errors import RecsysError
from recsys.items.terms import content_of
from recsys.lists.blend import Blend
from recsys.lists.blend_fit import gauged, learned, signal_sizes
from recsys.lists.interactions import InteractionModel
from recsys.lists.interest import idle_kinds
from recsys.lists.signals.families import Families
from recsys.lists.signals.family import MOST_REPEATS, Signal, TrainingData, bounded
from recsys.lists.signals.weighting import Norms, Plain, telling
from recsys.lists.validation import ValidationSplit, kind_weights
from recsys.options.fitting import Settings
from recsys.progress import Progress

_TUNING, _FITTING = "Tuning the lists", "Fitting the lists"
_VALIDATION_EASE_ITEMS = 2000
"""The blend is learned on a smaller inverse, which takes a third of the time."""


def fit_interactions(
    events: Events, gram: Cooccurrence, settings: Settings, progress: Progress
) -> InteractionModel:
    trusted = np.ones(len(events.kinds) + 1, np.float32)
    if settings.ranking:
        trusted[idle_kinds(events.counted, settings.seed)] = 0
    data = training_data(events, gram, settings, trusted)
    if not settings.ranking:
        norms = Norms.of(data.events, data.bounded)
        return InteractionModel(data.order, norms, Families.counted(data), Blend.by_popularity())
    data.gram.precision  # noqa: B018 - first, as the ratings' neighbours will wait for it
    return _refitted(_validated(data, trusted, progress), data, progress)


def update_interactions(
    model: InteractionModel,
    few_new: bool,
    events: Events,
    gram: Cooccurrence,
    settings: Settings,
    progress: Progress,
) -> InteractionModel:
    """The same blend, over signals made again from `events`, which extend the model's own.

    With `few_new` events since training, a family may keep a costly fit as it is.
    """
    members = model.families.custom.members if model.families.custom else ()
    if unknown := settings.own_signals.keys() - {member.name for member in members}:
        raise RecsysError(f"The model has no signal {min(unknown)!r}. Train it again to add one.")
    weights = model.norms.kind_weights
    weights = np.insert(weights, -1, np.ones(len(events.kinds) + 1 - len(weights)))
    model = replace(model, norms=replace(model.norms, kind_weights=weights))
    data, dated = training_data(events, gram, settings, weights), bool(model.families.transitions)
    return _refitted(model, replace(data, dated=dated, few_new=few_new), progress)


def training_data(
    events: Events, gram: Cooccurrence, settings: Settings, kind_weights: np.ndarray
) -> TrainingData:
    """Of the events that teach taste, less the interest of the kinds that have no weight."""
    events = events.counted
    if not kind_weights.all():
        events = replace(
            events, histories=events.histories.take(telling(events.rows, kind_weights))
        )
        gram = Cooccurrence(events.interactions)
    users = occurrences(events.interactions.indices, events.shape[1])
    order = np.argsort(-users, kind="stable").astype(np.int32)
    terms = content_of(events.catalogue)[order]
    return TrainingData(
        events, order, terms, gram, events.dated, settings.seed, own=settings.own_signals
    )


def with_prior_blend(
    data: TrainingData, families: Families, norms: Norms, split: ValidationSplit | None = None
) -> InteractionModel:
    """Over the signals that these events, which a `split` may have kept, can give a value."""
    signals = [signal for signal in families.signals() if _is_useful(signal, data, families)]
    model = InteractionModel(data.order, norms, families, Blend.prior(signals))
    vars(model).update(signals=signals)  # as it would work them out again
    some = gauged(data.events.histories, data.seed)
    people = split.kept_of(some) if split else data.events.histories.people(some)
    return model.with_blend(model.blend.sized(signal_sizes(model, people)))


def _is_useful(signal: Signal, data: TrainingData, families: Families) -> bool:
    events = data.events

    def has_amounts() -> bool:
        return bool(families.repeats or len(events.kinds) or (events.rows.weights != 1).any())

    return not (
        (signal.dated and not data.dated)
        or (signal.weighting is Plain.LIKING and events.scale is None)
        or (signal.weighting is Plain.AMOUNT and not has_amounts())
        or (not data.terms.nnz and getattr(signal.operator, "sources", None) is data.terms)
    )


def _validated(whole: TrainingData, trusted: np.ndarray, progress: Progress) -> InteractionModel:
    """Signals that were not shown some events, and the blend that best foretells those."""
    progress(_TUNING, 0)
    events, described = whole.events, whole.terms.nnz or whole.events.catalogue.vectors
    split = ValidationSplit.of(events, whole.seed, hiding=bool(described or whole.own))
    norms, rows = Norms.of(events, bounded(events, MOST_REPEATS)), events.rows
    if not whole.own:  # only a signal of the user's own might read the ratings
        rows = replace(rows, ratings=np.broadcast_to(np.nan, len(rows)))
    kept = replace(events, histories=replace(events.histories, events=rows).take(split.kept))
    smaller = Cooccurrence(kept.interactions, _VALIDATION_EASE_ITEMS)
    data = replace(whole, events=kept, gram=smaller, now=split.now)
    families = Families.fit(data)
    if len(events.kinds) and families.als:
        weights = trusted * kind_weights(split, data, families.als.factors)
        norms = replace(norms, kind_weights=weights)
    progress(_TUNING, 0.4)
    model = with_prior_blend(data, families, norms, split)
    del data, kept, smaller  # copies of the events, and the examples need the room
    blend = learned(model, split, whole.seed)
    progress(_TUNING, 1)
    return replace(model, blend=blend)


def _refitted(
    earlier: InteractionModel, data: TrainingData, progress: Progress
) -> InteractionModel:
    """An earlier model's blend and norms, over signals made from all of `data`."""
    progress(_FITTING, 0)
    families = earlier.families.refitted(replace(data, earlier_order=earlier.order))
    progress(_FITTING, 1)
    return InteractionModel(data.order, earlier.norms, families, earlier.blend)
