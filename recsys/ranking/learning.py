"""Fitting will-watch, with its penalties and its mix chosen on held-out ratings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.linalg import lapack
from scipy.sparse import csr_array, csr_matrix

from recsys.data.ratings import masked
from recsys.linalg import slabs
from recsys.linalg.blocks import LocalRows, multiply
from recsys.linalg.threads import parallel, spans, thread_count
from recsys.progress import Progress
from recsys.ranking.top import largest
from recsys.ranking.watch import CONFIDENCE, WillWatch, pattern_of, popularity_of
from recsys.validation.metrics import ndcg
from recsys.validation.search import descend
from recsys.validation.splits import for_validation

ALS_FACTORS = 64
TRIAL_ITERATIONS, FINAL_ITERATIONS = 6, 12
EASE_ITEMS = 3000
EASE_SHARES = (0.5, 0.7, 0.85, 0.3)
JUDGED_PLACES = 50
"""Trials are judged on longer lists than people see, because ten places are too noisy."""
JUDGED_USERS, JUDGED_CELLS = 3000, 50_000_000


@dataclass(frozen=True)
class Tuning:
    als_penalty: float = 32.0
    ease_penalty: float = 300.0
    ease_share: float = 0.5


def learn(matrix: csr_array, liked: float, seed: int, progress: Progress) -> WillWatch:
    """Tune on a validation split, where a held-out rating from `liked` up is a hit; then refit."""
    tuning = _tune(matrix, liked, seed, lambda done: progress("Tuning the lists", done))
    progress("Fitting the lists", 0)
    pattern, popularity = pattern_of(matrix), popularity_of(matrix)
    users, items = fit_als(pattern, tuning.als_penalty, FINAL_ITERATIONS, seed)
    progress("Fitting the lists", 0.7)
    covered = _most_rated(popularity)
    ease = slabs.cut(fit_ease(_gram(pattern[:, covered]), tuning.ease_penalty))
    order = np.concatenate([covered, np.setdiff1d(np.arange(len(items)), covered)])
    progress("Fitting the lists", 1)
    return WillWatch(
        order, popularity[order], users, items[order], tuning.als_penalty, ease, tuning.ease_share
    )


def fit_als(
    pattern: csr_array, penalty: float, iterations: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The users' and the items' factors."""
    model = AlternatingLeastSquares(
        factors=min(ALS_FACTORS, *pattern.shape),
        regularization=penalty,
        alpha=CONFIDENCE,
        iterations=iterations,
        num_threads=thread_count(),
        random_state=seed,
    )
    # With the sides swapped, the users are solved last and so agree with `WillWatch.fold_in`.
    model.fit(csr_matrix(pattern.T), show_progress=False)
    return model.item_factors, model.user_factors


def fit_ease(gram: np.ndarray, penalty: float) -> np.ndarray:
    """Column j is the ridge regression of item j on all the others (Steck, 2019)."""
    normal = gram.copy()
    normal.flat[:: len(gram) + 1] += max(penalty, 1e-6 * gram.trace())  # as low as float32 can go
    root, _ = lapack.spotrf(normal.T, lower=True, overwrite_a=True)
    half, _ = lapack.spotri(root, lower=True, overwrite_c=True)
    weights = half + half.T
    weights /= -half.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def _tune(matrix: csr_array, liked: float, seed: int, report: Callable[[float], None]) -> Tuning:
    held = for_validation(matrix.nnz, seed)[0]
    pattern = pattern_of(masked(matrix, ~held))
    hits = pattern_of(masked(matrix, held & (matrix.data >= liked)))
    users = np.flatnonzero((np.diff(hits.indptr) > 0) & (np.diff(pattern.indptr) > 0))
    if not len(users):
        return Tuning()
    most = min(JUDGED_USERS, 1 + JUDGED_CELLS // matrix.shape[1])
    users = np.random.default_rng(seed).permutation(users)[:most]
    seen, hits = pattern[users], hits[users]
    covered = _most_rated(popularity_of(pattern))
    gram, history = _gram(pattern[:, covered]), LocalRows(seen[:, covered])

    @cache
    def als(penalty: float) -> tuple[np.ndarray, np.ndarray]:
        report(min(0.15 * als.cache_info().currsize, 0.6))
        user_factors, item_factors = fit_als(pattern, penalty, TRIAL_ITERATIONS, seed)
        return user_factors[users], item_factors

    @cache
    def ease(penalty: float) -> np.ndarray:
        report(min(0.6 + 0.1 * ease.cache_info().currsize, 0.9))
        return multiply(history, fit_ease(gram, penalty))

    def loss(als_penalty: float, ease_penalty: float | None, share: float) -> float:
        left, right = als(als_penalty)
        near = None if ease_penalty is None else ease(ease_penalty)

        def gain(rows: slice) -> float:
            scores = (1 - share) * left[rows] @ right.T
            if near is not None:
                scores[:, covered] += share * near[rows]
            scores[seen[rows].nonzero()] = -np.inf
            found = np.take_along_axis(hits[rows].toarray(), largest(scores, JUDGED_PLACES), axis=1)
            return float(ndcg(found, np.diff(hits[rows].indptr)).sum())

        return -sum(parallel(gain, spans(len(users), 128)))

    usual = Tuning()
    als_penalty = descend(lambda value: loss(value, None, 0), usual.als_penalty, step=1.6)
    ease_penalty = descend(lambda value: loss(als_penalty, value, 1), usual.ease_penalty, step=2.5)
    share = min(EASE_SHARES, key=lambda value: loss(als_penalty, ease_penalty, value))
    report(1)
    return Tuning(als_penalty, ease_penalty, share)


def _most_rated(popularity: np.ndarray) -> np.ndarray:
    return np.sort(np.argsort(-popularity, kind="stable")[:EASE_ITEMS])


def _gram(pattern: csr_array) -> np.ndarray:
    """How many users rated each pair of items, summed over a few thousand users at a time."""
    gram = np.zeros((pattern.shape[1],) * 2, np.float32)
    for users in spans(pattern.shape[0], 4096):
        gram += multiply(LocalRows(pattern[users].T.tocsr()), pattern[users].toarray())
    return gram
