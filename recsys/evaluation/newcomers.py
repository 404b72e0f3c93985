"""Users who were left out of training, and give their events a few at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.dataset.events import Events
from recsys.dataset.ids import IdMap
from recsys.dataset.splits import HELD_SHARE
from recsys.errors import RecsysError
from recsys.evaluation.baselines import first_unseen, with_baselines
from recsys.evaluation.judging import judge, relevant
from recsys.evaluation.scores import summarise
from recsys.evaluation.trial import Asked, Trial
from recsys.progress import Progress
from recsys.recommender import Recommender

STEPS = (0, 1, 3, 5, 10, 20)
MOST_USERS = 600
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


def held_out(events: Events, seed: int) -> np.ndarray:
    """All the events of a tenth of the users, drawn from those who have enough."""
    counts = np.diff(events.interactions.indptr)
    able = np.flatnonzero(counts > STEPS[-1])
    if len(able) < 2:
        raise RecsysError(
            f"Testing newcomers takes users with over {STEPS[-1]} items; there are {len(able)}.",
            split="Choose another",
        )
    number = min(MOST_USERS, len(able) // 2, 1 + int(HELD_SHARE * len(counts)))
    chosen = np.random.default_rng(seed).choice(able, number, replace=False)
    return np.isin(events.histories.owners, chosen)


def run_steps(
    model: Recommender, test: Events, asked: Asked, seed: int, progress: Progress
) -> list[Step]:
    """For each of `STEPS`, that many random items are given, and the others scored."""
    rows = (
        test.frame()
        .select("user", "item")
        .with_columns(pl.Series("rating", test.rows.ratings, nan_to_null=True))
    )
    rows = (
        rows.group_by("user", "item")
        .agg(pl.col("rating").last(ignore_nulls=True))
        .sort("user", "item")
    )
    shuffled = rows[np.random.default_rng(seed).permutation(len(rows))]
    rows = shuffled.sort("user", maintain_order=True).with_columns(
        turn=pl.int_range(pl.len()).over("user")
    )
    rows = rows.with_columns(row=model.events.catalogue.ids.rows(rows["item"]))
    steps = []
    for index, given in enumerate(STEPS):
        progress("Scoring newcomers", index / len(STEPS))
        steps.append(_step(model, rows, given, asked))
    progress("Scoring newcomers", 1)
    return steps


def _step(model: Recommender, rows: pl.DataFrame, count: int, asked: Asked) -> Step:
    users = IdMap.of(rows["user"])
    given = rows.filter(pl.col("turn") < count, pl.col("row") >= 0)
    rest = rows.filter(pl.col("turn") >= count).select("user", "item", "rating")
    guesses, picks = [], []
    for (user,), own in rest.group_by("user", maintain_order=True):
        told, taste = given.filter(user=user), model.taste(name=user)
        if model.scale:
            ratings = told.drop_nulls().select("item", pl.col("rating").clip(*model.scale))
            taste.rate_many(dict(ratings.rows()))
        taste.mark_seen(*told["item"])
        if model.scale:
            guesses.append(
                taste.predict(own.drop_nulls()["item"]).select("prediction", "low", "high")
            )
        found = taste.recommend(asked.k, order=asked.order, among=asked.among)
        picks.append(found.select("user", "rank", "item"))

    cells = users.rows(given["user"]), given["row"].to_numpy()
    seen = csr_array((np.ones(len(given)), cells), (len(users), len(model.items)))
    order = np.argsort(-model.items["users"].to_numpy(), kind="stable")
    lists = {
        "model": pl.concat(picks),
        "popularity": first_unseen(model.events, order, users.ids, seen, asked.k),
    }
    wanted, predictions = relevant(model, rest, None), None
    if model.scale and rest["rating"].count():
        predictions = with_baselines(model.events, rest.drop_nulls().hstack(pl.concat(guesses)))
        predictions = predictions.with_columns(user_ratings=count)
    verdicts = {name: judge(model, found, wanted, asked.k) for name, found in lists.items()}
    famous = lists["model"]["item"].is_in(model.items["item"].gather(order[:BESTSELLERS]).implode())
    return Step(
        count, Trial(len(rest), predictions, verdicts), int(famous.sum()) / max(len(famous), 1)
    )
