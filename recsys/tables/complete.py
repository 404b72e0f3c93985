"""Filling the holes of a wide table, with an interval for each fill."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from recsys.errors import RecsysError
from recsys.options import takes
from recsys.options.tables import TableOptions
from recsys.progress import Progress, silent
from recsys.reading.formats.table import Frame
from recsys.storage.writing import write_table
from recsys.tables.filler import Filler, Filling, fill_table, rms
from recsys.tables.refill import filled_table
from recsys.tables.wide import AnyTable, Wide, checked, load_wide

if TYPE_CHECKING:
    from recsys.charts import Chart

_MOST_SHOWN = 40


@dataclass(frozen=True, repr=False)
class Completion:
    """Errors are in standard deviations of each column, or with `raw` in the table's own units."""

    wide: Wide
    values: np.ndarray
    """The numeric columns, with their holes filled."""
    low: np.ndarray
    high: np.ndarray
    """The ends of each fill's 80% interval. At a known cell, both are its value."""
    solver: str
    rank: int
    objective: list[float]
    converged: bool
    """False if the fit stopped at its cap on iterations."""
    mse: float
    """On the observed cells."""
    held_out_rmse: float | None
    """On known cells that were hidden; None if there are too few."""
    column_means_rmse: float | None
    cv: list[dict[str, float]]
    tried: dict[str, float]
    """The held-out RMSE of each solver that was tried."""
    column_errors: pl.DataFrame
    """Each `column`'s `holes`, and in its own units the held-out `rmse` and its `mean_rmse`."""
    raw: bool
    filler: Filler

    def __repr__(self) -> str:
        error = "" if self.held_out_rmse is None else f", held-out RMSE {self.held_out_rmse:.4g}"
        return f"Completion({self.holes:,} holes, {self.solver} at rank {self.rank}{error})"

    @property
    def holes(self) -> int:
        return int(self.column_errors["holes"].sum())

    @property
    def iterations(self) -> int:
        return len(self.objective)

    @cached_property
    def table(self) -> pl.DataFrame:
        """The table as it came, with its holes filled."""
        return filled_table(self.wide, self.values)

    def transform(self, rows: "np.ndarray | Frame") -> np.ndarray:
        """The numeric columns of new `rows`, as an array with each NaN filled."""
        return self.filler.fill(self.wide.new_rows(rows))

    def fills(self) -> pl.DataFrame:
        """A row for each hole: its `row` from 1, `label`, `column`, `fill`, `low` and `high`."""
        rows, columns = holes = np.nonzero(np.isnan(self.wide.values))
        cells = {
            "row": rows + 1,
            "label": pl.Series(self.wide.labels).gather(rows),
            "column": pl.Series(self.wide.columns).gather(columns),
        }
        found = {"fill": self.values[holes], "low": self.low[holes], "high": self.high[holes]}
        return pl.DataFrame(cells | found)

    def write(self, path: str | Path) -> None:
        """Write `table` to a .csv `path`, where numbers keep their spelling, or a .parquet one."""
        as_text = Path(path).suffix.lower() == ".csv"
        write_table(filled_table(self.wide, self.values, as_text=as_text), path)

    def sentences(self) -> list[str]:
        """What was done, and how well."""
        full = self.solver == "gaussian" and self.rank == len(self.wide.columns) - 1
        said = [
            f"Filled {self.holes:,} cell(s) with the {self.solver} solver, at "
            f"{'full rank' if full else f'rank {self.rank}'}, in {self.iterations} iteration(s)."
        ]
        if not self.converged:
            said.append("The fit stopped at its cap on iterations, before it had converged.")
        if not self.rank:
            said.append("At rank 0 there are no factors, so the holes hold averages.")
        elif len(self.cv) > 1 or full:
            said.append("That rank is for predicting; fewer components may be clear of noise.")
        units = "in the table's own units" if self.raw else "in standard deviations of each column"
        said.append(f"Mean squared error on the observed cells, {units}: {self.mse:.5g}.")
        if self.held_out_rmse is None or self.column_means_rmse is None:
            return [*said, "There are too few values to check the fills or their intervals."]
        others = [
            f"{x:.4g} for {name} and " for name, x in self.tried.items() if name != self.solver
        ]
        said.append(
            f"RMSE on known cells that were hidden: {self.held_out_rmse:.4g}, against "
            f"{''.join(others)}{self.column_means_rmse:.4g} for column means."
        )
        if self.held_out_rmse >= self.column_means_rmse:
            said.append("So the fills are no better than each column's mean.")
        return said

    def errors_rows(self) -> tuple[list[str], list[list[str]]]:
        """A header and rows of text, for at most 40 columns: those with the most holes."""
        rows = [
            [name, f"{holes:,}", *("" if x is None else _figure(x) for x in errors)]
            for name, holes, *errors in self._shown().iter_rows()
        ]
        if more := len(self.column_errors) - len(rows):
            rows.append([f"and {more:,} more", "", "", ""])
        return ["column", "holes", "held-out RMSE", "its mean's"], rows

    def errors_chart(self) -> "Chart":
        """An Altair chart of each column's held-out error against its mean's."""
        from recsys import charts

        shown = self._shown().filter(pl.col("mean_rmse") > 0)
        shares = shown["rmse"] / shown["mean_rmse"]
        return charts.column_errors(shown["column"].to_list(), shares.to_list())

    def rank_curve(self) -> "Chart":
        """An Altair chart of the held-out error at each rank that was tried."""
        from recsys import charts

        if not self.cv:
            raise RecsysError("The table has too few values to hold any out, so there is no curve.")
        return charts.rank_curve(self.cv, self.rank)

    def write_report(self, path: str | Path) -> None:
        """Write a page to `path` with each column's error, the rank's choice and convergence."""
        from recsys.charts import Section, convergence, write_page

        words = "On known cells that were hidden, in each column's own units."
        sections = [Section("Errors by column", words, self.errors_rows())]
        if self.column_means_rmse:
            words = "The shorter the bar, the more the other columns say of this one."
            sections.append(Section("Against the mean", words, self.errors_chart()))
        if len(self.cv) > 1:
            words = "The smallest rank that is as good as the best is chosen."
            sections.append(Section("Rank", words, self.rank_curve()))
        if self.iterations > 1:
            words = "What the solver lowers, at each iteration."
            sections.append(Section("Convergence", words, convergence(self.objective)))
        write_page(path, "Filled cells", " ".join(self.sentences()), sections)

    def _shown(self) -> pl.DataFrame:
        position = pl.col("holes").rank("ordinal", descending=True)
        return self.column_errors.filter(position <= _MOST_SHOWN)


