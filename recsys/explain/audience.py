"""How one item was rated, and by whom."""

from typing import Any

import numpy as np
import polars as pl

from recsys.dataset.scale import histogram
from recsys.explain.factor_summary import FactorSummary
from recsys.model import Model

FANS = 10


def audience(model: Model, meaning: FactorSummary, item: int) -> dict[str, Any]:
    """Its ratings, its loadings, its keenest raters, and what else its kind of user likes."""
    matrix, loadings = model.events.matrix, meaning.loadings[item]
    cells = np.flatnonzero(matrix.indices == item)
    users, ratings = matrix.indptr.searchsorted(cells, side="right") - 1, matrix.data[cells]
    affinity = meaning.places(model.rated()[0].factors.users.means[users]) @ loadings
    keenest = np.lexsort((-affinity, -ratings))[:FANS]
    fans = {
        "user": model.events.users.gather(users[keenest]),
        "rating": ratings[keenest],
        "affinity": affinity[keenest],
    }
    return {
        "mean": float(ratings.mean()) if len(cells) else None,
        "histogram": histogram(ratings),
        "factors": meaning.named(points=loadings),
        "fans": pl.DataFrame(fans),
        "fans_like": meaning.favourites(loadings) if loadings.any() else [],
    }
