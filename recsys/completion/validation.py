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
from recsys.completion.finish import finish
from recsys.completion.neighbours import Neighbours, candidates
from recsys.completion.problem import Problem
from recsys.completion.rating_model import RatingModel
from recsys.completion.selection import Choice, Fold, choose, validation_masks
from recsys.completion.solvers import BIASES, Solver
from recsys.compute.cooccurrence import Cooccurrence
from recsys.dataset.events import Events
from recsys.dataset.history import masked
from recsys.dataset.splits import SMALL
from recsys.progress import Progress, silent

LUCK = 25.0
"""On n held-out ratings, `bayes` must beat the fixed biases' error by (luck / n)² of it."""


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


def validate(
    events: Events,
    problem: Problem,
    solver: Solver,
    rank: int | None,
    together: Cooccurrence | None,
    progress: Progress,
) -> Plan:
    """Without `together`, the model is the factors alone."""
    assert events.scale
    masks = validation_masks(problem.ratings.nnz, problem.seed)
    masks = masks[: -(-ENOUGH_HELD // np.count_nonzero(masks[0]))]
    folds = [_fold(problem, held, events.scale) for held in masks]
    choice, baselines = choose(solver, folds, rank, progress), _baselines(folds)
    record: dict[str, Any] = {solver.setting: choice.setting} if solver.setting else {}
    record |= {"cv": choice.curve, "cv_baselines": baselines}
    luck = (LUCK / sum(fold.held.nnz for fold in folds)) ** 2
    if rank is None and solver.learns_noise and choice.rmse > baselines["biases"] * (1 - luck):
        solver, choice = BIASES, choose(replace(BIASES, setting=None), folds, 0, silent)

    noise = max((choice.rmse / problem.units[1]) ** 2, 1e-4)
    holdouts = _holdouts(events, masks, folds, choice, noise)
    # On small data a fresh start is cheap, and keeps weak factors that a fold could not support.
    resume = rank is None and solver.learns_noise and problem.ratings.nnz > SMALL
    start = holdouts[0].model.factors if resume else None
    plan = Plan(solver, choice.rank, choice.setting, noise, start)
    del folds, choice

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
    record["held_out"] = {"factors": factors_rmse, "model": rmse()}
    record["beats_mean"] = record["held_out"]["model"] < baselines["global_mean"]
    model = holdouts[0].model
    return replace(plan, drift=model.drift, neighbours=model.neighbours, links=links, record=record)


def _fold(problem: Problem, held: np.ndarray, scale: tuple[float, float]) -> Fold:
    rest = problem.engine.spill(masked(problem.ratings, ~held))
    return Fold(
        replace(problem, ratings=rest, rough=True), masked(problem.ratings, held).tocoo(), scale
    )


def _holdouts(
    events: Events, masks: list[np.ndarray], folds: list[Fold], choice: Choice, noise: float
) -> list[Holdout]:
    positions, holdouts = events.histories.rated.data, []
    for held, fold, solution in zip(masks, folds, choice.solutions, strict=True):
        factors = finish(fold.problem, solution, noise, choice.rank)
        ratings = np.full(len(events), np.nan)  # a held-out pair's earlier ratings go too
        ratings[positions[~held]] = fold.problem.ratings.data
        seen = replace(events.histories, events=replace(events.rows, ratings=ratings))
        pairs = fold.held.row, fold.held.col, events.rows.times[positions[held]], fold.held.data
        holdouts.append(Holdout(RatingModel(factors, 0.0), seen, *pairs))
    return holdouts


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
