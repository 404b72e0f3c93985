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
from recsys.ranking.linking import Sequences, companions, ease_weights, pruned, smoothed
from recsys.ranking.recipe import RECIPE
from recsys.ranking.rehearsal import kind_worths, rehearse
from recsys.ranking.signals import Signals
from recsys.ranking.weightings import Weighting
from recsys.settings import Settings

_TUNING, _FITTING = "Tuning the lists", "Fitting the lists"


def fit_interactions(
    events: Events, together: Cooccurrence, settings: Settings, progress: Progress
) -> InteractionModel:
    counted = _unlinked(events)
    if not settings.ranking:
        return _by_popularity(counted)
    trial = _rehearsed(counted, events, settings.seed, progress)
    return _refitted(trial, counted, events, together, settings.seed, progress)


def update_interactions(
    model: InteractionModel,
    events: Events,
    together: Cooccurrence,
    settings: Settings,
    progress: Progress,
) -> InteractionModel:
    """The same blend, over signals made again from `events`, which extend the model's own."""
    if not model.blend.names:
        return _by_popularity(_unlinked(events))
    return _refitted(model, _unlinked(events), events, together, settings.seed, progress)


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


def _recounted(signals: Signals, events: Events, now: float = np.inf) -> Signals:
    rows, items = events.rows, events.shape[1]
    users = np.bincount(events.interactions.indices, minlength=items)
    recent = np.zeros_like(users)
    dated = rows.times <= now
    if events.dated and dated.any():
        # An event's age is the share of events that came after it, whatever the clock's pace.
        times, shares = rows.times[dated], np.linspace(0, 1, 201)
        ages = 1 - np.interp(
            times, np.quantile(times[:: 1 + len(times) // 500_000], shares), shares
        )
        recent = np.bincount(rows.items[dated], np.exp(-ages / RECIPE.recent_share), items)
    order = signals.order
    return replace(
        signals, users=users[order].astype(np.int32), recent=recent[order].astype(np.float32)
    )


def _rehearsed(counted: Signals, events: Events, seed: int, progress: Progress) -> InteractionModel:
    """Signals that were not shown some events, and the blend that best foretells those."""
    progress(_TUNING, 0)
    rehearsal = rehearse(events, seed, hiding=counted.content.nnz > 0)
    shown = replace(events, histories=events.histories.take(rehearsal.shown))
    smaller = Cooccurrence(shown.interactions, RECIPE.trial_ease_items)
    counted = _recounted(counted, shown, rehearsal.now)
    signals = _linked(counted, shown, smaller, events.dated, seed, None)
    if len(events.kinds):
        worths = kind_worths(rehearsal, signals)
        signals = replace(signals, weighting=replace(signals.weighting, worths=worths))
    progress(_TUNING, 0.4)
    blend = learned(prior_blend(signals, events, shown.histories, seed), signals, rehearsal, seed)
    progress(_TUNING, 1)
    return InteractionModel(signals, blend)


def _refitted(
    earlier: InteractionModel,
    counted: Signals,
    events: Events,
    together: Cooccurrence,
    seed: int,
    progress: Progress,
) -> InteractionModel:
    """An earlier model's blend and weighting, over operators made from all of `events`."""
    progress(_FITTING, 0)
    old, weighting = earlier.signals, earlier.signals.weighting
    new_kinds = np.ones(len(events.kinds) + 1 - len(weighting.worths), np.float32)
    weighting = replace(weighting, worths=np.insert(weighting.worths, -1, new_kinds))
    start = np.zeros((events.shape[1], earlier.embedding.shape[1]), np.float32)
    start[counted.places[: len(old.order)]] = earlier.embedding
    counted = replace(counted, weighting=weighting)
    signals = _linked(counted, events, together, bool(old.forward), seed, start)
    progress(_FITTING, 1)
    return InteractionModel(signals, earlier.blend)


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
        together=companions(pattern),
    )
    if not dated:
        return signals
    rows = events.rows
    sequences = Sequences.of(events.histories.starts, places[rows.items], rows.times, items)
    near = sequences.near()
    return replace(
        signals, forward=sequences.forward(), near=near, smooth=smoothed(near, reach, seed)
    )
