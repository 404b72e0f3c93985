"""Why recsys has an ALS of its own: its CPU time beside `implicit`'s, for the same objective."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from benchmarks import peers
from benchmarks.measure import Split, print_markdown
from recsys import EvaluationProtocol, load_ratings
from recsys.compute.slabs import WIDTH
from recsys.compute.threads import using_threads
from recsys.evaluation.cases import of_users
from recsys.evaluation.judging import accuracy
from recsys.lists.signals.als import CONFIDENCE, PENALTY, fit_als

ITERATIONS = (3, 5, 10)
REPEATS = 3


def run(split: Split) -> None:
    train, test = split.load()
    wanted = of_users(train, load_ratings(test, like=train), EvaluationProtocol()).wanted
    pattern = train.interactions
    had = np.count_nonzero(np.diff(pattern.indptr)), len(np.unique(pattern.indices))
    penalty = PENALTY * sum((pattern.nnz / count) ** 0.5 for count in had)
    settings: dict[str, Any] = {"factors": WIDTH, "alpha": CONFIDENCE, "num_threads": 1}
    settings["regularization"] = penalty

    def ours() -> tuple[np.ndarray, np.ndarray]:
        with using_threads(1):
            als = fit_als(pattern, pattern.shape[1], 0, None)
            return als.fold_in(pattern.indptr, pattern.indices)[0], als.factors

    def theirs(iterations: int) -> tuple[np.ndarray, np.ndarray]:
        als = peers.implicit(train, iterations=iterations, **settings)[0]
        return als.user_factors, als.item_factors

    scorer = peers.implicit(train, iterations=1, **settings)[0]

    def row(name: str, fit: Callable[[], Any]) -> tuple[str, float, float]:
        seconds = []
        for _ in range(REPEATS):
            start = time.process_time()
            scorer.user_factors, scorer.item_factors = fit()
            seconds.append(time.process_time() - start)
        items = scorer.recommend(np.arange(pattern.shape[0]), csr_matrix(pattern))[0]
        users, ranks = np.indices(items.shape).reshape(2, -1)
        picks = pl.DataFrame([train.users[users], train.items["item"][items.ravel()]])
        ndcg = accuracy(picks.with_columns(rank=ranks + 1), wanted, 10)[0].mean()
        return name, min(seconds), ndcg

    def rows() -> Iterator[tuple[str, ...]]:
        own = row("recsys", ours)
        others = (row(f"`implicit`, {n} iterations", partial(theirs, n)) for n in ITERATIONS)
        for name, seconds, ndcg in (own, *others):
            yield name, f"{seconds:.2f}", f"{seconds / own[1]:.1f}", f"{ndcg:.4f}"

    print_markdown([f"{WIDTH} factors, one thread", "CPU seconds", "Over ours", "NDCG@10"], rows())
