"""Every choice about the rating model, made on ratings that were held out of its fit."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from recsys.completion import corrections
from recsys.completion.biases import baseline_predictions
from recsys.completion.corrections import ENOUGH_HELD, Holdout
from recsys.completion.drift import Drift
from recsys.completion.factors import Factors
from recsys.completion.features import Features
from recsys.completion.finish import finish
from recsys.completion.neighbours import Neighbours, candidates
from recsys.completion.problem import Problem
from recsys.completion.rating_model import RatingModel
from recsys.completion.selection import Fold, choose, validation_masks
from recsys.completion.solvers import BIASES, Solver
from recsys.compute.cooccurrence import Cooccurrence
from recsys.dataset.events import Events
from recsys.dataset.history import masked
from recsys.dataset.splits import SMALL
from recsys.progress import Progress, silent

LUCK = 25.0
"""On n held-out ratings, `bayes` must beat the fixed biases' error by (luck / n)² of it."""
FEW_NEW = 0.05
"""A fit that has seen all but this share of the ratings is taken further with less work. An update
then keeps the neighbours' weights, which costs about 0.001 of RMSE at most."""
MOST_COMPARED = 50_000
"""Drift and neighbours are judged on at least this many held-out ratings, and under twice as many,
as each trial reads the whole histories of the people who gave them."""


@dataclass(frozen=True)
class Plan:
    """How to fit all the ratings."""

    solver: Solver
    rank: int
    setting: float
    noise: float = 1.0
    """In standardised ratings, for a solver that learns none."""
    start: Factors | None = None
    drift: Drift | None = None
    neighbours: Neighbours | None = None
    links: csr_array | None = None
    """The neighbours' `candidates`."""
    record: dict[str, Any] = field(default_factory=dict)
    features: tuple[Features, np.ndarray] | None = None
    """Those of the `start`, if it saw nearly all the ratings."""
    sweeps: int | None = None
    """How many take in the rest, if the `start` had also converged."""


def validate(
    events: Events,
    folds: list[Fold],
    solver: Solver,
    rank: int | None,
    together: Cooccurrence | None,
    progress: Progress,
) -> Plan:
    """Choose the rank and the corrections. Without `together`, the model is the factors alone."""
    assert events.scale
    baselines, problem = _baselines(folds), folds[0].problem
    choice = choose(solver, folds, rank, progress)
    record: dict[str, Any] = {solver.setting: choice.setting} if solver.setting else {}
    record |= {"cv": choice.curve, "cv_baselines": baselines}
    luck = (LUCK / sum(fold.held.nnz for fold in folds)) ** 2
    if rank is None and solver.learns_noise and choice.rmse > baselines["biases"] * (1 - luck):
        solver, choice = BIASES, choose(replace(BIASES, setting=None), folds, 0, silent)

    noise = max((choice.rmse / problem.units[1]) ** 2, 1e-4)
    fits = [
        finish(fold.problem, solution, noise, choice.rank)
        for fold, solution in zip(folds, choice.solutions, strict=True)
    ]
    # On small data a fresh start is cheap, and keeps weak factors that a fold could not support.
    resume = rank is None and solver.learns_noise and events.rating_count > SMALL
    plan = Plan(solver, choice.rank, choice.setting, noise, fits[0] if resume else None)
    all_held, curve_rmse = sum(fold.held.nnz for fold in folds), choice.rmse
    if resume and all_held < FEW_NEW * events.rating_count:
        plan = replace(plan, features=problem.features)
        if choice.solutions[0].converged:  # then little is left for the refit to do
            plan = replace(plan, sweeps=1 if problem.parts > 1 else 2)
            record |= {"objective": choice.solutions[0].objective, "converged": True}
    del choice  # and its tables
    holdouts = [
        _holdout(events, fold, factors).sample(MOST_COMPARED)
        for fold, factors in zip(folds, fits, strict=True)
    ]

    def rmse() -> float:
        truth = np.concatenate([holdout.ratings for holdout in holdouts])
        return _rmse(np.clip(corrections.predictions(holdouts), *events.scale) - truth)  # type: ignore[misc]

    factors_rmse, links = rmse(), None
    if together is not None:
        stage = "Checking drift and neighbours"
        progress(stage, 0)
        if events.dated:
            holdouts = corrections.with_drift(holdouts)
        progress(stage, 0.5)
        links = candidates(together)
        holdouts = corrections.with_neighbours(holdouts, links)
        progress(stage, 1)
    # A sample tells the corrections' gain as a share, and the curve tells the error itself.
    scale = (
        1 if sum(len(each.users) for each in holdouts) == all_held else curve_rmse / factors_rmse
    )
    record["held_out"] = {"factors": scale * factors_rmse, "model": scale * rmse()}
    record["beats_mean"] = record["held_out"]["model"] < baselines["global_mean"]
    model = holdouts[0].model
    return replace(plan, drift=model.drift, neighbours=model.neighbours, links=links, record=record)


def folds_of(problem: Problem, scale: tuple[float, float]) -> list[Fold]:
    """Enough splits of a problem's ratings to choose by."""
    masks, ratings = validation_masks(problem.ratings.nnz, problem.seed), problem.ratings
    return [
        Fold(
            replace(problem, ratings=masked(ratings, ~held), rough=True),
            masked(ratings, held).tocoo(),
            scale,
            np.flatnonzero(held),
        )
        for held in masks[: -(-ENOUGH_HELD // np.count_nonzero(masks[0]))]
    ]


def _holdout(events: Events, fold: Fold, factors: Factors) -> Holdout:
    rows, latest = events.rows, events.histories.rated.data
    held, seen = latest[fold.cells], np.zeros(len(events), bool)
    seen[latest] = True  # a held-out pair's earlier ratings go too
    seen[held] = False
    people = replace(
        events.histories, events=replace(rows, ratings=np.where(seen, rows.ratings, np.nan))
    )
    pairs = fold.held.row, fold.held.col, rows.times[held], rows.ratings[held]
    return Holdout(RatingModel(factors, 0.0), people, *pairs)


def _baselines(folds: list[Fold]) -> dict[str, float]:
    """The RMSE of each baseline on the same held-out ratings as the rank curve."""
    errors: dict[str, list[np.ndarray]] = {}
    for fold in folds:
        held = fold.held
        for name, rows in baseline_predictions(fold.problem.ratings, held.row, held.col).items():
            errors.setdefault(name, []).append(np.clip(rows, *fold.bounds) - held.data)
    return {name: _rmse(np.concatenate(parts)) for name, parts in errors.items()}


def _rmse(errors: np.ndarray) -> float:
    return float(np.mean(errors**2) ** 0.5)
