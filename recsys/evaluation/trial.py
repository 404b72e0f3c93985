"""What a Recommender and the baselines deliver for some test ratings, before it is summed up."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.completion.biases import baseline_predictions
from recsys.dataset.scale import liked_threshold
from recsys.evaluation.metrics import ndcg
from recsys.recommender import Recommender

LENGTH = 10


@dataclass(frozen=True)
class Lists:
    ndcg: np.ndarray
    """For each user who has a liked test rating."""
    recall: np.ndarray
    catalogue_coverage: float


@dataclass(frozen=True)
class Trial:
    predictions: pl.DataFrame
    """The test ratings with `prediction`, `low`, `high`, each baseline, and the training counts."""
    lists: Lists
    popular_lists: Lists


def run_trial(model: Recommender, test: pl.DataFrame) -> Trial:
    """Ask the model only what `predict` and `recommend` would."""
    guesses = model.predict(test.select("user", "item")).select("prediction", "low", "high")
    judged = test.filter(pl.col("user").is_in(model.users.implode()))
    picks = pl.concat(frame.select("user", "rank", "item") for frame in model.recommend_all(LENGTH))
    popular = popular_picks(model, model.users, model.ratings.matrix)
    return Trial(
        with_baselines(model, test.hstack(guesses)),
        judge(model, picks, judged),
        judge(model, popular, judged),
    )


def with_baselines(model: Recommender, test: pl.DataFrame) -> pl.DataFrame:
    matrix = model.ratings.matrix
    users, items = (
        model.events.user_ids.rows(test["user"]),
        model.events.catalogue.ids.rows(test["item"]),
    )
    baselines = baseline_predictions(matrix, users, items)
    return test.with_columns(
        **{name: np.clip(guess, *model.scale) for name, guess in baselines.items()},
        user_ratings=np.append(np.diff(matrix.indptr), 0)[users],
        item_ratings=np.append(model.items["ratings"], 0)[items],
    )


def popular_picks(model: Recommender, users: Iterable[str], seen: csr_array) -> pl.DataFrame:
    """The most rated items that each user has not seen."""
    order = np.argsort(-model.items["ratings"].to_numpy(), kind="stable")
    places, lists = np.argsort(order), []
    for watched in np.split(places[seen.indices], seen.indptr[1:-1]):
        free = np.ones(min(len(watched) + LENGTH, len(order)), bool)
        free[watched[watched < len(free)]] = False
        lists.append(order[np.flatnonzero(free)[:LENGTH]])
    lengths = [len(picks) for picks in lists]
    return pl.DataFrame(
        {
            "user": pl.Series(users).gather(np.arange(len(lists)).repeat(lengths)),
            "rank": np.concatenate([np.arange(length) + 1 for length in lengths]),
            "item": model.items["item"].gather(np.concatenate(lists)),
        }
    )


def judge(model: Recommender, picks: pl.DataFrame, test: pl.DataFrame) -> Lists:
    liked = test.filter(pl.col("rating") >= liked_threshold(model.scale))
    users = liked.group_by("user").len().sort("user").with_row_index()
    found = picks.join(liked, on=["user", "item"]).join(users, on="user")
    hits = np.zeros((len(users), LENGTH))
    hits[found["index"].to_numpy(), found["rank"].to_numpy() - 1] = 1
    relevant = users["len"].to_numpy().astype(np.int64)
    coverage = picks["item"].n_unique() / len(model.items)
    return Lists(ndcg(hits, relevant), hits.sum(axis=1) / relevant, coverage)
