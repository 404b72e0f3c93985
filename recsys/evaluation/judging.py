"""How good some lists are, whoever made them. A list is rows of `user`, `rank` and `item`."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from recsys.dataset.scale import liked_threshold
from recsys.evaluation.metrics import ndcg
from recsys.recommender import Recommender


@dataclass(frozen=True)
class Verdict:
    ndcg: np.ndarray
    """For each user who has a relevant test item, in the order of their ids."""
    recall: np.ndarray
    novelty: np.ndarray
    """For each list, the mean of −log₂ of the share of users who had each pick."""
    catalogue_coverage: float


def relevant(model: Recommender, test: pl.DataFrame, had: pl.DataFrame | None) -> pl.DataFrame:
    """The test pairs that a list should find: liked, or never rated; and not among those `had`."""
    pairs = test.select("user", "item").unique()
    if model.scale and "rating" in test.columns:
        rated = test.drop_nulls("rating").unique(["user", "item"], keep="last")
        unliked = rated.filter(pl.col("rating") < liked_threshold(model.scale))
        pairs = pairs.join(unliked, on=["user", "item"], how="anti")
    return pairs if had is None else pairs.join(had, on=["user", "item"], how="anti")


def judge(model: Recommender, picks: pl.DataFrame, wanted: pl.DataFrame, k: int) -> Verdict:
    picks = picks.filter(pl.col("rank") <= k)
    users = wanted.group_by("user").len().sort("user").with_row_index()
    found = picks.join(wanted, on=["user", "item"]).join(users, on="user")
    hits = np.zeros((len(users), k))
    hits[found["index"].to_numpy(), found["rank"].to_numpy() - 1] = 1
    counts = users["len"].to_numpy().astype(np.int64)
    known = picks.join(model.items.select("item", "users"), on="item", maintain_order="left")
    surprise = ((len(model.users) + 1) / (pl.col("users") + 1)).log(2).mean()
    novelty = known.group_by("user", maintain_order=True).agg(novelty=surprise)["novelty"]
    coverage = known["item"].n_unique() / len(model.items)
    return Verdict(ndcg(hits, counts), hits.sum(axis=1) / counts, novelty.to_numpy(), coverage)
