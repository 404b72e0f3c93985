"""Generated ratings whose true structure is known."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

GENRES = ("Comedy", "Horror")


def low_rank(rows, columns, rank, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns)) / np.sqrt(max(rank, 1))


def observed(truth, share, noise, seed):
    rng = np.random.default_rng(seed + 1000)
    return csr_array(
        (truth + noise * rng.normal(size=truth.shape)) * (rng.random(truth.shape) < share)
    )


def frame_of(matrix):
    cells = matrix.tocoo()
    return pl.DataFrame({"user": cells.row, "item": cells.col, "rating": cells.data}).with_columns(
        pl.format("u{}", "user").alias("user"), pl.format("i{}", "item").alias("item")
    )


def films(users=240, items=90, seed=0):
    """Stars and a catalogue. Even users favour, and mostly watch, the even items: the comedies.

    Nobody has rated the last two items.
    """
    rng = np.random.default_rng(seed)
    match = np.outer((-1) ** np.arange(users), (-1) ** np.arange(items))
    truth = 3.2 + 0.8 * match + rng.normal(0, 0.4, items) + 0.4 * low_rank(users, items, 2, seed)
    stars = np.clip(np.round(truth + rng.normal(0, 0.5, truth.shape)), 1, 5)
    seen = rng.random(truth.shape) < np.linspace(0.7, 0.1, items) * (1 + 0.5 * match)
    seen[:, -2:] = False
    ratings = frame_of(csr_array(stars * seen))
    catalogue = pl.DataFrame(
        {
            "item": [f"i{j}" for j in range(items)],
            "title": [f"Film {j} ({1980 + j % 30})" for j in range(items)],
            "genres": [GENRES[j % 2] for j in range(items)],
        }
    )
    times = 1_600_000_000 + rng.permutation(len(ratings))
    return ratings.with_columns(timestamp=times), catalogue
