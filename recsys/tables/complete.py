"""Filling the holes of a wide table from a low-rank fit."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csr_array

from recsys.completion import impute, memory
from recsys.completion.problem import Problem
from recsys.completion.selection import FEWEST_RATINGS, Choice, Fold, choose, validation_masks
from recsys.completion.solvers import SOLVERS
from recsys.compute.threads import using_threads
from recsys.dataset.history import masked
from recsys.dataset.splits import in_even_folds
from recsys.errors import RecsysError
from recsys.progress import Progress, silent
from recsys.reading.table import Frame, Source
from recsys.settings import Settings
from recsys.tables.wide import Wide, load_wide

AnyTable: TypeAlias = "Wide | Source | Frame | np.ndarray"


@dataclass(frozen=True)
class Completion:
    """Errors are in standard deviations of each column, or with `raw` in the table's own units."""

    table: pl.DataFrame
    """The table as it came, with its holes filled."""
    values: np.ndarray
    """Its numeric columns."""
    rank: int
    objective: list[float]
    mse: float
    """On the observed cells."""
    held_out_rmse: float | None
    """On known cells that were hidden; None if there are too few."""
    column_means_rmse: float | None
    cv: list[dict[str, float]]

    @property
    def iterations(self) -> int:
        return len(self.objective)


def complete(
    table: AnyTable,
    rank: int | str = "auto",
    *,
    solver: str = "impute",
    raw: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> Completion:
    """Fill the empty cells of a file, a data frame or an array in which NaN is a hole."""
    stated = Settings(rank, solver, seed=seed).stated_rank
    wide = checked(table, stated)
    method = (
        replace(SOLVERS[solver], fit=impute.fit_table) if solver == "impute" else SOLVERS[solver]
    )
    known = ~np.isnan(wide.values)
    cells = csr_array(known, dtype=np.float64)
    cells.data = wide.values[known]

    def problem_of(matrix: csr_array) -> Problem:
        # Which cells of a table are empty says nothing about the values, so there is no embedding.
        return Problem(matrix, embedding=0, seed=seed, as_given=solver == "impute")

    with using_threads():
        choice, means_rmse = Choice(stated or 0, method.first_guess, np.nan, []), None
        memory.require(method, problem_of(cells), choice.rank)
        if stated is None or method.setting or cells.nnz >= FEWEST_RATINGS:
            folds, masks = [], validation_masks(cells.nnz, seed)
            for held in in_even_folds(cells.indptr, seed) if len(masks) > 1 else masks:
                scaled = _scaled(cells, *_units(masked(cells, ~held), raw))
                folds.append(Fold(problem_of(masked(scaled, ~held)), masked(scaled, held).tocoo()))
            choice = choose(method, folds, stated, progress)
            errors = [_from_means(fold.problem.ratings, fold.held) for fold in folds]
            means_rmse = float(np.mean(np.concatenate(errors) ** 2) ** 0.5)
        centre, deviation = _units(cells, raw)
        problem = problem_of(_scaled(cells, centre, deviation))
        fit = method.fit(
            problem, choice.rank, choice.setting, lambda done: progress("Filling", done)
        )

    offset, spread = problem.units
    users, items = fit.users.astype(np.float64), fit.items.astype(np.float64)
    estimate = offset + spread * (users[:, :1] + items[:, 0] + users[:, 1:] @ items[:, 1:].T)
    values = np.where(known, wide.values, centre + deviation * estimate)
    return Completion(
        table=wide.filled(values),
        values=values,
        rank=choice.rank,
        objective=fit.objective,
        mse=float(np.mean((estimate[known] - problem.ratings.data) ** 2)),
        held_out_rmse=choice.rmse if choice.curve else None,
        column_means_rmse=means_rmse,
        cv=choice.curve,
    )


def checked(table: AnyTable, rank: int | None) -> Wide:
    """The table, unless no method could say anything of it."""
    wide = table if isinstance(table, Wide) else load_wide(table)
    rows, columns = wide.values.shape
    if rows < 2:
        raise RecsysError("The table has a single row, so nothing varies. Give at least two.")
    if (empty := np.isnan(wide.values).all(axis=0)).any():
        raise RecsysError(
            f"The column {wide.columns[empty.argmax()]!r} is wholly empty, so nothing can be said "
            "of it. Delete it, or give some of its values."
        )
    if rank is not None and rank > min(rows, columns):
        raise RecsysError(
            f"Rank {rank} is more than a table of {rows:,} rows and {columns:,} numeric columns "
            f"can have. Choose at most {min(rows, columns)}."
        )
    return wide


def _units(cells: csr_array, raw: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation; a constant column's deviation is exactly 0."""
    if raw:
        return np.zeros(cells.shape[1]), np.ones(cells.shape[1])
    means = impute.column_means(cells)
    squares = cells.copy()
    squares.data = _from_means(cells, cells.tocoo()) ** 2
    deviations = np.sqrt(impute.column_means(squares))
    return means, np.where(deviations > 1e-12 * np.abs(means), deviations, 0)


def _scaled(cells: csr_array, centre: np.ndarray, deviation: np.ndarray) -> csr_array:
    scaled = cells.copy()
    scaled.data = (cells.data - centre[cells.indices]) / np.where(deviation, deviation, np.inf)[
        cells.indices
    ]
    return scaled


def _from_means(known: csr_array, cells: coo_array) -> np.ndarray:
    return cells.data - impute.column_means(known)[cells.col]
