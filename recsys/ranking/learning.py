"""Fitting P(interact): learn the blend in a rehearsal, then make the signals from every event."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.cooccurrence import Cooccurrence
from recsys.dataset.content import content_of
from recsys.dataset.events import Events
from recsys.progress import Progress
from recsys.ranking.blend import Blend
from recsys.ranking.blend_fit import learned, prior_blend
from recsys.ranking.implicit_als import ImplicitFactors, fit_als
from recsys.ranking.interactions import InteractionModel
from recsys.ranking.linking import Sequences, ease_weights, pruned, smoothed
from recsys.ranking.recipe import RECIPE
from recsys.ranking.rehearsal import kind_worths, rehearse
from recsys.ranking.signals import Signals
from recsys.ranking.weightings import Weighting
from recsys.settings import Settings

_TUNING, _FITTING = "Tuning the lists", "Fitting the lists"


def fit_interactions(
    events: Events, together: Cooccurrence, settings: Settings, progress: Progress
) -> InteractionModel:
    counted, seed = _unlinked(events), settings.seed
    if not settings.ranking:
        return _by_popularity(counted)
    progress(_TUNING, 0)
    rehearsal = rehearse(events, seed, hiding=counted.content.nnz > 0)
    shown = replace(events, histories=events.histories.take(rehearsal.shown))
    smaller = Cooccurrence(shown.interactions, RECIPE.trial_ease_items)
    trial = _linked(_recounted(counted, shown), shown, smaller, events.dated, seed, None)
    if len(events.kinds):
        weighting = replace(counted.weighting, worths=kind_worths(rehearsal, trial))
        counted, trial = (replace(each, weighting=weighting) for each in (counted, trial))
    progress(_TUNING, 0.4)
    blend = prior_blend(trial, events, shown.histories, seed)
    blend = learned(blend, trial, rehearsal, seed)
    progress(_TUNING, 1)
    return _refitted(trial, counted, blend, events, together, seed, progress)


def update_interactions(
    model: InteractionModel,
    events: Events,
    together: Cooccurrence,
    settings: Settings,
    progress: Progress,
) -> InteractionModel:
    """The same blend, over signals made again from `events`, which extend the model's own."""
    weighting = model.signals.weighting
    new_kinds = np.ones(len(events.kinds) + 1 - len(weighting.worths), np.float32)
    weighting = replace(weighting, worths=np.insert(weighting.worths, -1, new_kinds))
    counted = replace(_unlinked(events), weighting=weighting)
    if not model.blend.names:
        return replace(model, signals=counted)
    return _refitted(model.signals, counted, model.blend, events, together, settings.seed, progress)


def adopted(
    events: Events, factors: np.ndarray, penalty: float, ease: np.ndarray, covered: np.ndarray
) -> InteractionModel:
    """The prior blend over ALS factors and EASE weights that are at hand, by catalogue rows."""
    signals = _unlinked(events)
    if not factors.size:
        return _by_popularity(signals)
    signals = replace(
        signals,
        als=ImplicitFactors.of(factors[signals.order], penalty, _reach(signals)),
        ease=pruned(ease, signals.places[covered], len(factors)),
    )
    return InteractionModel(signals, prior_blend(signals, events, events.histories, seed=0))


def _by_popularity(signals: Signals) -> InteractionModel:
    return InteractionModel(signals, Blend.prior((), np.zeros((0, 2)), dated=False))


def _unlinked(events: Events) -> Signals:
    """All but the operators: the items' places, counts and details."""
    users = np.bincount(events.interactions.indices, minlength=events.shape[1])
    order = np.argsort(-users, kind="stable").astype(np.int32)
    signals = Signals(order, users, users, content_of(events.catalogue), Weighting.of(events))
    return _recounted(signals, events)


def _reach(signals: Signals) -> int:
    """How many of the first places embeddings point at."""
    known = np.flatnonzero(signals.users >= RECIPE.dense_users).max(initial=0) + 1
    return min(max(int(known), RECIPE.dense_items), len(signals.order))


def _recounted(signals: Signals, events: Events) -> Signals:
    rows, items = events.rows, events.shape[1]
    users = np.bincount(events.interactions.indices, minlength=items)
    recent = np.zeros_like(users)
    if events.dated:
        # An event's age is the share of events that came after it, whatever the clock's pace.
        dated, shares = ~np.isnan(rows.times), np.linspace(0, 1, 201)
        times = rows.times[dated]
        ages = 1 - np.interp(
            times, np.quantile(times[:: 1 + len(times) // 500_000], shares), shares
        )
        recent = np.bincount(rows.items[dated], np.exp(-ages / RECIPE.recent_share), items)
    order = signals.order
    return replace(
        signals, users=users[order].astype(np.int32), recent=recent[order].astype(np.float32)
    )


def _refitted(
    earlier: Signals,
    counted: Signals,
    blend: Blend,
    events: Events,
    together: Cooccurrence,
    seed: int,
    progress: Progress,
) -> InteractionModel:
    assert earlier.als
    progress(_FITTING, 0)
    start = np.zeros((events.shape[1], len(earlier.als.scales)), np.float32)
    start[counted.places[earlier.order]] = earlier.als.factors
    signals = _linked(counted, events, together, bool(earlier.forward), seed, start)
    progress(_FITTING, 1)
    return InteractionModel(signals, blend)


def _linked(
    signals: Signals,
    events: Events,
    together: Cooccurrence,
    dated: bool,
    seed: int,
    start: np.ndarray | None,
) -> Signals:
    """With the operators that these events give."""
    places, items, reach = signals.places, events.shape[1], _reach(signals)
    cells = events.interactions
    pattern = csr_array((cells.data, places[cells.indices], cells.indptr), cells.shape)
    signals = replace(
        signals,
        als=fit_als(pattern, reach, seed, start),
        ease=pruned(ease_weights(together.precision), places[together.covered], items),
        together=Sequences.of(pattern.indptr, pattern.indices, None, items).together(),
    )
    if not dated:
        return signals
    rows = events.rows
    sequences = Sequences.of(events.histories.starts, places[rows.items], rows.times, items)
    near = sequences.near()
    return replace(
        signals, forward=sequences.forward(), near=near, smooth=smoothed(near, reach, seed)
    )
