"""What needs no model, and so what a model must beat."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
import polars as pl

from recsys.completion.biases import baseline_predictions
from recsys.dataset.events import Events
from recsys.evaluation.cases import Cases, chosen
from recsys.evaluation.judging import ranked

RECENT = 0.1
"""Recent popularity counts this last share of the events."""


def with_baselines(events: Events, test: pl.DataFrame) -> pl.DataFrame:
    """Test ratings beside the baselines' predictions, and the training counts of their ids."""
    matrix, (low, high) = events.matrix, events.scale or (None, None)
    users, items = events.user_ids.rows(test["user"]), events.catalogue.ids.rows(test["item"])
    baselines = baseline_predictions(matrix, users, items)
    return test.with_columns(
        **{name: np.clip(predicted, low, high) for name, predicted in baselines.items()},
        user_ratings=np.append(np.diff(matrix.indptr), 0)[users],
        item_ratings=np.bincount(matrix.indices, minlength=matrix.shape[1] + 1)[items],
    )


def popular_lists(train: Events, cases: Cases, k: int) -> dict[str, pl.DataFrame]:
    """The items that the most people had, and with dates those that were had most of late."""
    rows, counts = train.counted.rows, _users_of_items(train)
    orders = {"popularity": np.argsort(-counts, kind="stable")}
    if train.counted.dated:
        recent = rows.items[rows.times >= np.nanquantile(rows.times, 1 - RECENT)]
        orders["recent_popularity"] = np.lexsort(
            (-counts, -np.bincount(recent, minlength=len(counts)))
        )
    return {
        name: _lists(train, cases, repeat(order[cases.allowed[order]]), k)
        for name, order in orders.items()
    }


def own_most_bought(train: Events, cases: Cases, popular: pl.DataFrame) -> pl.DataFrame:
    """Each user's own items by how often they had them, and then the popular ones."""
    items = train.items.select("item", users=_users_of_items(train)).filter(cases.allowed)
    own = chosen(train).group_by("user", "item").len().join(items, on="item")
    own = own.join(cases.names.to_frame(), on="user")
    own = own.join(cases.pairs(train, cases.barred), on=["user", "item"], how="anti")
    own = own.sort("len", "users", "item", descending=[True, True, False])
    both = pl.concat(part.select("user", "item") for part in (own, popular))
    return ranked(both.unique(keep="first", maintain_order=True))


def bought_together(train: Events, cases: Cases, k: int) -> pl.DataFrame:
    """For baskets: the items that most often share a basket with what is in them."""
    assert train.baskets is not None
    by_item, counts = train.baskets.T.tocsr(), _users_of_items(train)
    popular = np.argsort(-counts, kind="stable")
    popular = popular[cases.allowed[popular]]

    def order(case: int) -> np.ndarray:
        together = (cases.given[[case]] @ by_item @ train.baskets).toarray()[0]
        return popular[np.argsort(-together[popular], kind="stable")]

    return _lists(train, cases, map(order, range(len(cases.names))), k)


def _users_of_items(train: Events) -> np.ndarray:
    return np.bincount(train.interactions.indices, minlength=len(train.catalogue))


def _lists(train: Events, cases: Cases, orders: Iterable[np.ndarray], k: int) -> pl.DataFrame:
    """The first `k` items of each case's order that it is not barred from."""
    free, starts, lists = np.ones(len(cases.allowed), bool), cases.barred.indptr, []
    for case, order in zip(range(len(cases.names)), orders, strict=False):
        barred = cases.barred.indices[starts[case] : starts[case + 1]]
        free[barred], head = False, order[: len(barred) + k]
        lists.append(head[free[head]][:k])
        free[barred] = True
    users = cases.names.gather(np.arange(len(lists)).repeat([len(picks) for picks in lists]))
    items = train.items["item"].gather(np.concatenate([np.empty(0, int), *lists]))
    return ranked(pl.DataFrame([users, items]))
