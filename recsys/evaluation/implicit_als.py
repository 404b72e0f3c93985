"""`implicit`'s ALS as a baseline: it is what a user would otherwise pick.

Its two settings that matter are chosen on a validation split of the training events, which is made
in the manner of the test's.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, csr_matrix

from recsys.completion.search import descend
from recsys.compute.threads import cores, one_blas_thread
from recsys.dataset.events import Events
from recsys.errors import RecsysError
from recsys.evaluation import held_out
from recsys.evaluation.cases import Cases, of_baskets, of_users, strengths
from recsys.evaluation.judging import accuracy, ranked
from recsys.options.evaluating import EvaluationProtocol

FACTORS = 64
ITERATIONS, TUNING_ITERATIONS = 10, 5
MOST_WORK, MOST_TUNING_WORK = 6_000_000, 600_000
"""Counted in events; past it, a sample of the users is fitted. An iteration takes about 0.3 CPU
seconds for each million."""
EVENTS_A_ROW = 20
"""Solving for a user or an item takes as long as this many of their events do."""
MOST_LISTS, MOST_TUNING_LISTS = 25_000, 5_000
MOST_SCORES = 1_000_000_000
"""Of lists times items. Past this or `MOST_LISTS`, a sample of the cases is answered."""


@dataclass(frozen=True)
class Answer:
    lists: pl.DataFrame
    wanted: pl.DataFrame
    """What the cases that were answered should find."""
    settings: dict[str, Any]
    """`implicit`'s own keywords, and the shares of the events and of the lists that it took on."""


def answer(
    train: Events, cases: Cases, protocol: EvaluationProtocol, seed: int, threads: int | None
) -> Answer:
    alpha, shrinkage = _tuned(train, protocol, seed, threads)
    sample = _sample(train, MOST_WORK, seed)
    some = _some(cases, MOST_LISTS, seed)
    matrix = _matrix(sample, protocol)
    settings = _settings(matrix, alpha, shrinkage) | {"iterations": ITERATIONS}
    lists = _lists(_fitted(matrix, settings, seed, threads), train, some, protocol.k)
    shares = {
        "share_of_events": len(sample) / len(train),
        "share_of_lists": len(some.names) / max(len(cases.names), 1),
    }
    return Answer(lists, some.wanted, settings | shares)


def scores(
    train: Events,
    settings: dict[str, Any],
    seed: int,
    threads: int | None,
    users: np.ndarray,
    items: np.ndarray,
) -> np.ndarray:
    """Some `users` × `items` of scores, by the `settings` of an `Answer`."""
    own = {name: value for name, value in settings.items() if not name.startswith("share_of_")}
    als = _fitted(strengths(_sample(train, MOST_WORK, seed)), own, seed, threads)
    with one_blas_thread():
        factors = als.recalculate_user(
            np.arange(len(users)), _for_implicit(strengths(train)[users])
        )
    return factors @ als.item_factors[items].T


def _tuned(
    train: Events, protocol: EvaluationProtocol, seed: int, threads: int | None
) -> tuple[float, float]:
    """The best confidence and shrinkage for NDCG, or the usual ones if nothing can be held out."""
    known, events = _matrix(train, protocol), _sample(train, MOST_TUNING_WORK, seed)
    # The sparser the data, the more an event must weigh against the empty cells.
    alpha, shrinkage = float(np.prod(_sides(known)) / max(known.nnz, 1)) ** 0.5 / 2 + 1, 1.0
    split = "time" if protocol.order == "score" and train.dated else "random"
    split = "basket" if protocol.split == "basket" else split
    protocol = replace(protocol, split=split, cutoff=None, among=None)
    try:
        [held] = held_out.masks(events, protocol, seed)
        rest, test = events.take(~held), events.take(held)
        if split == "basket":
            cases = of_baskets(rest, test, protocol, seed)[0]
        else:
            cases = of_users(rest, test, protocol)
    except RecsysError:
        return alpha, shrinkage
    cases, matrix = _some(cases, MOST_TUNING_LISTS, seed), _matrix(rest, protocol)

    @cache
    def loss(alpha: float, shrinkage: float) -> float:
        settings = _settings(matrix, alpha, shrinkage) | {"iterations": TUNING_ITERATIONS}
        lists = _lists(_fitted(matrix, settings, seed, threads), rest, cases, protocol.k)
        return -accuracy(lists, cases.wanted, protocol.k)[0].sum()

    alpha = descend(lambda value: loss(value, shrinkage), alpha, step=2.5, most_steps=2)
    return alpha, descend(lambda value: loss(alpha, value), shrinkage, step=2, most_steps=2)


