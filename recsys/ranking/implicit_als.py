"""ALS for implicit feedback (Hu, Koren and Volinsky, 2008), by conjugate gradients.

The fixed side Y is first whitened, Z = Y·(YᵀY + λI)^−½. A row's equations then have a condition
number of at most the confidence, so that a few steps from zero solve them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from recsys.compute import slabs
from recsys.compute.threads import parallel, spans
from recsys.ranking.operators import Embedding, rows_of, unit_rows
from recsys.ranking.recipe import RECIPE

_FIT_STEPS, _FOLD_IN_STEPS = 2, 6
_ROWS = 1024


@dataclass(frozen=True, eq=False)
class ImplicitFactors:
    whitened: Embedding
    """Z, for every item."""
    scales: np.ndarray
    """The items' factors are Z times these."""
    confidence: float = RECIPE.confidence

    @classmethod
    def of(cls, factors: np.ndarray, penalty: float, reach: int) -> "ImplicitFactors":
        table, scales = _whitened(factors, penalty)
        return cls(Embedding(table[0].astype(np.float16), reach), scales)

    @property
    def factors(self) -> np.ndarray:
        return self.whitened.table[0] * self.scales

    @cached_property
    def cosine(self) -> Embedding:
        return Embedding(unit_rows(self.factors), self.whitened.reach)

    def fold_in(self, starts: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """People's factors, and a weight for each of their items under which Z·Zᵀ is the score."""
        from recsys.ranking.scoring_kernels import solve_rows

        out = np.empty((1, len(starts) - 1, slabs.WIDTH), np.float32)
        duals = np.empty(len(items), np.float32)
        solve_rows(
            starts, items, self.whitened.table, self.confidence - 1, _FOLD_IN_STEPS, out, duals
        )
        return out[0] / self.scales, duals

    def check(self, items: int) -> None:
        self.whitened.check(items)
        if (len(self.whitened.vectors), *self.scales.shape) != (items, slabs.WIDTH):
            raise ValueError("its implicit factors do not fit its items")


def fit_als(pattern: csr_array, reach: int, seed: int, start: np.ndarray | None) -> ImplicitFactors:
    """Of a 0/1 matrix of users × items, from the items' factors of an earlier fit if any.

    The items past `reach` would barely move the users, so they are solved only once, at the end.
    """
    by_item = pattern.T.tocsr()
    had = [max(1, int(np.count_nonzero(np.diff(side.indptr)))) for side in (pattern, by_item)]
    penalty = RECIPE.als_penalty * sum((max(1, pattern.nnz) / count) ** 0.5 for count in had)
    if start is None:
        factors = np.random.default_rng(seed).standard_normal((reach, slabs.WIDTH), np.float32)
        factors *= (penalty / reach) ** 0.5
    else:
        factors = start[:reach]
    sides = [pattern[:, :reach], by_item[:reach]] * RECIPE.als_sweeps[start is not None]
    for side in [*sides[:-1], by_item]:
        factors = _half_sweep(side, factors, penalty)
    return ImplicitFactors.of(factors, penalty, reach)


def _half_sweep(rows: csr_array, other: np.ndarray, penalty: float) -> np.ndarray:
    from recsys.ranking.scoring_kernels import solve_rows

    (starts, columns, _), (table, scales) = rows_of(rows), _whitened(other, penalty)
    out, no_duals = np.empty((1, rows.shape[0], slabs.WIDTH), np.float32), np.empty(0, np.float32)

    def solve(span: slice) -> None:
        bounds, extra = starts[span.start : span.stop + 1], RECIPE.confidence - 1
        solve_rows(bounds, columns, table, extra, _FIT_STEPS, out[0, span][None], no_duals)

    parallel(solve, spans(rows.shape[0], _ROWS))
    return np.divide(out[0], scales, out=out[0])


def _whitened(factors: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """Z as a slab, on the principal axes from the strongest down, and each axis's scale."""
    padded = factors if factors.shape[1] == slabs.WIDTH else slabs.cut(factors)[0]
    squares, axes = np.linalg.eigh((padded.T @ padded).astype(np.float64))
    scales = np.sqrt(np.maximum(squares[::-1], 0) + penalty)
    table = slabs.empty(*padded.shape)
    np.matmul(padded, (axes[:, ::-1] / scales).astype(np.float32), out=table[0])
    return table, scales.astype(np.float32)
