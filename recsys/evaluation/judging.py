"""How good predictions and lists are, whoever made them. A list is rows of user, rank and item."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from recsys.recommender import Recommender


@dataclass(frozen=True)
class ListScores:
    ndcg: np.ndarray
    """For each user who has a relevant test item, in the order of their ids."""
    recall: np.ndarray
    novelty: np.ndarray
    """For each list, the mean of −log₂ of the share of users who had each pick."""
    catalogue_coverage: float


def judge(model: Recommender, picks: pl.DataFrame, wanted: pl.DataFrame, k: int) -> ListScores:
    picks = picks.filter(pl.col("rank") <= k).select("user", "rank", "item")
    known = picks.join(model.items.select("item", "users"), on="item", maintain_order="left")
    surprise = ((len(model.users) + 1) / (pl.col("users") + 1)).log(2).mean()
    novelty = known.group_by("user", maintain_order=True).agg(novelty=surprise)["novelty"]
    coverage = known["item"].n_unique() / len(model.items)
    return ListScores(*accuracy(picks, wanted, k), novelty.to_numpy(), coverage)


def accuracy(picks: pl.DataFrame, wanted: pl.DataFrame, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The NDCG and the recall of each user who wants something, from lists of at most `k`."""
    users = wanted.group_by("user").len().sort("user").with_row_index()
    found = picks.join(wanted, on=["user", "item"]).join(users, on="user")
    hits = np.zeros((len(users), k))
    hits[found["index"].to_numpy(), found["rank"].to_numpy() - 1] = 1
    counts = users["len"].to_numpy().astype(np.int64)
    return ndcg(hits, counts), hits.sum(axis=1) / counts


def ranked(picks: pl.DataFrame) -> pl.DataFrame:
    """Picks that are in order, with each user's ranks counted afresh."""
    return picks.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user"))


def mean_and_error(values: np.ndarray) -> tuple[float, float]:
    return float(values.mean()), float(values.std() / np.sqrt(max(len(values) - 1, 1)))


def rmse_and_error(errors: np.ndarray) -> tuple[float, float]:
    square, error = mean_and_error(np.square(errors))
    return square**0.5, error / (2 * square**0.5) if square else 0.0


def ndcg(hits: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    """For each list: a row of `hits` by position, and how many `relevant` items there were."""
    discount = 1 / np.log2(np.arange(hits.shape[1]) + 2)
    return hits @ discount / discount.cumsum()[np.minimum(relevant, len(discount)) - 1]
