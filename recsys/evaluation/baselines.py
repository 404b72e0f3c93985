"""What needs no model, and so what a model must beat."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.completion.biases import baseline_predictions
from recsys.dataset.events import Events

RECENT = 0.1
"""Recent popularity counts this last share of the events."""


def with_baselines(events: Events, test: pl.DataFrame) -> pl.DataFrame:
    """Test ratings beside the baselines' predictions, and the training counts of their ids."""
    matrix, (low, high) = events.matrix, events.scale or (None, None)
    users, items = events.user_ids.rows(test["user"]), events.catalogue.ids.rows(test["item"])
    baselines = baseline_predictions(matrix, users, items)
    return test.with_columns(
        **{name: np.clip(guess, low, high) for name, guess in baselines.items()},
        user_ratings=np.append(np.diff(matrix.indptr), 0)[users],
        item_ratings=np.bincount(matrix.indices, minlength=matrix.shape[1] + 1)[items],
    )


def baseline_lists(
    events: Events, k: int, again: bool, allowed: np.ndarray
) -> dict[str, pl.DataFrame]:
    rows, seen = events.rows, csr_array(events.shape) if again else events.interactions
    counts = np.bincount(events.interactions.indices, minlength=len(allowed))
    orders = {"popularity": np.argsort(-counts, kind="stable")}
    if events.dated:
        recent = rows.items[rows.times >= np.nanquantile(rows.times, 1 - RECENT)]
        orders["recent_popularity"] = np.lexsort(
            (-counts, -np.bincount(recent, minlength=len(counts)))
        )
    lists = {
        name: first_unseen(events, order[allowed[order]], events.users, seen, k)
        for name, order in orders.items()
    }
    if again:
        own = events.frame().select("user", "item").with_columns(fame=counts[rows.items])
        own = own.filter(allowed[rows.items]).group_by("user", "item", "fame").len()
        own = own.sort("len", "fame", "item", descending=[True, True, False])
        both = pl.concat(part.select("user", "item") for part in (own, lists["popularity"]))
        lists["own_most_bought"] = both.unique(keep="first", maintain_order=True).with_columns(
            rank=pl.int_range(1, pl.len() + 1).over("user")
        )
    return lists


def first_unseen(
    events: Events, order: np.ndarray, users: pl.Series, seen: csr_array, k: int
) -> pl.DataFrame:
    """For each user, the first `k` of some items that are not in their row of `seen`."""
    places, lists = np.full(seen.shape[1], len(order)), []
    places[order] = np.arange(len(order))
    for had in np.split(places[seen.indices], seen.indptr[1:-1]):
        free = np.ones(min(len(had) + k, len(order)), bool)
        free[had[had < len(free)]] = False
        lists.append(order[np.flatnonzero(free)[:k]])
    lengths = [len(picks) for picks in lists]
    return pl.DataFrame(
        {
            "user": users.gather(np.arange(len(lists)).repeat(lengths)),
            "rank": np.concatenate([np.arange(length) + 1 for length in lengths]),
            "item": events.items["item"].gather(np.concatenate(lists)),
        }
    )
