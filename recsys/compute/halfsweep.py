"""Half a sweep of alternating least squares: solve every row of one side, given the other.

A row being solved is x = (bias, factors, 1), and a row of the other side is t = (1, factors,
bias), so a rating y is x·t plus noise. All that one side needs of the other is its table of second
moments E[ttᵀ], packed, whose first entries are t itself. With z for t without its last entry c:

    P = Λ + Σ ω E[zzᵀ]      h = Λμ + Σ ω (y z − E[cz])      covariance P⁻¹,  mean P⁻¹h
"""

from dataclasses import dataclass

import numpy as np

from recsys.compute import slabs
from recsys.compute.blocks import Block, Rows


@dataclass(frozen=True)
class Prior:
    """Each row is Gaussian about `features @ weights`."""

    weights: np.ndarray
    precision: np.ndarray


@dataclass(frozen=True)
class Totals:
    """What a half-sweep leaves besides its table. Sums are over the rows that have ratings."""

    errors: np.ndarray
    """Each row's expected squared error; meaningful only without column weights."""
    second_moment: np.ndarray
    """Σ E[mmᵀ], where m = (bias, factors)."""
    cross: np.ndarray
    """Σ features · mᵀ."""
    log_determinant: float
    """Σ log |covariance|."""


def new_table(rows: int, rank: int) -> np.ndarray:
    return slabs.empty(rows, slabs.packed_size(rank + 2))


def table_of(means: np.ndarray, variances: np.ndarray | None = None) -> np.ndarray:
    """The table of rows with these (bias, factors), and perhaps a variance for each."""
    rows, size = means.shape
    t = np.ones((rows, size + 1), np.float32)
    t[:, _bias_first(size)] = means
    i, j = np.triu_indices(size + 1)
    table = new_table(rows, size - 1)
    for index, slab in enumerate(table):
        strip = slice(index * slabs.WIDTH, (index + 1) * slabs.WIDTH)
        slab[:] = slabs.cut(t.take(i[strip], axis=1) * t.take(j[strip], axis=1))[0]
    if variances is not None:
        slab, column = np.divmod(slabs.places(size + 1).diagonal()[_bias_first(size)], slabs.WIDTH)
        table[slab, :, column] += variances.T
    return table


def means_of(table: np.ndarray, rank: int) -> np.ndarray:
    """Each row's (bias, factors)."""
    t = slabs.join(_head(table, rank + 2), rank + 2)
    means = t[:, :-1].copy()
    means[:, 0] = t[:, -1]
    return means


def half_sweep(
    rows: Rows,
    other: np.ndarray,
    out: np.ndarray,
    features: np.ndarray,
    prior: Prior,
    *,
    row_weights: np.ndarray | None = None,
    column_weights: np.ndarray | None = None,
    overshoot: float = 0.0,
    covariances: bool = True,
) -> Totals:
    """Solve `rows` against the table `other`, and write their own table to `out`.

    A rating's precision ω is the product of its row's and its column's weight. Without
    `covariances` the solved rows count as certain, which is plain ridge regression. With
    `overshoot`, each mean goes past its solution by that share of its way there from `out`.
    """
    errors = np.empty(len(features))

    def collect(index: np.ndarray, result: tuple[np.ndarray, Totals]) -> Totals:
        out[:, index], totals = result
        errors[index] = totals.errors
        return totals

    shift = (prior.weights @ prior.precision).astype(np.float32)
    precision = prior.precision.astype(np.float32)
    shared = (other, column_weights, shift, precision, 1 + overshoot, covariances)
    weights = np.ones(len(features), np.float32) if row_weights is None else row_weights
    if overshoot:
        behind = overshoot * means_of(out, len(precision) - 1)
    else:
        behind = np.zeros((len(features), len(precision)), np.float32)
    parts = rows.map(solve_block, shared, (features, weights, behind), collect)
    return Totals(
        errors,
        np.array([part.second_moment for part in parts], np.float64).sum(axis=0),
        np.array([part.cross for part in parts], np.float64).sum(axis=0),
        sum(part.log_determinant for part in parts),
    )


def solve_block(
    block: Block,
    other: np.ndarray,
    column_weights: np.ndarray | None,
    shift: np.ndarray,
    precision: np.ndarray,
    stretch: float,
    covariances: bool,
    features: np.ndarray,
    row_weights: np.ndarray,
    behind: np.ndarray,
) -> tuple[np.ndarray, Totals]:
    """One block's share of a half-sweep: its rows of the table, and its totals."""
    from recsys.compute.kernels import solve

    size = len(precision)
    if column_weights is None:
        weights, weighted = block.ones, block.values
    else:
        weights = column_weights.take(block.columns)
        weighted = weights * block.values
    table = block.times(other, weights)
    targets = block.times(_head(other, size + 1), weighted)
    priors = slabs.cut(np.column_stack([features @ shift, row_weights, behind]))
    scratch = (
        slabs.empty(slabs.WIDTH, len(table) * slabs.WIDTH),
        slabs.empty(slabs.WIDTH, (len(targets) + len(priors)) * slabs.WIDTH),
        slabs.empty(size + 1, (size + 1) * slabs.WIDTH),
    )
    places = slabs.places(size + 1)
    solve(table, targets, priors, precision, places, stretch, covariances, *scratch)

    rated = np.count_nonzero(block.counts)  # rows without ratings come last
    outcome = slabs.join(targets, size + 1)
    moments = (np.ones(rated, np.float32) @ table[:, :rated]).ravel()
    order = _bias_first(size)
    return table, Totals(
        outcome[:, size] + block.squares,
        moments[places[np.ix_(order, order)]],
        features[:rated].T @ means_of(table, size - 1)[:rated],
        2 * float(np.log(outcome[:rated, :size]).sum(dtype=np.float64)),
    )


def _head(table: np.ndarray, columns: int) -> np.ndarray:
    return table[: -(-columns // slabs.WIDTH)]


def _bias_first(size: int) -> list[int]:
    return [size, *range(1, size)]
