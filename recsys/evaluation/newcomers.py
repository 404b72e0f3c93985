"""Users who were left out of training, and give their ratings a few at a time."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.dataset.events import Events
from recsys.dataset.ids import IdMap
from recsys.dataset.splits import HELD_SHARE
from recsys.errors import RecsysError
from recsys.evaluation.trial import LENGTH, Trial, judge, popular_picks, with_baselines
from recsys.progress import Progress
from recsys.recommender import Recommender

STEPS = (0, 1, 3, 5, 10, 20)
MOST_USERS = 600


def held_out(ratings: Events, seed: int) -> np.ndarray:
    """All the ratings of a tenth of the users, drawn from those who have enough."""
    counts = np.diff(ratings.matrix.indptr)
    able = np.flatnonzero(counts > STEPS[-1])
    if len(able) < 2:
        raise RecsysError(
            f"Testing newcomers takes users with over {STEPS[-1]} ratings, and there are "
            f"{len(able)}. Use --split random."
        )
    number = min(MOST_USERS, len(able) // 2, 1 + int(HELD_SHARE * len(counts)))
    chosen = np.random.default_rng(seed).choice(able, number, replace=False)
    return np.isin(np.arange(len(counts)), chosen).repeat(counts)


def run_steps(model: Recommender, test: pl.DataFrame, seed: int, progress: Progress) -> list[Trial]:
    """A trial for each of `STEPS`: that many random ratings are given, and the others scored."""
    shuffled = test[np.random.default_rng(seed).permutation(len(test))]
    rows = shuffled.sort("user", maintain_order=True).with_columns(
        turn=pl.int_range(pl.len()).over("user"),
    )
    rows = rows.with_columns(row=model.events.catalogue.ids.rows(rows["item"]))
    trials = []
    for index, step in enumerate(STEPS):
        progress("Scoring newcomers", index / len(STEPS))
        trials.append(_trial(model, rows, step))
    progress("Scoring newcomers", 1)
    return trials


def _trial(model: Recommender, rows: pl.DataFrame, step: int) -> Trial:
    users = rows["user"].unique().sort()
    given = rows.filter(pl.col("turn") < step, pl.col("row") >= 0)
    rest = rows.filter(pl.col("turn") >= step).select("user", "item", "rating")
    guesses, picks = [], []
    for (user,), own in rest.group_by("user", maintain_order=True):
        told = given.filter(user=user).select("item", pl.col("rating").clip(*model.scale))
        taste = model.taste()
        taste.rate_many(dict(told.rows()))
        guesses.append(taste.predict(own["item"]).select("prediction", "low", "high"))
        picks.append(taste.recommend(LENGTH).select("rank", "item", user=pl.lit(user)))
    cells = IdMap(users).rows(given["user"]), given["row"].to_numpy()
    seen = csr_array((np.ones(len(given)), cells), (len(users), len(model.items)))
    return Trial(
        with_baselines(model, rest.hstack(pl.concat(guesses))).with_columns(user_ratings=step),
        judge(model, pl.concat(picks), rest),
        judge(model, popular_picks(model, users, seen), rest),
    )
