"""What the whole table is expected to be, given its known cells.

A fill lies on the model and has no noise, so a filled table overstates its components. The expected
sums of products also count each hole's conditional variance, and do not.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from recsys.progress import Progress, silent
from recsys.tables.components import Decomposition, column_moments, decompose
from recsys.tables.low_rank import LowRank, fit_low_rank

if TYPE_CHECKING:
    from recsys.tables.gaussian import Gaussian

ROWS_PER_COLUMN = 5
"""A full covariance is estimated if a typical pair of columns shares this many rows per column."""
FEW_CELLS = 12
"""With fewer known cells a row, the factor model drops real factors, and one per column will do."""
SHRINKAGE = 0.05
"""Pseudo-rows for each column: enough to keep the covariance regular, and too few to bias it."""
TOLERANCE = 2e-5
"""EM must go further for a covariance than for fills, as it nears the correlations from below."""
FIRST_FACTORS, MOST_FACTORS = 12, 100


@dataclass(frozen=True)
class Standardised:
    """The columns of a table that vary, with a mean of 0 and a standard deviation of 1."""

    centre: np.ndarray
    deviation: np.ndarray

    def of(self, values: np.ndarray) -> np.ndarray:
        varies = self.deviation > 0
        return (values - self.centre)[:, varies] / self.deviation[varies]

    def filled(self, values: np.ndarray, fills: np.ndarray) -> np.ndarray:
        """The `values` with standardised `fills` in their holes."""
        return np.where(np.isnan(values), self.centre + self.widened(fills), values)

    def widened(self, rows: np.ndarray) -> np.ndarray:
        """Standardised rows in the table's own units, with 0 in each constant column."""
        found = np.zeros((len(rows), len(self.centre)))
        found[:, self.deviation > 0] = rows
        return found * self.deviation


@dataclass(frozen=True)
class Expected:
    """A table, with the model that accounts for any holes in it."""

    values: np.ndarray
    model: "Gaussian | LowRank | None"
    """The model of the standardised rows. A whole table needs none."""

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        like: "Expected | None" = None,
        tolerance: float = TOLERANCE,
        progress: Progress = silent,
    ) -> "Expected":
        """`like` is a table with much the same rows, whose kind of model is then used."""
        table = cls(values, None)
        if not np.isnan(values.min()):
            return table
        progress("Estimating the covariance", 0)
        return cls(values, _fitted(table.rows, like, tolerance))

    @cached_property
    def units(self) -> Standardised:
        return Standardised(*column_moments(self.values))

    @cached_property
    def rows(self) -> np.ndarray:
        """The values, standardised."""
        return self.units.of(self.values)

    @property
    def has_full_covariance(self) -> bool:
        return self.model is not None and not isinstance(self.model, LowRank)

    def fill(self, values: np.ndarray) -> np.ndarray:
        """Rows of the same columns, with their holes filled if there is a model to do it."""
        if self.model is None:
            return values
        return self.units.filled(values, self.model.predict(self.units.of(values))[0])

    def decompose(self, scaled: bool, rank: int | None) -> Decomposition:
        if self.model is None:
            return decompose(self.values, scaled, rank)
        widened = self.units.widened
        if len(self.values) > self.values.shape[1]:
            unseen = widened(widened(self._unseen).T)
        else:
            unseen = widened(np.sqrt(self._predicted[1])) ** 2
        return decompose(self.units.filled(self.values, self._predicted[0]), scaled, rank, unseen)

    def covariance(self) -> tuple[np.ndarray, np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The standardised rows' mean and variances, and the product with their covariance."""
        filled, variances = self._predicted
        count, mean, extra = len(filled), filled.mean(axis=0), variances.mean(axis=0)
        centred = (filled - mean) / np.sqrt(count)
        diagonal = np.sum(centred**2, axis=0) + extra
        if count > len(mean):
            return mean, diagonal, (centred.T @ centred + self._unseen / count).dot
        return mean, diagonal, lambda x: centred.T @ (centred @ x) + extra[:, None] * x

    @cached_property
    def _predicted(self) -> tuple[np.ndarray, np.ndarray]:
        holes = np.isnan(self.rows)
        fills, variances = self.model.predict(self.rows) if self.model else (self.rows, 0.0)
        return np.where(holes, fills, self.rows), holes * variances

    @cached_property
    def _unseen(self) -> np.ndarray:
        return self.model.unseen(self.rows) if self.model else np.zeros([self.rows.shape[1]] * 2)


def pairwise_covariance(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The covariance of standardised columns, each pair's from the rows in which both are `known`.

    The `values` have zeros in their holes.
    """
    marks = known.astype(np.float32)
    covariance = values.T @ values / np.maximum(marks.T @ marks, 1)
    np.fill_diagonal(covariance, 1)
    return covariance


def _fitted(rows: np.ndarray, like: Expected | None, tolerance: float) -> "Gaussian | LowRank":
    from recsys.tables.gaussian import fit_gaussian, is_affordable  # a whole table needs no Numba

    count, width = rows.shape
    if width < 2:
        return LowRank(np.zeros(width), np.zeros((0, width)), np.ones(width))
    known = np.mean(~np.isnan(rows), axis=1)
    needed = width * (1 if known.mean() * width < FEW_CELLS else ROWS_PER_COLUMN)
    suits = known @ known >= needed and is_affordable(rows)
    if like.has_full_covariance if like else suits:
        variances, axes = np.linalg.eigh(pairwise_covariance(np.nan_to_num(rows), ~np.isnan(rows)))
        start = axes * np.maximum(variances, max(-variances[0], 0.01)) @ axes.T
        return fit_gaussian(rows, SHRINKAGE, start=start, tolerance=tolerance)[0]
    determined = int(known.sum() * width / (count + width))  # no more parameters than cells
    fitting = int((2**25 / width) ** 0.5)  # each column holds a square matrix
    most = min(count - 1, width - 1, MOST_FACTORS, max(determined, 1), fitting)
    rank = FIRST_FACTORS
    if like and isinstance(like.model, LowRank):
        rank = len(like.model.loadings) + 3
    while True:
        model = fit_low_rank(rows, min(rank, most))
        if like or rank >= most or len(model.loadings) < rank:
            return model
        rank *= 2
