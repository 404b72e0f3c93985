"""The steps from ratings to a rating model: validate, then refit on everything."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from recsys.completion import corrections, memory
from recsys.completion.features import item_tags
from recsys.completion.finish import finish
from recsys.completion.neighbours import candidates
from recsys.completion.problem import Problem
from recsys.completion.rating_model import RatingModel
from recsys.completion.selection import FEWEST_RATINGS, require_enough
from recsys.completion.solvers import BIASES, SOLVERS
from recsys.completion.validation import FEW_NEW, Plan, folds_of, validate
from recsys.compute.cells import taken
from recsys.compute.cooccurrence import Cooccurrence
from recsys.compute.engines import current_engine
from recsys.compute.threads import spans
from recsys.dataset.events import Events
from recsys.dataset.scale import liked_cut
from recsys.dataset.splits import SMALL
from recsys.errors import RecsysError
from recsys.options.fitting import Settings
from recsys.progress import Progress

Record = dict[str, Any]
"""How a fit went, as plain JSON values."""

_MANY_RATINGS = 5_000_000
"""Beyond this, the ratings' positions are dropped during the sweeps, and found again afterwards."""
_UNVALIDATED: Record = {"cv": [], "cv_baselines": {}, "held_out": None, "beats_mean": None}


def fit_ratings(
    events: Events, together: Cooccurrence, settings: Settings, progress: Progress
) -> tuple[RatingModel, Record]:
    events = events.counted
    plan = _plan(events, together, settings, progress)
    problem = _problem(events, settings)
    problem = replace(problem, known_features=plan.features, sweeps=problem.sweeps or plan.sweeps)
    model, fitted = _fit(events, problem, plan, together, "Fitting", progress)
    return model, {"solver": settings.solver} | _UNVALIDATED | fitted | plan.record


def update_ratings(
    model: RatingModel,
    record: Record,
    events: Events,
    together: Cooccurrence,
    settings: Settings,
    progress: Progress,
) -> tuple[RatingModel, Record]:
    """The model after more events. It goes on from where it is, and nothing is chosen again."""
    events, old, solver = events.counted, model.factors, SOLVERS[record["solver"]]
    if (solver.learns_noise and old.item_variances is None) or not old.spread:
        solver = BIASES
    earlier = record.get("since_training", {}).get("events", 0)
    few = earlier + events.rating_count - old.item_counts.sum() < FEW_NEW * events.rating_count
    setting = record.get(solver.setting or "", solver.first_guess)
    plan = Plan(solver, old.rank, setting, old.newcomer.noise, old, model.drift, model.neighbours)
    problem = _problem(events, settings)
    memory.require(solver, problem, old.rank)
    if brief := solver.learns_noise and (few or problem.ratings.nnz > SMALL):
        problem = replace(problem, sweeps=1)  # a second would gain little
    model, fitted = _fit(events, problem, plan, None if few else together, "Updating", progress)
    if brief:  # the earlier fit's convergence is what counts
        fitted |= {key: record[key] for key in ("objective", "converged")}
    return model, _UNVALIDATED | record | fitted


def _problem(events: Events, settings: Settings) -> Problem:
    engine, cells, tags = current_engine(), events.histories.rated, item_tags(events.items)
    values = taken(events.rows.ratings, cells.data, _narrowest(events.rows.ratings))
    pairs = events.interactions if events.interactions.nnz == cells.nnz else cells
    ratings = csr_array((values, pairs.indices, pairs.indptr), events.shape)
    if cells.nnz > _MANY_RATINGS:
        events.histories.forget_rated()
    return Problem(ratings, tags, settings.features, settings.sweeps, settings.seed, engine=engine)


def _narrowest(ratings: np.ndarray) -> type:
    """Single precision takes half the memory, and is exact for whole and half stars."""
    parts = (ratings[some] for some in spans(len(ratings), 1 << 16))
    is_rounded = any((np.abs(part.astype(np.float32) - part) > 0).any() for part in parts)
    return np.float64 if is_rounded else np.float32


def _plan(events: Events, together: Cooccurrence, settings: Settings, progress: Progress) -> Plan:
    solver, rank = SOLVERS[settings.solver], settings.stated_rank
    problem, stated = _problem(events, settings), {}
    if settings.penalty is not None:
        stated = {"penalty": float(settings.penalty)}
        solver = replace(solver, setting=None, first_guess=stated["penalty"])
    if rank is not None and rank > min(events.shape):
        users, items = events.shape
        raise RecsysError(
            f"Rank {rank} is more than {users:,} users and {items:,} items can have. "
            f"Choose at most {min(users, items)}, or leave the rank to cross-validation."
        )
    memory.require(solver, problem, rank or 0)

    too_few = problem.ratings.nnz < FEWEST_RATINGS
    if problem.units[1] == 0:  # every rating is the same
        return Plan(BIASES, 0, 1.0, noise=1e-4)
    if rank is not None and solver.learns_noise:
        if too_few or (settings.plain and not solver.rescue_for(problem, rank - 1)):
            return Plan(solver, rank, solver.first_guess)
    elif too_few:
        require_enough(len(events))
        return Plan(BIASES, 0, 1.0)
    assert events.scale
    folds = folds_of(problem, events.scale)
    del problem  # the sweeps need the room
    plan = validate(events, folds, solver, rank, None if settings.plain else together, progress)
    return replace(plan, record=plan.record | stated)


def _fit(
    events: Events,
    problem: Problem,
    plan: Plan,
    together: Cooccurrence | None,
    doing: str,
    progress: Progress,
) -> tuple[RatingModel, Record]:
    """Fit all the ratings by a plan. Without `together`, its neighbours keep their weights."""
    assert events.scale
    problem = replace(problem, start=plan.start)
    report = partial(progress, f"{doing} at rank {plan.rank}")
    cut = liked_cut(events.ratings, events.scale)
    solution = plan.solver.fit(problem, plan.rank, plan.setting, report)
    model = RatingModel(finish(problem, solution, plan.noise), cut, plan.drift)
    neighbours = plan.neighbours and plan.neighbours.with_items(len(events.catalogue))
    if neighbours and together:  # last, so that the sweeps need not wait for the inverse
        links = candidates(together) if plan.links is None else plan.links
        weights = corrections.neighbour_weights(model, events.histories, links)
        neighbours = replace(neighbours, weights=weights)
    model = replace(model, neighbours=neighbours)
    return model, {
        "objective": [float(value) for value in solution.objective],
        "converged": solution.converged,
        "drift": model.drift is not None,
        "neighbours": model.neighbours is not None,
    }
