"""Which ratings to hold out. Each split is a mask over the stored cells, true where held out."""

import numpy as np

HELD_SHARE = 0.1
FOLDS = 5
SMALL = 200_000
"""Up to this many ratings, one validation split would be too noisy, and folds are cheap."""
MOST_HELD = 500_000


def at_random(count: int, seed: int, share: float = HELD_SHARE) -> np.ndarray:
    held = np.zeros(count, bool)
    held[np.random.default_rng(seed).choice(count, max(1, round(share * count)), replace=False)] = (
        True
    )
    return held


def in_folds(count: int, seed: int, folds: int = FOLDS) -> list[np.ndarray]:
    fold = np.random.default_rng(seed).permutation(count) % folds
    return [fold == index for index in range(folds)]


def in_even_folds(starts: np.ndarray, seed: int) -> list[np.ndarray]:
    """Folds that share out each row's cells, so that none leaves a short row nearly empty."""
    rows = np.arange(len(starts) - 1).repeat(np.diff(starts))
    fold = np.argsort(np.lexsort((np.random.default_rng(seed).random(len(rows)), rows))) % FOLDS
    return [fold == index for index in range(FOLDS)]


def for_validation(count: int, seed: int) -> list[np.ndarray]:
    """Folds on small data, and one split on large data."""
    if count <= SMALL:
        return in_folds(count, seed)
    return [at_random(count, seed, min(HELD_SHARE, MOST_HELD / count))]


def latest(
    starts: np.ndarray, times: np.ndarray, seed: int, share: float = HELD_SHARE
) -> np.ndarray:
    """Each user's latest share, rounded up, but never their only event. Ties fall at random."""
    counts = np.diff(starts)
    users = np.arange(len(counts)).repeat(counts)
    order = np.lexsort((np.random.default_rng(seed).random(len(times)), -times, users))
    quota = np.minimum(np.ceil(share * counts), counts - 1)
    held = np.empty(len(times), bool)
    held[order] = np.arange(len(times)) - starts[users] < quota[users]
    return held
