"""What low rank misses, such as what sequels share: a weighted mean of a person's errors on an
item's neighbours (after Bell and Koren, "Scalable collaborative filtering with jointly derived
neighborhood interpolation weights", 2007).
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.cooccurrence import Cooccurrence
from recsys.compute.threads import parallel, spans

LINKS = 30
"""Each item's candidates. More cost time and gain nothing."""
LINK_SHRINKAGE = 30.0
"""With this many raters in common, the covariance of two items' errors counts half."""
LINK_FLOOR = 0.01
"""The covariance that is expected of two items that go together, before any is seen."""


@dataclass(frozen=True)
class Neighbours:
    """correction[i] = strength · Σ W[i, j] · error[j] / (damping + Σ W[i, j]), over rated j."""

    weights: csr_array
    """W, of items × items."""
    strength: float = 1.0
    """Learned on held-out ratings."""
    damping: float = 0.01
    """One weak neighbour should move a prediction little."""

    def with_items(self, count: int) -> "Neighbours":
        """Extend the weights to a `count` of items. The new ones have no neighbours."""
        weights = self.weights.copy()
        weights.resize((count, count))
        return replace(self, weights=weights)


def candidates(together: Cooccurrence) -> csr_array:
    """Each well-known item's largest positive partial correlations, from who had what."""
    precision, covered = together.precision, together.covered
    scale, kept = precision.diagonal() ** -0.5, min(LINKS, len(covered))

    def largest(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        opposed = precision[rows] * scale  # its diagonal is positive, so no item is its own
        columns = np.sort(np.argpartition(opposed, kept - 1)[:, :kept])
        return columns, -np.take_along_axis(opposed, columns, 1) * scale[rows, None]

    parts = parallel(largest, spans(len(covered), 128))
    columns, values = (np.concatenate(part).ravel() for part in zip(*parts, strict=True))
    cells = covered.repeat(kept).astype(np.int32), covered[columns].astype(np.int32)
    return _positive(csr_array((values, cells), (together.pattern.shape[1],) * 2))


def weighed(links: csr_array, agreements: Iterable[np.ndarray]) -> csr_array:
    """W, given for each link how many rated both items and the sum of their errors' products."""
    raters, products = np.sum([*agreements], axis=0).T
    weights = links.copy()
    weights.data *= products / (raters + LINK_SHRINKAGE) + LINK_FLOOR
    return _positive(weights)


def _positive(matrix: csr_array) -> csr_array:
    matrix.data = np.maximum(matrix.data, 0, dtype=np.float32)
    matrix.eliminate_zeros()
    return matrix
