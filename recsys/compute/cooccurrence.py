"""Which items go together, all others held fixed. EASE and the neighbours both start from this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from recsys.compute import slabs
from recsys.compute.blocks import Block, Grid
from recsys.compute.cells import occurrences
from recsys.compute.engines import current_engine
from recsys.compute.threads import parallel, spans

MOST_ITEMS = 3000
"""The inverse costs the cube of this."""


@dataclass(frozen=True, eq=False)
class Cooccurrence:
    """The Gram matrix of a 0/1 matrix B of users × items, inverted when it is first asked for."""

    pattern: csr_array
    most_items: int = MOST_ITEMS
    penalty: float | None = None
    """In place of √N."""

    @cached_property
    def covered(self) -> np.ndarray:
        """The columns with the most users, ascending. `precision` is over these."""
        counts = occurrences(self.pattern.indices, self.pattern.shape[1])
        return np.sort(np.argsort(-counts, kind="stable")[: self.most_items])

    @cached_property
    def precision(self) -> np.ndarray:
        """(BᵀB + √N·I)⁻¹, for N stored cells."""
        from scipy.linalg import lapack  # slow to import, and lists do without it

        normal = _gram(self.pattern, self.covered)
        lowest = 1e-6 * normal.trace()  # as low as float32 can go
        normal.flat[:: len(normal) + 1] += max(self.penalty or self.pattern.nnz**0.5, lowest)
        root, _ = lapack.spotrf(normal.T, lower=True, overwrite_a=True)
        half, _ = lapack.spotri(root, lower=True, overwrite_c=True)
        whole = half.T
        for strip in spans(len(whole), slabs.WIDTH):  # strip by strip, to stay in the cache
            whole[strip, strip] += np.triu(whole[strip, strip], 1).T
            whole[strip.stop :, strip] = whole[strip, strip.stop :].T
        return whole


def _gram(pattern: csr_array, covered: np.ndarray) -> np.ndarray:
    """How many users have each pair of the `covered` items; the upper half."""
    size, strips = len(covered), spans(len(covered), slabs.WIDTH)

    def add(block: Block, rows: slice, sums: np.ndarray) -> None:
        by_item = Block.of(block.matrix.T.tocsr()[covered])

        def count(strip: slice) -> None:
            own, table = by_item[strip], slabs.zeros(len(block), slabs.WIDTH)
            table[0, own.columns, np.arange(len(own)).repeat(own.counts)] = own.data
            above, found = by_item[0 : strip.stop], slabs.empty(strip.stop, slabs.WIDTH)
            sums[strip.start // slabs.WIDTH, : strip.stop] += above.gather(
                table, above.data, found
            )[0]

        parallel(count, strips[::-1])

    sums = Grid(pattern, engine=current_engine()).visit(add, size, size)[0]
    return np.ascontiguousarray(slabs.join(sums, size))
