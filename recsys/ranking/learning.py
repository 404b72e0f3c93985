"""Fitting will-watch, with its penalties and its mix chosen on held-out ratings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.linalg import lapack
from scipy.sparse import csr_array, csr_matrix

from recsys.completion.search import descend
from recsys.compute import slabs
from recsys.compute.blocks import Block, LocalRows, multiply
from recsys.compute.cooccurrence import Cooccurrence
from recsys.compute.threads import parallel, spans, thread_count
from recsys.dataset.events import Events
from recsys.dataset.history import masked
from recsys.dataset.scale import liked_threshold
from recsys.dataset.splits import for_validation
from recsys.evaluation.metrics import mean_and_error, ndcg
from recsys.progress import Progress
from recsys.ranking.interactions import (
    CONFIDENCE,
    InteractionModel,
    by_popularity,
    pattern_of,
    popularity_of,
)
from recsys.ranking.top import largest
from recsys.settings import Settings

ALS_FACTORS = 64
ALS_PENALTY = 32.0
FIRST_ITERATIONS, TRIAL_ITERATIONS, FINAL_ITERATIONS = 3, 2, 4
"""Each stage of ALS starts from the one before."""
EASE_ITEMS, TRIAL_EASE_ITEMS = 3000, 2000
EASE_SHARES = (0.7, 0.4, 0.9)
SURENESS = 2.0
"""A trial must beat the usual value by this many standard errors, or tuning chases noise."""
JUDGED_PLACES = 50
"""Trials are judged on longer lists than people see, because ten places are too noisy."""
JUDGED_USERS, JUDGED_CELLS = 2000, 50_000_000

Pair = tuple[np.ndarray, np.ndarray]
"""The users' factors and the items'."""


@dataclass(frozen=True)
class Tuning:
    als_penalty: float
    ease_penalty: float
    ease_share: float
    start: Pair | None = None


def fit_interactions(
    events: Events, together: Cooccurrence, settings: Settings, progress: Progress
) -> InteractionModel:
    if not settings.ranking:
        return by_popularity(events.interactions)
    if events.scale is None:
        return learn(events.interactions, 1, settings.seed, progress)
    return learn(events.matrix, liked_threshold(events.scale), settings.seed, progress)


def learn(matrix: csr_array, liked: float, seed: int, progress: Progress) -> InteractionModel:
    """Tune on a validation split, where a held-out rating from `liked` up is a hit; then refit."""
    tuning = _tune(matrix, liked, seed, lambda done: progress("Tuning the lists", done))
    progress("Fitting the lists", 0)
    pattern, popularity = pattern_of(matrix), popularity_of(matrix)
    users, items = Als(pattern, seed).fit(tuning.als_penalty, FINAL_ITERATIONS, tuning.start)
    progress("Fitting the lists", 0.6)
    covered = _most_rated(popularity, EASE_ITEMS)
    ease = slabs.cut(fit_ease(_gram(pattern[:, covered]), tuning.ease_penalty))
    order = np.concatenate([covered, np.setdiff1d(np.arange(len(items)), covered)])
    progress("Fitting the lists", 1)
    return InteractionModel(
        order, popularity[order], users, items[order], tuning.als_penalty, ease, tuning.ease_share
    )


class Als:
    """`implicit`'s ALS with the sides swapped, so that the users are solved last."""

    def __init__(self, pattern: csr_array, seed: int) -> None:
        self._swapped, self._seed = csr_matrix(pattern.T), seed

    def fit(self, penalty: float, iterations: int, start: Pair | None = None) -> Pair:
        model = AlternatingLeastSquares(
            factors=min(ALS_FACTORS, *self._swapped.shape),
            regularization=penalty,
            alpha=CONFIDENCE,
            iterations=iterations,
            num_threads=thread_count(),
            random_state=self._seed,
        )
        model.cg_steps = 2
        if start:
            model.item_factors, model.user_factors = (factors.copy() for factors in start)
        model.fit(self._swapped, show_progress=False)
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
    usual = Tuning(ALS_PENALTY, matrix.nnz**0.5, EASE_SHARES[0])
    held = for_validation(matrix.nnz, seed)[0]
    pattern = pattern_of(masked(matrix, ~held))
    hits = pattern_of(masked(matrix, held & (matrix.data >= liked)))
    users = np.flatnonzero((np.diff(hits.indptr) > 0) & (np.diff(pattern.indptr) > 0))
    if not len(users):
        return usual
    most = min(JUDGED_USERS, 1 + JUDGED_CELLS // matrix.shape[1])
    users = np.random.default_rng(seed).permutation(users)[:most]

    # The items that EASE covers come first, so that its scores are added to one run of columns.
    covered = _most_rated(popularity_of(pattern), TRIAL_EASE_ITEMS)
    order = np.concatenate([covered, np.setdiff1d(np.arange(matrix.shape[1]), covered)])
    seen, hits = (cells[users][:, order].astype(bool).toarray() for cells in (pattern, hits))
    gram, history = _gram(pattern[:, covered]), LocalRows(pattern[users][:, covered])
    solver = Als(pattern, seed)
    first = solver.fit(usual.als_penalty, FIRST_ITERATIONS)

    @cache
    def als(penalty: float) -> Pair:
        report(min(0.25 + 0.12 * als.cache_info().currsize, 0.7))
        return solver.fit(penalty, TRIAL_ITERATIONS, first)

    @cache
    def ease(penalty: float) -> np.ndarray:
        report(min(0.7 + 0.06 * ease.cache_info().currsize, 0.9))
        return multiply(history, fit_ease(gram, penalty))

    @cache
    def gains(als_penalty: float, ease_penalty: float, share: float) -> np.ndarray:
        """Each judged user's NDCG."""
        left, right = als(als_penalty)
        left, right = (1 - share) * left[users], right[order]
        near = ease(ease_penalty) if share else None

        def gain(rows: slice) -> np.ndarray:
            scores = left[rows] @ right.T
            if near is not None:
                scores[:, : len(covered)] += share * near[rows]
            scores[seen[rows]] = -np.inf
            found = np.take_along_axis(hits[rows], largest(scores, JUDGED_PLACES), axis=1)
            return ndcg(found, np.count_nonzero(hits[rows], axis=1))

        return np.concatenate(parallel(gain, spans(len(users), 128)))

    loss = _shortfall(lambda x: gains(x, 0, 0), usual.als_penalty)
    als_penalty = descend(loss, usual.als_penalty, step=1.6)
    loss = _shortfall(lambda x: gains(als_penalty, x, usual.ease_share), usual.ease_penalty)
    ease_penalty = descend(loss, usual.ease_penalty, step=2.5)
    loss = _shortfall(lambda x: gains(als_penalty, ease_penalty, x), usual.ease_share)
    share = min(EASE_SHARES, key=loss)
    report(1)
    return Tuning(als_penalty, ease_penalty, share, als(als_penalty))


def _shortfall(gains: Callable[[float], np.ndarray], usual: float) -> Callable[[float], float]:
    """A loss that is negative only for a value that surely beats the usual one."""

    def loss(value: float) -> float:
        mean, error = mean_and_error(gains(value) - gains(usual))
        return SURENESS * error - mean

    return loss


def _most_rated(popularity: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argsort(-popularity, kind="stable")[:count])


def _gram(pattern: csr_array) -> np.ndarray:
    """How many users rated each pair of items, a slab of columns at a time."""
    raters, columns = Block.of(pattern.T.tocsr()), pattern.tocsc()
    gram = np.empty((len(raters), len(raters)), np.float32)

    def fill(strip: slice) -> None:
        product = raters.times(slabs.cut(columns[:, strip].toarray(order="C")), raters.values)
        gram[:, strip] = product[0, :, : strip.stop - strip.start]

    parallel(fill, spans(len(gram), slabs.WIDTH))
    return gram
