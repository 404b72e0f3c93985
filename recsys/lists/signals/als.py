"""ALS for implicit feedback (Hu, Koren and Volinsky, 2008), by conjugate gradients.

The fixed side Y is first whitened, Z = Y·(YᵀY + λI)^−½. A row's equations then have a condition
number of at most the confidence, so that a few steps from zero solve them.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from recsys.compute import slabs
from recsys.compute.blocks import Block
from recsys.compute.engines import distribute
from recsys.compute.slabs import unit_rows
from recsys.compute.threads import spans
from recsys.dataset.history import masked
from recsys.lists.signals.family import Signal, TrainingData
from recsys.lists.signals.operators import Embedding
from recsys.lists.signals.weighting import LAST_FIVE, Pairs, Plain

CONFIDENCE = 4.0
"""A cell with an event is trusted this many times more than an empty one."""
PENALTY = 1.5
"""In units of the largest singular value that noise alone would give."""
_SWEEPS, _WARM_SWEEPS = 3, 2
"""Fourteen gave no better lists."""
_FIT_STEPS, _FOLD_IN_STEPS = 2, 6
_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Als:
    whitened: np.ndarray
    """Z, for every item."""
    scales: np.ndarray
    """The items' factors are Z times these."""
    n_targets: int

    def __post_init__(self) -> None:
        if {self.whitened.shape[1:], self.scales.shape} != {(slabs.WIDTH,)}:
            raise ValueError("its implicit factors have another width")

    @classmethod
    def fit(cls, data: TrainingData, earlier: "Als | None") -> "Als":
        start = data.moved(earlier.factors) if earlier else None
        return fit_als(data.pattern, data.n_head_items, data.seed, start)

    @classmethod
    def of(cls, factors: np.ndarray, penalty: float, n_targets: int) -> "Als":
        table, scales = _whitened(factors, penalty)
        return cls(table[0].astype(np.float16), scales, n_targets)

    def signals(self) -> list[Signal]:
        whitened, cosine = (
            Embedding(vectors, vectors, n_targets=self.n_targets)
            for vectors in (self.whitened, self.directions)
        )
        return [
            Signal("als fitted", whitened, self._fitted, prior=0.5),
            Signal("cosine all", cosine, prior=0.5),
            Signal("cosine medium", cosine, LAST_FIVE, prior=0.3, least=-np.inf, dated=True),
        ]

    @property
    def factors(self) -> np.ndarray:
        return self.whitened * self.scales

    @cached_property
    def directions(self) -> np.ndarray:
        """The factors at unit length."""
        return unit_rows(self.factors)

    def fold_in(self, starts: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """People's factors, and a weight for each of their items under which Z·Zᵀ is the score."""
        from recsys.lists.signals.kernels import solve_rows

        out = np.empty((1, len(starts) - 1, slabs.WIDTH), np.float32)
        duals = np.empty(len(items), np.float32)
        solve_rows(starts, items, self._table, CONFIDENCE - 1, _FOLD_IN_STEPS, out, duals)
        return out[0] / self.scales, duals

    def with_rows(
        self,
        ranks: np.ndarray,
        by_item: csr_array,
        theirs: np.ndarray,
        everyone: np.ndarray,
        n_users: int,
        counts: np.ndarray,
    ) -> "Als":
        """Solve the items at some `ranks` again. `by_item` has their users, with factors `theirs`.

        The products of the rows of `everyone` add up as those of all the `n_users` would, and
        `counts` has every item's number of users.
        """
        penalty = _penalty(int(counts.sum()), n_users, int(np.count_nonzero(counts)))
        axes, scales = _axes(everyone, penalty)
        solved = _solved(Block.of(by_item), slabs.cut(theirs @ (axes / scales)), scales)
        whitened = self.whitened.copy()
        whitened[ranks] = solved @ axes.T / self.scales
        return replace(self, whitened=whitened)

    def _fitted(self, pairs: Pairs) -> np.ndarray:
        return self.fold_in(pairs.starts, pairs.items)[1] * pairs.weights[Plain.ALL]

    @cached_property
    def _table(self) -> np.ndarray:
        return slabs.cut(self.whitened)


def fit_als(pattern: csr_array, n_head: int, seed: int, start: np.ndarray | None) -> Als:
    """Of a 0/1 matrix of users × items, from the items' factors of an earlier fit if any.

    The items past `n_head` would barely move the users, so they are solved only once, at the end.
    """
    pattern = csr_array(
        (np.ones(pattern.nnz, bool), pattern.indices, pattern.indptr), pattern.shape
    )
    by_item = pattern.T.tocsr()
    had = (int(np.count_nonzero(np.diff(side.indptr))) for side in (pattern, by_item))
    penalty = _penalty(pattern.nnz, *had)
    if start is None:
        factors = np.random.default_rng(seed).standard_normal((n_head, slabs.WIDTH), np.float32)
        factors *= (penalty / n_head) ** 0.5
    else:
        factors = start[:n_head]
    if n_head < pattern.shape[1]:
        pattern = masked(pattern, pattern.indices < n_head)
    users, items = Block.of(pattern), Block.of(by_item)
    sides = [users, items[0:n_head]] * (_SWEEPS if start is None else _WARM_SWEEPS)
    for side in [*sides[:-1], items]:
        factors = _solved(side, *_whitened(factors, penalty))
    return Als.of(factors, penalty, n_head)


def _penalty(pairs: int, *sides: int) -> float:
    return PENALTY * sum((max(1, pairs) / max(1, count)) ** 0.5 for count in sides)


def _solved(rows: Block, table: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The factors of some `rows`, given the other side's as `_whitened` gives them."""
    from recsys.lists.signals.kernels import solve_rows

    starts, columns = rows.starts, rows.columns
    factors, no_duals = np.empty((len(rows), slabs.WIDTH), np.float32), np.empty(0, np.float32)

    def solve(span: slice) -> np.ndarray:
        bounds = starts[span.start : span.stop + 1]
        out = np.empty((1, len(bounds) - 1, slabs.WIDTH), np.float32)
        solve_rows(bounds, columns, table, CONFIDENCE - 1, _FIT_STEPS, out, no_duals)
        return np.divide(out[0], scales, out=out[0])

    distribute(solve, spans(len(factors), _ROWS), factors.__setitem__)
    return factors


def _whitened(factors: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """Z as a slab, on the principal axes from the strongest down, and each axis's scale."""
    padded = factors if factors.shape[1] == slabs.WIDTH else slabs.cut(factors)[0]
    axes, scales = _axes(padded, penalty)
    table = slabs.empty(*padded.shape)
    np.matmul(padded, (axes / scales).astype(np.float32), out=table[0])
    return table, scales.astype(np.float32)


def _axes(factors: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    squares, axes = np.linalg.eigh((factors.T @ factors).astype(np.float64))
    return axes[:, ::-1], np.sqrt(np.maximum(squares[::-1], 0) + penalty)
