"""How well audiences find an item's next buyers, beside the rules that a marketer would use."""

from collections.abc import Callable
from typing import Any

import numpy as np

from recsys.audiences.audience import Audiences
from recsys.audiences.features import DAY, chosen
from recsys.dataset.events import Events
from recsys.evaluation.judging import mean_and_error

RECENT_DAYS = 90
"""The items to ask about, and the most active customers, are those of so many days."""
MOST_KNOWN, MOST_ASKED = 2000, 200
"""The items that are asked about are evenly spaced among those with most recent buyers."""
FEWEST_BUYERS = 3
TOP = 0.1

Rival = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From the rows of some users and of some items, users × items of scores."""


def score_audiences(
    audiences: Audiences, train: Events, test: Events, days: int, rivals: dict[str, Rival]
) -> dict[str, Any] | None:
    """On the first `days` of the `test` events, or all of them. None if there is too little."""
    span = (np.fmax.reduce(test.rows.times, initial=np.nan) - audiences.now) / DAY
    if not span >= 1 or audiences.forecast(days := min(days, round(span))).why_no_chances:
        return None
    users, count = audiences.sample, train.shape[1]
    people = train.histories.people(users)
    recent = chosen(people.take(people.events.times > audiences.now - RECENT_DAYS * DAY), count)
    buyers = (recent.copy() > 0).sum(axis=0)
    items = np.argsort(-buyers, kind="stable")[: min(MOST_KNOWN, np.count_nonzero(buyers))]
    items = items[:: 1 + max(len(items) - 1, 0) // MOST_ASKED]
    bought, back = _outcomes(train, test, users, items, audiences.now + days * DAY)
    if not (scored := int(np.count_nonzero(bought.sum(axis=0) >= FEWEST_BUYERS))):
        return None

    chances, returning = audiences.of_sample(items, days)
    had, activity = chosen(people, count)[:, items].toarray(), recent.sum(axis=1)[:, None]
    others = {
        "most_active": np.broadcast_to(activity, had.shape),
        "past_buyers": had + activity / (activity.max() + 1),
        **{name: rival(users, items) for name, rival in rivals.items()},
    }
    last = np.nan_to_num(np.fmax.reduceat(people.events.times, people.starts[:-1]))
    return {
        "days": days,
        "items": scored,
        "users": len(users),
        **_found(chances, bought, had > 0),
        "expected_over_actual": float(chances.sum() / bought.sum()),
        "returning_auc": _auc(returning, back),
        "recency_auc": _auc(last, back),
        "baselines": {name: _found(scores, bought, had > 0) for name, scores in others.items()},
    }


def _outcomes(
    train: Events, test: Events, users: np.ndarray, items: np.ndarray, end: float
) -> tuple[np.ndarray, np.ndarray]:
    """Which of the trained `users` had each of the `items` by the `end`, and which came back."""
    later = test.histories.take(test.rows.times <= end)
    rows = test.user_ids.rows(train.users.gather(users))
    columns = test.catalogue.ids.rows(train.items["item"].gather(items))
    bought = chosen(later, test.shape[1])[rows][:, columns].toarray() > 0
    back = (later.counted.counts[rows] > 0) & (rows >= 0)
    return bought & (rows >= 0)[:, None] & (columns >= 0), back


def _found(scores: np.ndarray, bought: np.ndarray, had: np.ndarray) -> dict[str, Any]:
    """The mean share of an item's buyers who are in its top tenth: of all, and of the new."""
    found: dict[str, Any] = {"stderr": {}}
    for name, counts in ("top_tenth", np.ones_like(had)), ("top_tenth_new", ~had):
        shares = [
            _share_in_top(scores[among, at], bought[among, at])
            for at, among in enumerate(counts.T)
            if bought[among, at].sum() >= FEWEST_BUYERS
        ]
        found[name], found["stderr"][name] = (
            mean_and_error(np.array(shares)) if shares else (None, None)
        )
    return found


def _share_in_top(scores: np.ndarray, bought: np.ndarray) -> float:
    """Those who tie at the edge count in part, as if they were drawn by lot."""
    size = max(1, round(TOP * len(scores)))
    edge = np.partition(scores, -size)[-size]
    above, tied = scores > edge, scores == edge
    return (bought[above].sum() + bought[tied].mean() * (size - above.sum())) / bought.sum()


def _auc(scores: np.ndarray, outcomes: np.ndarray) -> float | None:
    """The chance that someone who came back scores above someone who did not."""
    if outcomes.all() or not outcomes.any():
        return None
    others = np.sort(scores[~outcomes])
    below = sum(others.searchsorted(scores[outcomes], side) for side in ("left", "right"))
    return float(np.mean(below) / 2 / len(others))
