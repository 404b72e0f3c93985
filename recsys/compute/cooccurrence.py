"""Which items go together, all others held fixed. EASE and the neighbours both start from this."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from recsys.compute import slabs
from recsys.compute.blocks import Block
from recsys.compute.engines import distribute
from recsys.compute.threads import spans

MOST_ITEMS = 3000
"""The inverse costs the cube of this."""


@dataclass(frozen=True, eq=False)
class Cooccurrence:
    """Of a 0/1 matrix B of users × items. Each part is worked out once, when first asked for."""

    pattern: csr_array
    most_items: int = MOST_ITEMS
    penalty: float | None = None
    """In place of √N."""

    @cached_property
    def covered(self) -> np.ndarray:
        """The columns with the most users, ascending. `precision` is over these."""
        counts = np.bincount(self.pattern.indices, minlength=self.pattern.shape[1])
        return np.sort(np.argsort(-counts, kind="stable")[: self.most_items])

    @cached_property
    def precision(self) -> np.ndarray:
        """(BᵀB + √N·I)⁻¹, for N stored cells."""
        from scipy.linalg import lapack  # slow to import, and lists do without it

        normal = _gram(self.pattern[:, self.covered])
        lowest = 1e-6 * normal.trace()  # as low as float32 can go
        normal.flat[:: len(normal) + 1] += max(self.penalty or self.pattern.nnz**0.5, lowest)
        root, _ = lapack.spotrf(normal.T, lower=True, overwrite_a=True)
        half, _ = lapack.spotri(root, lower=True, overwrite_c=True)
        whole = half.T
        for strip in spans(len(whole), slabs.WIDTH):  # strip by strip, to stay in the cache
            whole[strip, strip] += np.triu(whole[strip, strip], 1).T
            whole[strip.stop :, strip] = whole[strip, strip.stop :].T
        return whole


def _gram(pattern: csr_array) -> np.ndarray:
    """How many users have each pair of items, a slab of columns at a time; the upper half."""
    users, columns = Block.of(pattern.T.tocsr()), pattern.tocsc()
    gram = np.zeros((len(users), len(users)), np.float32)

    def count(strip: slice) -> np.ndarray:
        table = slabs.cut(columns[:, strip].toarray(order="C"))
        return users.times(table, users.values, rows=strip.stop)[0]

    def fill(strip: slice, counts: np.ndarray) -> None:
        gram[: strip.stop, strip] = counts[:, : strip.stop - strip.start]

    distribute(count, spans(len(gram), slabs.WIDTH), fill)
    return gram
