"""Why each pick is on a list: the terms of its prediction, and what made it a likely watch."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.completion.fold_in import FoldIn
from recsys.model import Model

RAISING, LOWERING, WATCHED = 3, 2, 3
_ITEM = {"item": pl.String, "title": pl.String}
_SCHEMA = {
    "baseline": pl.Float64,
    "because": pl.List(pl.Struct(_ITEM | {"rating": pl.Float64, "effect": pl.Float64})),
    "others": pl.Float64,
    "watched": pl.List(pl.Struct(_ITEM)),
}


def reasons(model: Model, person: FoldIn, history: csr_array, items: np.ndarray) -> pl.DataFrame:
    """For each item, `baseline`, the effects in `because` and `others` add up to its prediction."""
    baselines, effects = person.terms(items)
    ratings = list(person.ratings.items())
    sources = model.watch.sources(history, items)
    sources[:, history.data <= 0] = 0
    rows = []
    for baseline, effect, source in zip(baselines, effects, sources, strict=True):
        named = np.concatenate([_top(effect, RAISING), _top(-effect, LOWERING)])
        because = [
            model.named(ratings[at][0]) | {"rating": ratings[at][1], "effect": float(effect[at])}
            for at in named
        ]
        seen = [model.named(item) for item in history.indices[_top(source, WATCHED)]]
        rows.append((float(baseline), because, float(np.delete(effect, named).sum()), seen))
    return pl.DataFrame(rows, _SCHEMA, orient="row")  # type: ignore[arg-type]


def _top(values: np.ndarray, n: int) -> np.ndarray:
    order = np.argsort(-values, kind="stable")[:n]
    return order[values[order] > 0]