@takes(TableOptions)
def complete(
    table: AnyTable,
    rank: int | str = "auto",
    *,
    solver: str = "auto",
    raw: bool = False,
    seed: int = 0,
    progress: Progress = silent,
    **reading: Any,
) -> Completion:
    """Fill the empty cells of a table, with an 80% interval for each fill.

    Args:
        table: A file, a data frame, or an array in which NaN is a hole.
        rank: The number of factors, or "auto" to let held-out cells decide.
        solver: "gaussian", one of `SOLVER_NAMES`, or "auto" for the best on held-out cells.
        raw: Whether to leave the columns as they are, neither centred nor scaled.
        seed: The same seed gives the same result.
        progress: Called with the name of each stage and the share of it that is done.
    """
    wide = checked(load_wide(table, **reading), rank)
    filling = fill_table(wide.values, rank, solver, raw, seed, progress)
    method, fit, held, half = filling.method, filling.fit, filling.held, filling.half_widths()
    values, low, high = (
        filling.filler.restored(wide.values, fit.fills + side * half) for side in (0, -1, 1)
    )
    return Completion(
        wide=replace(wide, values=wide.values.copy()),  # the caller may fill its array in place
        values=values,
        low=low,
        high=high,
        solver=method.name,
        rank=method.rank,
        objective=fit.objective,
        converged=fit.converged,
        mse=fit.mse,
        held_out_rmse=filling.tried.get(method.name),
        column_means_rmse=rms(held["of_mean"]) if len(held) else None,
        cv=method.curve or _one_point(method.rank, held["error"]),
        tried=filling.tried,
        column_errors=_column_errors(wide, filling),
        raw=raw,
        filler=filling.filler,
    )


def _one_point(rank: int, errors: pl.Series) -> list[dict[str, float]]:
    if errors.is_empty():
        return []
    rmse, spread = rms(errors), float(np.std(errors.to_numpy() ** 2))
    return [{"rank": rank, "rmse": rmse, "stderr": spread / len(errors) ** 0.5 / (2 * rmse or 1)}]


def _column_errors(wide: Wide, filling: Filling) -> pl.DataFrame:
    held, unit = filling.held, filling.filler.unit
    counts = np.bincount(held["column"], minlength=len(unit))
    errors = {
        name: unit
        * np.sqrt(np.bincount(held["column"], held[key] ** 2, len(unit)))
        / np.sqrt(np.where(counts, counts, np.nan))
        for name, key in (("rmse", "error"), ("mean_rmse", "of_mean"))
    }
    holes = {"column": wide.columns, "holes": np.isnan(wide.values).sum(axis=0)}
    return pl.DataFrame(holes | errors, nan_to_null=True)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e12 else f"{value:.3g}"
