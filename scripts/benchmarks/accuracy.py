"""Our default model beside the peers, on one split."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from benchmarks import peers
from benchmarks.measure import Split, print_markdown
from recsys import Recommender, evaluate
from recsys.evaluation.trial import judge


def run(split: Split, with_myfm: bool) -> None:
    print_markdown(["Model", "RMSE", "NDCG@10", "In 80% interval"], _rows(split, with_myfm))


def _rows(split: Split, with_myfm: bool) -> Iterator[tuple[str, str, str, str]]:
    train, test = split.load()
    model = Recommender.fit(train)
    own = evaluate(model, test)
    yield (
        f"recsys, rank {model.rank}",
        f"{own['rmse']:.4f}",
        f"{own['ndcg10']:.3f}",
        f"{own['coverage80']:.1%}",
    )
    yield "Biases", f"{own['baselines']['biases']['rmse']:.4f}", "", ""
    yield "Popularity", "", f"{own['baselines']['popularity']['ndcg10']:.3f}", ""

    fits = {
        "Surprise SVD": peers.surprise(train),
        "cmfrec": peers.cmfrec(train),
    }
    if with_myfm:
        fits["myFM"] = peers.myfm(train, 32 if len(train) > 500_000 else 10)
    for name, fit in fits.items():
        yield name, f"{peers.rmse(fit(), train, test):.4f}", "", ""

    tuned = (
        peers.cmfrec(train, **peers.CMFREC_TUNED | {"lambda_": x}) for x in (0.065, 0.12, 0.2, 0.5)
    )
    lowest = min(peers.rmse(fit(), train, test) for fit in tuned)
    yield "cmfrec, best of 4 on the test ratings", f"{lowest:.4f}", "", ""

    judged = test.filter(pl.col("user").is_in(train.users.implode()))

    def ndcg(**settings: Any) -> float:
        users, places = np.indices((items := peers.implicit_lists(train, **settings)()).shape)
        picks = {
            "user": train.users.gather(users.ravel()),
            "rank": places.ravel() + 1,
            "item": train.items["item"].gather(items.ravel()),
        }
        return judge(model, pl.DataFrame(picks).unique(["user", "item"]), judged).ndcg.mean()

    yield "implicit ALS", "", f"{ndcg():.3f}", ""
    grid = product((False, True), (10, 30, 90), (1, 3, 8))
    best = max(
        ndcg(by_rating=weigh, factors=64, regularization=penalty, alpha=alpha)
        for weigh, penalty, alpha in grid
    )
    yield "implicit ALS, best of 18 on the test ratings", "", f"{best:.3f}", ""