def _sample(events: Events, most_work: int, seed: int) -> Events:
    work = len(events) + EVENTS_A_ROW * sum(_sides(events.interactions))
    return held_out.some_users(events, len(events) * most_work // work, seed)


def _sides(matrix: csr_array) -> tuple[int, int]:
    """How many of its rows, and of its columns, hold anything."""
    counts = np.diff(matrix.indptr), np.bincount(matrix.indices)
    return int(np.count_nonzero(counts[0])), int(np.count_nonzero(counts[1]))


def _matrix(events: Events, protocol: EvaluationProtocol) -> csr_array:
    """To complete baskets, it learns from baskets."""
    if protocol.split == "basket" and events.baskets is not None:
        return events.baskets
    return strengths(events)


def _settings(matrix: csr_array, alpha: float, shrinkage: float) -> dict[str, Any]:
    """The penalty goes with the top singular value of noise, so a sample's choice carries over."""
    noise = sum((matrix.nnz / max(count, 1)) ** 0.5 for count in _sides(matrix))
    penalty = float(shrinkage * alpha**0.5 * max(noise, 1))
    return {"factors": FACTORS, "alpha": alpha, "regularization": penalty}


def _fitted(matrix: csr_array, settings: dict[str, Any], seed: int, threads: int | None) -> Any:
    from implicit.cpu.als import AlternatingLeastSquares  # slow to import

    with one_blas_thread():
        als = AlternatingLeastSquares(**settings, num_threads=threads or cores(), random_state=seed)
        als.fit(_for_implicit(matrix), show_progress=False)
    return als


def _lists(als: Any, train: Events, cases: Cases, k: int) -> pl.DataFrame:
    rows, items = np.arange(len(cases.names)), np.flatnonzero(cases.allowed)
    found, scores = np.empty((2, len(rows), 0), int)
    if len(rows) and len(items):
        with one_blas_thread():
            als.user_factors = als.recalculate_user(rows, _for_implicit(cases.given))
            als.item_factors = als.item_factors[items]
            barred = _for_implicit(cases.barred[:, items])
            found, scores = als.recommend(rows, barred, min(k, len(items)))
    listed = scores > np.finfo(np.float32).min  # the score of a barred item
    users, picks = np.nonzero(listed)[0], items[found[listed]]
    return ranked(pl.DataFrame([cases.names.gather(users), train.items["item"].gather(picks)]))


def _some(cases: Cases, most: int, seed: int) -> Cases:
    most = min(most, MOST_SCORES // len(cases.allowed))
    if len(cases.names) <= most:
        return cases
    # Those who want something come first, as only they are scored.
    order = np.random.default_rng(seed).permutation(len(cases.names))
    scored = cases.names.is_in(cases.wanted["user"].implode()).to_numpy()[order]
    kept = order[np.argsort(~scored, kind="stable")[:most]]
    names = cases.names.gather(kept)
    wanted = cases.wanted.filter(pl.col("user").is_in(names.implode()))
    return Cases(names, cases.given[kept], cases.barred[kept], cases.allowed, wanted)


def _for_implicit(matrix: csr_array) -> csr_matrix:
    cells = matrix.data.astype(np.float32), matrix.indices.astype(np.int32), matrix.indptr
    return csr_matrix(cells, matrix.shape)
