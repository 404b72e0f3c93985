"""The steps from ratings to a rating model: validate, then refit on everything."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from recsys.completion import memory
from recsys.completion.biases import baseline_predictions
from recsys.completion.factors import Factors
from recsys.completion.features import item_tags
from recsys.completion.finish import finish
from recsys.completion.problem import Problem
from recsys.completion.rating_model import RatingModel, with_prior_means
from recsys.completion.selection import Choice, Fold, choose, folds_of
from recsys.completion.solvers import SOLVERS
from recsys.compute.blocks import Engine, LocalEngine
from recsys.compute.cooccurrence import Cooccurrence
from recsys.dataset.events import Events
from recsys.dataset.scale import liked_cut
from recsys.errors import RecsysError
from recsys.progress import Progress
from recsys.settings import Settings


def fit_ratings(
    events: Events, together: Cooccurrence, settings: Settings, progress: Progress
) -> tuple[RatingModel, dict[str, Any]]:
    """The model, and how its fit went as plain JSON values."""
    assert events.scale
    with _engine(settings) as engine:
        factors, record = _fit(events, settings, engine, progress)
    if factors.prior_means is None:
        factors = with_prior_means(factors, events.matrix)
    return RatingModel(factors, liked_cut(events.matrix.data, events.scale)), record


def _fit(
    ratings: Events, settings: Settings, engine: Engine, progress: Progress
) -> tuple[Factors, dict[str, Any]]:
    assert ratings.scale
    solver, rank = SOLVERS[settings.solver], settings.stated_rank
    problem = Problem(
        engine.spill(ratings.matrix),
        item_tags(ratings.items),
        settings.features,
        settings.sweeps,
        settings.seed,
        engine=engine,
    )
    if rank is not None and rank > min(ratings.matrix.shape):
        users, items = ratings.matrix.shape
        raise RecsysError(
            f"Rank {rank} is more than {users:,} users and {items:,} items can have. "
            f"Choose at most {min(users, items)}, or leave the rank to cross-validation."
        )
    memory.require(solver, problem, rank or 0)

    baselines: dict[str, float] = {}
    if problem.units[1] == 0:  # every rating is the same
        solver, choice = SOLVERS["spectral"], Choice(0, 1.0, 0.0, [])
    elif rank is not None and solver.learns_noise and not solver.rescue_for(problem):
        choice = Choice(rank, solver.first_guess, 0.0, [])
    else:
        folds = folds_of(problem, ratings.scale)
        choice, baselines = choose(solver, folds, rank, progress), _baselines(folds)
        del folds

    stage = f"Fitting at rank {choice.rank}"
    solution = solver.fit(problem, choice.rank, choice.setting, lambda done: progress(stage, done))
    noise = max((choice.rmse / (problem.units[1] or 1)) ** 2, 1e-4)
    record = {
        "solver": settings.solver,
        **({solver.setting: choice.setting} if solver.setting and choice.curve else {}),
        "cv": choice.curve,
        "cv_baselines": baselines,
        "objective": [float(value) for value in solution.objective],
    }
    return finish(problem, solution, noise), record


def _baselines(folds: list[Fold]) -> dict[str, float]:
    """The RMSE of each baseline on the same held-out ratings as the rank curve."""
    errors: dict[str, list[np.ndarray]] = {}
    for fold in folds:
        held = fold.held
        for name, guess in baseline_predictions(fold.problem.ratings, held.row, held.col).items():
            errors.setdefault(name, []).append(np.clip(guess, *fold.bounds) - held.data)
    return {name: float(np.mean(np.concatenate(e) ** 2) ** 0.5) for name, e in errors.items()}


@contextmanager
def _engine(settings: Settings) -> Iterator[Engine]:
    if settings.cluster is None:
        yield LocalEngine()
    else:
        from recsys.compute.cluster import connect

        with connect(settings.cluster, settings.shared_folder) as engine:
            yield engine
