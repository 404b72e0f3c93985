"""Half a sweep of alternating least squares: solve every row of one side, given the other.

A row being solved is x = (bias, factors, 1), and a row of the other side is t = (1, factors,
bias), so a rating y is x·t plus noise. All that one side needs of the other is its table of second
moments E[ttᵀ], packed, whose first entries are t itself. With z for t without its last entry c:

    P = Λ + Σ ω E[zzᵀ]      h = Λμ + Σ ω (y z − E[cz])      covariance P⁻¹,  mean P⁻¹h

A side's `sums` are slabs of Σ E[ttᵀ], and then of Σ y t. Solving turns the first into its table.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recsys.compute import slabs
from recsys.compute.blocks import Block
from recsys.compute.cells import taken
from recsys.compute.threads import parallel, spans


@dataclass(frozen=True)
class Prior:
    """Each row is Gaussian about `features @ weights`."""

    weights: np.ndarray
    precision: np.ndarray


@dataclass(frozen=True)
class Totals:
    """What a half-sweep leaves besides its table. Sums are over the rows that have ratings."""

    second_moment: np.ndarray
    """Σ E[mmᵀ], where m = (bias, factors)."""
    cross: np.ndarray
    """Σ features · mᵀ."""
    log_determinant: float
    """Σ log |covariance|."""

    @classmethod
    def of(cls, parts: Sequence["Totals"]) -> "Totals":
        return cls(
            np.array([part.second_moment for part in parts], np.float64).sum(axis=0),
            np.array([part.cross for part in parts], np.float64).sum(axis=0),
            sum(part.log_determinant for part in parts),
        )


class Solved(NamedTuple):
    """Some rows, solved."""

    table: np.ndarray
    totals: Totals
    errors: np.ndarray
    """Each row's expected squared error, less the sum of its squared ratings."""


def sum_columns(rank: int) -> int:
    """The width of a side's sums."""
    return slabs.WIDTH * (_slab_count(slabs.packed_size(rank + 2)) + _slab_count(rank + 2))


def table_of(means: np.ndarray, variances: np.ndarray | None = None) -> np.ndarray:
    """The table of rows with these (bias, factors), and perhaps a variance for each."""
    rows, size = means.shape
    t = np.ones((rows, size + 1), np.float32)
    t[:, _bias_first(size)] = means
    i, j = np.triu_indices(size + 1)
    table = slabs.zeros(rows, len(i))

    def fill(some: slice) -> None:
        table[:, some] = slabs.cut(t[some].take(i, axis=1) * t[some].take(j, axis=1))

    parallel(fill, spans(rows, 256))
    if variances is not None:
        slab, column = np.divmod(slabs.places(size + 1).diagonal()[_bias_first(size)], slabs.WIDTH)
        table[slab, :, column] += variances.T
    return table


def means_of(table: np.ndarray, rank: int) -> np.ndarray:
    """Each row's (bias, factors)."""
    t = slabs.join(table[: _slab_count(rank + 2)], rank + 2)
    means = t[:, :-1].copy()
    means[:, 0] = t[:, -1]
    return means


def user_sums(block: Block, items: np.ndarray, rank: int) -> np.ndarray:
    """The sums of a block's users, given the items' table."""
    sums = slabs.empty(len(block), sum_columns(rank))
    block.gather(items, None, sums[: len(items)])
    block.gather(items[: len(sums) - len(items)], block.values, sums[len(items) :])
    return sums


def add_item_sums(
    block: Block, users: np.ndarray, sums: np.ndarray, weights: np.ndarray | None = None
) -> None:
    """Add a block's part to the items' `sums`, given its users' table and their `weights`."""
    by_item = block.transposed
    cells = None if weights is None else taken(weights, by_item.columns)
    by_item.gather(users, cells, sums[: len(users)], adding=True)
    cells = by_item.data if cells is None else np.multiply(cells, by_item.data, out=cells)
    by_item.gather(users[: len(sums) - len(users)], cells, sums[len(users) :], adding=True)


def solve_rows(
    sums: np.ndarray,
    counts: np.ndarray,
    features: np.ndarray,
    prior: Prior,
    weights: np.ndarray | float = 1.0,
    *,
    overshoot: float = 0.0,
    earlier: np.ndarray | None = None,
    covariances: bool = True,
) -> Solved:
    """Solve rows that have these `sums`, which are spent, and these `counts` of ratings.

    A row's weight multiplies the ω of all its ratings. Without `covariances` the solved rows count
    as certain, which is plain ridge regression. With `overshoot`, each mean goes past its solution
    by that share of its way there from the `earlier` one.
    """
    from recsys.compute.kernels import solve

    size, rows = len(prior.precision), sums.shape[1]
    table, targets = np.split(sums, [_slab_count(slabs.packed_size(size + 1))])
    shift = (prior.weights @ prior.precision).astype(np.float32)
    places, order = slabs.places(size + 1), _bias_first(size)
    fixed = prior.precision.astype(np.float32), places, 1 + overshoot, covariances
    weights, errors = np.broadcast_to(weights, rows), np.empty(rows)

    def solve_some(some: slice) -> Totals:
        pulls = features[some] @ shift
        behind = np.zeros_like(pulls) if earlier is None else overshoot * earlier[some]
        priors = slabs.cut(np.column_stack([pulls, weights[some].astype(np.float32), behind]))
        scratch = (
            slabs.empty(slabs.WIDTH, len(table) * slabs.WIDTH),
            slabs.empty(slabs.WIDTH, (len(targets) + len(priors)) * slabs.WIDTH),
            slabs.empty(size + 1, (size + 1) * slabs.WIDTH),
        )
        solve(table, targets, some.start, priors, *fixed, *scratch)

        rated, outcome = counts[some] > 0, slabs.join(targets[:, some], size + 1)
        errors[some] = outcome[:, size]
        moments = (rated.astype(np.float32) @ table[:, some]).ravel()
        return Totals(
            moments[places[np.ix_(order, order)]],
            features[some].T @ (means_of(table[:, some], size - 1) * rated[:, None]),
            2 * float(np.log(outcome[rated, :size]).sum(dtype=np.float64)),
        )

    step = slabs.WIDTH * min(_slab_count(-(-rows // 4)), 16)
    return Solved(table, Totals.of(parallel(solve_some, spans(rows, step))), errors)


def _slab_count(columns: int) -> int:
    return -(-columns // slabs.WIDTH)


def _bias_first(size: int) -> list[int]:
    return [size, *range(1, size)]
