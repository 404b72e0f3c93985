"""Why each pick is on a list: the terms of its prediction, and the events that led to it."""

import numpy as np
import polars as pl

from recsys.completion.fold_in import FoldIn
from recsys.model import Model
from recsys.ranking.lists import Picks
from recsys.ranking.query import Query

RAISING, LOWERING, WATCHED = 3, 2, 3
_ITEM = {"item": pl.String, "title": pl.String}
_SCHEMA = {
    "baseline": pl.Float64,
    "baseline_drift": pl.Float64,
    "because": pl.List(pl.Struct(_ITEM | {"rating": pl.Float64, "effect": pl.Float64})),
    "others": pl.Float64,
    "watched": pl.List(pl.Struct(_ITEM)),
    "popular": pl.Boolean,
}


def reasons(model: Model, query: Query, beliefs: FoldIn | None, picks: Picks) -> pl.DataFrame:
    """For each pick, `baseline`, the effects in `because` and `others` add up to its prediction."""
    rows, shares = [], model.interactions.shares(query, picks)
    for person in np.unique(picks.people).tolist():
        items = picks.items[picks.people == person]
        terms = beliefs and beliefs.terms(np.full(len(items), person), items)
        for at, pick in enumerate(np.flatnonzero(picks.people == person)):
            cells = slice(*shares.lifts.indptr[pick : pick + 2])
            lifting = shares.lifts.indices[cells][_top(shares.lifts.data[cells], WATCHED)]
            seen = [model.named(item) for item in lifting]
            row: dict[str, object] = {"watched": seen, "popular": not seen, "because": []}
            if terms:
                effect = terms.effects.data[terms.effects.indptr[at] : terms.effects.indptr[at + 1]]
                named = np.concatenate([_top(effect, RAISING), _top(-effect, LOWERING)])
                row["because"] = [
                    model.named(terms.effects.indices[j]) | {"rating": terms.ratings[j], "effect": effect[j]}
                    for j in named
                ]
                row["baseline"], row["baseline_drift"] = (
                    terms.baseline[at] + terms.drift[at],
                    terms.drift[at],
                )
                row["others"] = np.delete(effect, named).sum()
            rows.append(row)
    return pl.DataFrame(rows, _SCHEMA)  # type: ignore[arg-type]


def _top(values: np.ndarray, n: int) -> np.ndarray:
    order = np.argsort(-values, kind="stable")[:n]
    return order[values[order] > 0]
