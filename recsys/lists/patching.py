"""Taking a few events into the lists' signals, at a cost that follows their number.

Popularity is counted on, and the items that gained many users get new implicit factors. Ranks and
links wait for the next full fit, and an item that was new counts as new until then.
"""

from dataclasses import replace

import numpy as np

from recsys.compute.cooccurrence import MOST_ITEMS
from recsys.dataset.change import EventChange, grew_notably
from recsys.dataset.events import Events
from recsys.lists.interactions import InteractionModel
from recsys.lists.signals.als import Als
from recsys.lists.signals.family import HEAD_USERS
from recsys.lists.signals.weighting import telling

_SAMPLED_USERS = 4000
"""So many stand for everyone in the equations of an item's implicit factors."""


def patched_interactions(model: InteractionModel, change: EventChange) -> InteractionModel | None:
    """The `model`, which has all the items already, after a `change`.

    It is None if an item that has no links has become one of the best known, and cannot wait.
    """
    old, (before, after) = (
        model.families,
        (_telling(model, e) for e in (change.before, change.after)),
    )
    popularity = old.popularity.patched(before, after, change.events.rows.times, model.order)
    users = popularity.users
    moved = grew_notably(old.popularity.users, users - old.popularity.users)
    if old.ease:
        best = np.argsort(-users, kind="stable")[: min(MOST_ITEMS, len(users)) // 2]
        linked = np.flatnonzero(np.diff(old.ease.links.starts))
        if not np.isin(best[moved[best]], linked).all():
            return None
    als = _solved_again(model, change.events, moved, users) if old.als and moved.any() else old.als
    repeats = old.repeats and replace(old.repeats, n_items=len(users))
    return replace(model, families=replace(old, popularity=popularity, als=als, repeats=repeats))


def _solved_again(
    model: InteractionModel, events: Events, moved: np.ndarray, users: np.ndarray
) -> Als:
    """Find new factors for the ranks under the mask `moved`, given each rank's `users`."""
    als, count, ranks = model.families.als, events.shape[0], np.flatnonzero(moved)
    assert als
    theirs = _telling(model, events.only_users(events.histories.having(moved[model.ranks])))
    sample = _telling(model, events.only_users(np.arange(0, count, 1 + count // _SAMPLED_USERS)))
    everyone = model.embed(sample.histories) * np.float32(count / sample.shape[0]) ** 0.5
    by_item = theirs.interactions[:, model.order[ranks]].T.tocsr()
    als = als.with_rows(ranks, by_item, model.embed(theirs.histories), everyone, count, users)
    # A new item's rank is among the last, and reaching it must not make every list much slower.
    reached = ranks[(users[ranks] >= HEAD_USERS) & (ranks < 2 * als.n_targets)]
    return replace(als, n_targets=int(reached.max(initial=als.n_targets - 1)) + 1)


def _telling(model: InteractionModel, events: Events) -> Events:
    events, weights = events.counted, model.norms.kind_weights
    if weights.all():
        return events
    return replace(events, histories=events.histories.take(telling(events.rows, weights)))
