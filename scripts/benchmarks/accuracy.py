"""Our default model beside the peers, on one split."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from benchmarks import peers
from benchmarks.measure import Split, print_markdown
from recsys import EvaluationProtocol, Events, Recommender, evaluate, load_ratings
from recsys.evaluation.cases import of_users
from recsys.evaluation.judging import judge

Row = tuple[str, str, str, str]


def run(split: Split, with_myfm: bool, again: bool, unseen: bool) -> None:
    train, test = split.load()
    model = Recommender.fit(train)
    among = model.items.filter(users=0)["item"] if unseen else None
    own = evaluate(model, test, again=again, among=among)
    rows = [_row(f"recsys, rank {model.rank}, order {own['order']}", own)]
    rows += [_row(name.replace("_", " "), scores) for name, scores in own["baselines"].items()]

    def everyone() -> Iterator[Row]:
        yield from rows
        if train.scale:
            yield from _rating_peers(train, test, with_myfm)
        if not unseen:
            yield from _list_peers(model, test, again)

    print_markdown(["Model", "RMSE", "NDCG@10", "In 80% interval"], everyone())


def _row(name: str, scores: dict[str, Any]) -> Row:
    def figure(key: str, form: str) -> str:
        return "" if scores.get(key) is None else format(scores[key], form)

    return name, figure("rmse", ".4f"), figure("ndcg10", ".4f"), figure("coverage80", ".1%")


def _rating_peers(train: Events, test: pl.DataFrame, with_myfm: bool) -> Iterator[Row]:
    def rmse(fit: peers.Fit) -> float:
        return peers.rmse(fit(), train, test)

    yield _row("recsys, plain", {"rmse": rmse(peers.ours(train, plain=True))})
    yield _row("Surprise SVD", {"rmse": rmse(peers.surprise(train))})
    yield _row("cmfrec", {"rmse": rmse(peers.cmfrec(train))})
    tuned = (peers.CMFREC_TUNED | {"lambda_": x} for x in (0.065, 0.12, 0.2, 0.5))
    lowest = min(rmse(peers.cmfrec(train, **settings)) for settings in tuned)
    yield _row("cmfrec, best of 4 on the test ratings", {"rmse": lowest})
    if with_myfm:
        rank = 32 if len(train) > 500_000 else 10
        yield _row("myFM", {"rmse": rmse(peers.myfm(train, rank))})
        if train.dated:
            yield _row("myFM, with days", {"rmse": rmse(peers.myfm(train, rank, days=True))})


def _list_peers(model: Recommender, test: pl.DataFrame, again: bool) -> Iterator[Row]:
    train = model.events
    wanted = of_users(train, load_ratings(test, like=train), EvaluationProtocol(again=again)).wanted

    def ndcg(**settings: Any) -> float:
        als, pattern = peers.implicit(train, **settings)
        items = als.recommend(np.arange(len(train.users)), pattern, 10, not again)[0]
        users, places = np.indices(items.shape)
        picks = {
            "user": train.users.gather(users.ravel()),
            "rank": places.ravel() + 1,
            "item": train.items["item"].gather(items.ravel()),
        }
        return judge(model, pl.DataFrame(picks).unique(["user", "item"]), wanted, 10).ndcg.mean()

    yield _row("implicit ALS", {"ndcg10": ndcg()})
    grid = [*product((False, True), (10, 30, 90), (1, 3, 8))]
    if not train.scale:
        grid = [*product((False,), (10, 90), (3, 20))]
    best = max(
        ndcg(by_rating=weigh, factors=64, regularization=penalty, alpha=alpha)
        for weigh, penalty, alpha in grid
    )
    yield _row(f"implicit ALS, best of {len(grid)} on the test events", {"ndcg10": best})
