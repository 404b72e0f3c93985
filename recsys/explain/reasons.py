"""Why each pick is on a list: the events that lifted it, and the terms of its prediction."""

import numpy as np
import polars as pl
from numba import float32, int64
from scipy.sparse import csr_array

from recsys.completion.fold_in import FoldIn
from recsys.compute.jit import kernel, reads, writes
from recsys.dataset.history import Histories
from recsys.lists.query import Query
from recsys.model import Model
from recsys.ranking.lists import Picks

RAISING, LOWERING, WATCHED = 3, 2, 3
LEAST_SHARE = 0.3
"""An event is named only if it lifted the pick by this share of what the strongest one did."""
WELL_KNOWN = 0.2
"""Popularity is a cause only for an item with this share of the top item's users."""


def reasons(model: Model, query: Query, beliefs: FoldIn | None, picks: Picks) -> list[pl.Series]:
    """For each pick, `baseline`, the effects in `because` and `others` add up to its prediction."""
    return [*_of_prediction(model, beliefs, picks), *_of_choice(model, query, picks)]


def _of_choice(model: Model, query: Query, picks: Picks) -> list[pl.Series]:
    shares = model.interactions.shares(query, picks)
    lifts, ratings = shares.lifts, _ratings(query.people, len(model.catalogue))
    owners = picks.people.repeat(np.diff(lifts.indptr))
    welcome = ~(ratings[owners, lifts.indices] < _dislike(model))
    cells = _largest(lifts, lifts.data * welcome, WATCHED)
    lift = np.append(lifts.data, 0)[cells]
    popular = _popular(model, query, picks, lifts.sum(axis=1) < shares.popularity)
    cells[(lift < LEAST_SHARE * lift[:, :1]) | popular[:, None]] = -1
    return [_listed(model, "watched", cells, lifts.indices), pl.Series("popular", popular)]


def _popular(model: Model, query: Query, picks: Picks, outweighed: np.ndarray) -> np.ndarray:
    """Any history lifts the items that everyone has, so what tells is the lead over anyone else."""
    counts, chances = model.item_counts, picks.chances
    if chances is None:
        every = model.interactions.scores(query.people, query.order, query.again)
        chances = every[picks.people, picks.items]
    own = counts[picks.items]
    # The further an item stands above the average one, the larger the lead that it needs.
    lead = np.sqrt(own / counts[counts > 0].mean())
    odds = lead * model.interactions.horizon * own / counts.sum()
    return (outweighed | (chances < odds / (1 + odds))) & (own >= WELL_KNOWN * counts.max())


def _of_prediction(model: Model, beliefs: FoldIn | None, picks: Picks) -> list[pl.Series]:
    count = len(picks.items)
    if beliefs is None:
        figures, none = np.full((3, count), np.nan), np.empty(0)
        because = _listed(model, "because", np.full((count, 1), -1), none, rating=none, effect=none)
    else:
        terms = beliefs.terms(picks.people, picks.items)
        effects, welcome = terms.effects, terms.ratings >= _dislike(model)
        raising = _largest(effects, effects.data * welcome, RAISING)
        cells = np.hstack([raising, _largest(effects, -effects.data, LOWERING)])
        others = effects.sum(axis=1) - np.append(effects.data, 0)[cells].sum(axis=1)
        figures = np.array([terms.baseline + terms.drift, terms.drift, others])
        because = _listed(
            model, "because", cells, effects.indices, rating=terms.ratings, effect=effects.data
        )
    baseline, drift, others_ = (
        pl.Series(name, values, pl.Float64, nan_to_null=True)
        for name, values in zip(("baseline", "baseline_drift", "others"), figures, strict=True)
    )
    return [baseline, drift, because, others_]


def _dislike(model: Model) -> float:
    """A rating under this is no reason for a pick: it is not clearly above the scale's middle."""
    if model.ratings is None:
        return -np.inf
    middle = sum(model.rated()[1]) / 2
    return min(max(middle, (middle + model.ratings.factors.offset) / 2), model.ratings.liked_cut)


def _ratings(people: Histories, items: int) -> np.ndarray:
    """People × items, with NaN where there is no rating."""
    ratings = np.full((len(people), items), np.nan, np.float32)
    rated = people.rated.data
    ratings[people.owners[rated], people.events.items[rated]] = people.events.ratings[rated]
    return ratings


def _listed(
    model: Model, name: str, cells: np.ndarray, items: np.ndarray, **figures: np.ndarray
) -> pl.Series:
    """For each row of `cells`, a list of those cells' items and figures. Cell -1 is left out."""
    kept = cells >= 0
    at = cells[kept]
    named = model.catalogue.shown(items[at])[:2]
    flat = pl.DataFrame([*named, *(pl.Series(k, v[at], pl.Float64) for k, v in figures.items())])
    places = pl.Series(np.where(kept.ravel(), kept.cumsum() - 1, np.nan), nan_to_null=True)
    padded = flat.to_struct(name)[places.cast(pl.UInt32)]
    return padded.reshape(cells.shape).arr.to_list().list.drop_nulls()


def _largest(matrix: csr_array, values: np.ndarray, n: int) -> np.ndarray:
    """For each row, the cells of its `n` largest positive values, in order; then -1."""
    cells = np.full((len(matrix.indptr) - 1, n), -1)
    _keep_largest(matrix.indptr.astype(np.int64), values.astype(np.float32), cells)
    return cells


@kernel(reads(int64), reads(float32), writes(int64, 2))
def _keep_largest(starts: np.ndarray, values: np.ndarray, cells: np.ndarray) -> None:
    for row in range(len(cells)):
        for cell in range(starts[row], starts[row + 1]):
            place = cells.shape[1]
            while place and values[cell] > (
                values[cells[row, place - 1]] if cells[row, place - 1] >= 0 else 0
            ):
                place -= 1
                if place + 1 < cells.shape[1]:
                    cells[row, place + 1] = cells[row, place]
                cells[row, place] = cell
