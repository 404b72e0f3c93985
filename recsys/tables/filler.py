"""Choosing how to fill a table, and how far its fills can be trusted, by held-out cells."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from recsys.compute.threads import using_threads
from recsys.errors import RecsysError
from recsys.options import require_choice, require_flag
from recsys.options.fitting import SOLVER_NAMES, Settings
from recsys.progress import Progress
from recsys.tables.components import column_moments
from recsys.tables.gaussian import Gaussian, is_affordable
from recsys.tables.holdout import HiddenCells, holdouts_of, ranges, within
from recsys.tables.low_rank import LowRank
from recsys.tables.methods import Fit, Method, gaussian_method, solver_method
from recsys.tables.trees import Corrected

_COVERAGE, _NORMAL_MULTIPLE = 0.8, 1.2816
POOLING = 30.0
"""Held-out cells that a column needs before its own errors count as much as all columns'."""
BAYES_FROM = 50
"""With fewer columns it did not beat the Gaussian, and took far longer."""


@dataclass(frozen=True)
class Filler:
    """A model of scaled rows, and the way back to the table's own units."""

    model: Gaussian | Corrected | LowRank
    centre: np.ndarray
    unit: np.ndarray
    bounds: tuple[np.ndarray, np.ndarray]

    def fill(self, rows: np.ndarray) -> np.ndarray:
        """New rows, with their holes filled."""
        return self.restored(rows, self.model.predict((rows - self.centre) / self.unit)[0])

    def restored(self, rows: np.ndarray, fills: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(rows), within(self.centre + self.unit * fills, *self.bounds), rows)


@dataclass(frozen=True)
class Filling:
    filler: Filler
    method: Method
    fit: Fit
    held: pl.DataFrame
    """For each held-out cell, scaled: its `column`, `error`, `deviation` and the mean's error."""
    tried: dict[str, float]
    """Each method's held-out RMSE."""

    def half_widths(self) -> np.ndarray:
        """Of the 80% intervals: each fill's deviation, times what covers 80% of held-out cells."""
        multiples = np.full(len(self.filler.unit), _NORMAL_MULTIPLE)
        scored = self.held.filter(pl.col("of_mean") != 0)  # a constant column tells nothing
        if len(scored):
            quantile = (pl.col("error").abs() / pl.col("deviation")).quantile(_COVERAGE, "linear")
            multiples[:] = scored.select(quantile).item()
            columns, own, count = scored.group_by("column").agg(quantile, pl.len())
            trust = (count / (count + POOLING)).to_numpy()
            multiples[columns] += trust * (own.to_numpy() - multiples[columns])
        return multiples * np.sqrt(self.fit.variances)


def fill_table(
    values: np.ndarray, rank: int | str, solver: str, raw: bool, seed: int, progress: Progress
) -> Filling:
    require_choice("solver", solver, ("auto", "gaussian", *SOLVER_NAMES))
    require_flag("raw", raw)
    stated, clips = Settings(rank, seed=seed).stated_rank, solver != "impute"
    centre, deviation = column_moments(values)
    unit = np.where((deviation == 0) | raw, 1, deviation)
    centre = centre * (not raw)
    rows = (values - centre) / unit
    with using_threads():
        holdouts = holdouts_of(rows, seed, centred=not raw, clips=clips)
        methods = [
            gaussian_method(len(unit), holdouts, stated, seed, progress)
            if name == "gaussian"
            else solver_method(name, holdouts, stated, seed, progress)
            for name in _candidates(solver, holdouts[0].rows if holdouts else rows)
        ]
        scored = [(method, _held_out(method, holdouts)) for method in methods]
        tried = {method.name: rms(held["error"]) for method, held in scored if len(held)}
        method, held = min(scored, key=lambda pair: tried.get(pair[0].name, 0))
        progress("Filling", 0)
        fit = method.fit(rows)
    low, high = ranges(values)
    free = (low < high) & (not clips)
    bounds = np.where(free, -np.inf, low), np.where(free, np.inf, high)
    return Filling(Filler(fit.model, centre, unit, bounds), method, fit, held, tried)


def rms(errors: pl.Series) -> float:
    return float(np.sqrt(np.mean(errors.to_numpy() ** 2)))


def _candidates(solver: str, rows: np.ndarray) -> list[str]:
    if solver == "auto":
        wide = rows.shape[1] >= BAYES_FROM
        return ["gaussian"] * bool(not wide or is_affordable(rows)) + ["bayes"] * wide
    if solver == "gaussian" and not is_affordable(rows):
        raise RecsysError(
            f"A Gaussian over {rows.shape[1]:,} columns with this many holes would take too long.",
            solver="Choose auto or bayes",
        )
    return [solver]


def _held_out(method: Method, holdouts: list[HiddenCells]) -> pl.DataFrame:
    schema = {"column": int, "error": float, "deviation": float, "of_mean": float}
    parts = [
        [
            holdout.cells[1],
            holdout.errors(trial.fills),
            np.sqrt(trial.variances[holdout.cells]),
            column_moments(holdout.rows)[0][holdout.cells[1]] - holdout.truth,
        ]
        for holdout, trial in zip(holdouts, method.trials, strict=True)
    ]
    return pl.DataFrame([*map(np.concatenate, zip(*parts, strict=True))], schema, orient="col")
