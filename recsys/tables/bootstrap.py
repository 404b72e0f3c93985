"""Intervals for loadings and variance shares, from tables whose rows are drawn with replacement."""

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from recsys.compute.threads import parallel, spans, using_threads
from recsys.errors import RecsysError
from recsys.progress import Progress
from recsys.tables.components import Decomposition
from recsys.tables.expected import Expected

RESAMPLES = 200
"""Enough to fix a standard error to 5%."""
FEWEST_ROWS = 10
_NORMAL_QUANTILE = 1.96


def bootstrap(
    table: Expected,
    found: Decomposition,
    scaled: bool,
    rotation: str | None,
    seed: int,
    progress: Progress,
) -> pl.DataFrame:
    """The `value`, `low` and `high` of each component's share and then each of its loadings.

    Every resample is fitted and rotated afresh. An interval spans 1.96 standard errors on either
    side of the estimate less its bias, since a sample overstates its leading components.
    """
    count = len(table.values)
    if count < FEWEST_ROWS:
        raise RecsysError(f"Intervals need at least {FEWEST_ROWS} rows, and there are {count}.")
    estimate = _figures(found)

    def departure(draw: int) -> np.ndarray:
        rows = table.values[np.random.default_rng([seed, draw]).integers(count, size=count)]
        again = Expected.of(rows, table).decompose(scaled, found.rank).rotated(rotation)
        return _matched(_figures(again), estimate, reorder=rotation is not None) - estimate

    sums, squares = np.zeros((2, *estimate.shape))
    with using_threads():
        for batch in spans(RESAMPLES, 4):
            progress("Resampling the rows", batch.start / RESAMPLES)
            for each in parallel(departure, range(RESAMPLES)[batch]):
                sums, squares = sums + each, squares + each**2
    bias = sums / RESAMPLES
    half = _NORMAL_QUANTILE * np.sqrt(np.maximum(squares / RESAMPLES - bias**2, 0))
    low, high = estimate - np.maximum(half + bias, 0), estimate + np.maximum(half - bias, 0)
    low[:, 0], high[:, 0] = np.maximum(low[:, 0], 0), np.minimum(high[:, 0], 1)
    if rotation is None or (scaled and rotation == "varimax"):
        low, high = np.maximum(low, -1), np.minimum(high, 1)
    return pl.DataFrame({"value": estimate.ravel(), "low": low.ravel(), "high": high.ravel()})


def _figures(found: Decomposition) -> np.ndarray:
    return np.column_stack([found.variance_share, found.loadings])


def _matched(figures: np.ndarray, estimate: np.ndarray, reorder: bool) -> np.ndarray:
    """A resample's components with the estimate's signs, and if rotated, in its order."""
    if reorder:
        likeness = np.abs(estimate[:, 1:] @ figures[:, 1:].T)
        figures = figures[linear_sum_assignment(likeness, maximize=True)[1]]
    figures[np.sum(figures[:, 1:] * estimate[:, 1:], axis=1) < 0, 1:] *= -1
    return figures
