"""How one item was rated, and by whom."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from recsys.dataset.scale import histogram
from recsys.explain.factor_summary import FactorSummary
from recsys.model.trained import Model

FANS = 10


def fans_of(model: Model, summary: FactorSummary, item: int) -> dict[str, Any]:
    """Its tags, ratings, places and keenest users, and what else its kind of user likes."""
    events, loadings = model.events, summary.loadings[item]
    on_item = events.counted.rows.items == item
    theirs = replace(events, histories=events.counted.histories.take(on_item))
    matrix = theirs.matrix if model.ratings else theirs.interactions
    cells = np.flatnonzero(matrix.indices == item)
    users = matrix.indptr.searchsorted(cells, side="right") - 1
    ratings = matrix.data[cells] if model.ratings else np.full(len(cells), np.nan)
    affinity = summary.tastes.user_places(users) @ loadings
    keenest = np.lexsort((-affinity, -ratings))
    keenest = keenest[~events.guests[users[keenest]]][:FANS]
    fans = {
        "user": events.users.gather(users[keenest]),
        "rating": pl.Series(ratings[keenest], nan_to_null=True),
        "affinity": affinity[keenest],
    }
    given = ratings[~np.isnan(ratings)]
    return model.words.tags(item) | {
        "mean": float(given.mean()) if len(given) else None,
        "histogram": histogram(given),
        "factors": summary.named(points=loadings, place=summary.tastes.item_places(item)),
        "fans": pl.DataFrame(fans),
        "fans_like": summary.favourites(loadings) if len(cells) and loadings.any() else [],
    }
