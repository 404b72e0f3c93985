"""How often other people's ratings confirm the picks of `similar`, and what variety changes.

The model learns from ml-latest-small. The judge is ml-1m, whose people are others, and it uses
neither factors nor the films' details.
"""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import print_markdown
from recsys import Recommender, load_ratings

LEAST_RATINGS, PICKS, NEAREST = 20, 10, 30
_RIDGE, _SHRINKAGE = 500, 100


def run(folder: Path) -> None:
    model = Recommender.fit(load_ratings(folder / "ml-latest-small"))
    shares = confirmed(model, neighbours(folder))
    rows = [
        ("Films asked about", f"{len(shares):,}"),
        (f"Picks among {PICKS} that ml-1m confirms", f"{np.mean([*shares.values()]):.1%}"),
    ]
    plain = pl.concat(model.recommend_all(PICKS, variety=0))
    for variety in (0.5, 0.75, 1):
        picks = pl.concat(model.recommend_all(PICKS, variety=variety))
        changed = len(picks.join(plain, on=["user", "item"], how="anti")) / len(model.users)
        rows.append((f"Picks that variety {variety} changes", f"{changed:.1f}"))
    print_markdown(["Figure", "recsys"], rows)


def neighbours(folder: Path) -> dict[str, set[str]]:
    """Each film's nearest in ml-1m, by who rated what or by agreement of their ratings."""
    events = load_ratings(folder / "ml-1m")
    kept = np.flatnonzero(events.interactions.sum(axis=0))
    rated, stars = (matrix[:, kept].toarray() for matrix in (events.interactions, events.matrix))
    counts, shared = rated.sum(axis=0), rated.T @ rated
    scatter = shared - np.outer(counts, counts) / len(rated)
    partial_correlation = -_normalised(np.linalg.inv(scatter + _RIDGE * np.eye(len(kept))))

    residuals = rated * (stars - stars.sum(axis=0) / counts)
    residuals -= rated * (residuals.sum(axis=1) / rated.sum(axis=1))[:, None]
    squares = np.square(residuals).T @ rated
    agreement = residuals.T @ residuals / (np.sqrt(squares * squares.T) + 1e-9)
    agreement *= shared / (shared + _SHRINKAGE)

    ids, nearest = events.items["item"].to_numpy()[kept], []
    for closeness in (partial_correlation, agreement):
        np.fill_diagonal(closeness, -np.inf)
        nearest.append(np.argsort(-closeness, axis=1)[:, :NEAREST])
    return {film: {*ids[near]} for film, near in zip(ids, np.hstack(nearest), strict=True)}


def confirmed(model: Recommender, near: dict[str, set[str]]) -> dict[str, float]:
    """For each film that both sets have, the share of its picks that are `near` it."""
    both = model.items.filter(pl.col("item").is_in([*near]))
    lists = pl.concat(model.similar_all(PICKS, among=both["item"]))
    asked = both.filter(pl.col("ratings") >= LEAST_RATINGS)["item"].implode()
    picks = lists.filter(pl.col("source").is_in(asked)).group_by("source").agg("item")
    return {film: len(near[film] & {*items}) / PICKS for film, items in picks.rows()}


def _normalised(matrix: np.ndarray) -> np.ndarray:
    scales = np.sqrt(matrix.diagonal())
    return matrix / np.outer(scales, scales)
