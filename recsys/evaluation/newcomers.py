"""Users who were left out of training, and give their events a few at a time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.dataset.events import Events
from recsys.dataset.ids import IdMap
from recsys.evaluation.baselines import popular_lists, with_baselines
from recsys.evaluation.cases import Cases, chosen, relevant
from recsys.evaluation.held_out import NEWCOMER_STEPS
from recsys.evaluation.scores import summarise
from recsys.evaluation.trial import Tester, Trial

BESTSELLERS = 50


@dataclass(frozen=True)
class Step:
    given: int
    trial: Trial
    bestsellers: float
    """The share of the picks that are among the `BESTSELLERS` most popular items."""

    def summary(self, k: int) -> dict[str, Any]:
        scores, ndcg = summarise([self.trial], k), f"ndcg{k}"
        own = {key: scores[key] for key in ("rmse", "coverage80", ndcg, "stderr")}
        popular = {f"popularity_{ndcg}": scores["baselines"]["popularity"][ndcg]}
        return {"ratings": self.given, **own, **popular, "bestsellers": self.bestsellers}


def run_steps(tester: Tester, test: Events) -> list[Step]:
    """At each step, that many random items are given, and the others scored."""
    rows = chosen(test)
    rating = (
        pl.col("rating")
        if "rating" in rows.columns
        else pl.repeat(None, pl.len(), dtype=pl.Float64)
    )
    rows = rows.with_columns(rating=rating.last(ignore_nulls=True).over("user", "item"))
    rows = rows.select("user", "item", "rating").unique().sort("user", "item")
    shuffled = rows[np.random.default_rng(tester.settings.seed).permutation(len(rows))]
    rows = shuffled.sort("user", maintain_order=True)
    rows = rows.with_columns(
        turn=pl.int_range(pl.len()).over("user"),
        row=tester.model.events.catalogue.ids.rows(rows["item"]),
    )
    # Only the last step's baselines are reported in full.
    brief = replace(tester, protocol=replace(tester.protocol, implicit=False))
    steps = []
    for index, given in enumerate(NEWCOMER_STEPS):
        tester.progress("Scoring newcomers", index / len(NEWCOMER_STEPS))
        steps.append(_step(tester if given == NEWCOMER_STEPS[-1] else brief, rows, given))
    return steps


def _step(tester: Tester, rows: pl.DataFrame, count: int) -> Step:
    model, protocol, users = tester.model, tester.protocol, IdMap.of(rows["user"])
    given = rows.filter(pl.col("turn") < count, pl.col("row") >= 0)
    rest = rows.filter(pl.col("turn") >= count).select("user", "item", "rating")
    predicted, picks = [], []
    for (user,), own in rest.group_by("user", maintain_order=True):
        told, taste = given.filter(user=user), model.taste(name=user)
        if model.scale:
            ratings = told.drop_nulls().select("item", pl.col("rating").clip(*model.scale))
            taste.rate_many(dict(ratings.rows()))
        taste.mark_seen(*told["item"])
        if model.scale:
            predicted.append(taste.predict(own.drop_nulls()["item"])["prediction", "low", "high"])
        picks.append(taste.recommend(protocol.k, **protocol.list_options)["user", "rank", "item"])

    predictions, ours = None, pl.concat(picks)
    if model.scale and rest["rating"].count():
        predictions = with_baselines(model.events, rest.drop_nulls().hstack(pl.concat(predicted)))
        predictions = predictions.with_columns(user_ratings=count)
    cells = users.rows(given["user"]), given["row"].to_numpy()
    known = csr_array((np.ones(len(given)), cells), (len(users), len(model.items)))
    cases = Cases.of(model.events, users.ids, known, relevant(rest, model.scale), protocol.among)
    baselines = tester.baselines(popular_lists(model.events, cases, protocol.k), cases)
    famous = model.items.sort("users", descending=True, maintain_order=True).head(BESTSELLERS)
    share = len(ours.join(famous, on="item")) / max(len(ours), 1)
    return Step(count, Trial(len(rest), predictions, tester.judge(ours, cases), *baselines), share)
