"""What each item of a history says of every other item, in the few forms that lists can score.

Each operator is items × items, though none is stored so. An item past the end of an operator's
rows says nothing, and nothing is said of it. `check` raises ValueError if the compiled code, which
trusts the operators, would read out of bounds.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.slabs import WIDTH
from recsys.compute.threads import parallel, spans

_ROWS = 256


@dataclass(frozen=True, eq=False)
class Bias:
    """A value for each item, whatever the history."""

    values: np.ndarray

    def check(self, items: int) -> None:
        if self.values.ndim != 1 or len(self.values) > items:
            raise ValueError("a bias does not fit its items")


@dataclass(frozen=True, eq=False)
class Links:
    """The strongest few targets of each source, in narrow types for the file's sake."""

    starts: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, items: int
    ) -> "Links":
        """From a row of targets and weights for each of some sources, which ascend."""
        kept, counts = weights != 0, np.zeros(items + 1, np.int32)
        counts[sources + 1] = kept.sum(axis=1)
        return cls._narrowed(counts.cumsum(), targets[kept], weights[kept])

    @classmethod
    def of_matrix(cls, matrix: csr_array) -> "Links":
        return cls._narrowed(matrix.indptr, matrix.indices, matrix.data)

    @classmethod
    def viewing(cls, matrix: csr_array) -> "Links":
        """Use the arrays of a `matrix` as they are."""
        return cls(matrix.indptr, matrix.indices, matrix.data)

    @classmethod
    def identity(cls, items: int) -> "Links":
        """Each of so many `items` points at itself."""
        ranks = np.arange(items + 1, dtype=np.int32)
        return cls(ranks, ranks[:-1], np.ones(items, np.float32))

    @classmethod
    def _narrowed(cls, starts: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> "Links":
        narrow = np.uint16 if len(starts) <= 1 << 16 else np.int32
        return cls(starts.astype(np.int32), targets.astype(narrow), weights.astype(np.float16))

    @property
    def matrix(self) -> csr_array:
        cells = self.weights.astype(np.float32), self.targets.astype(np.int32), self.starts
        return csr_array(cells, (len(self.starts) - 1,) * 2)

    def check(self, items: int) -> None:
        cells = np.broadcast_to(True, self.weights.shape), self.targets, self.starts
        check_sparse(csr_array(cells, (len(self.starts) - 1,) * 2), items)


@dataclass(frozen=True, eq=False)
class TwoSteps:
    """Links followed twice."""

    links: Links

    def check(self, items: int) -> None:
        self.links.check(items)


@dataclass(frozen=True, eq=False)
class Overlap:
    """The products of sparse vectors: one for each item as a source, and one as a target."""

    sources: csr_array
    targets: csr_array

    def check(self, items: int) -> None:
        for matrix in {id(each): each for each in (self.sources, self.targets)}.values():
            check_sparse(matrix, items)


@dataclass(frozen=True, eq=False)
class Embedding:
    """The products of dense vectors, of up to `WIDTH` numbers, for sources and for targets."""

    sources: np.ndarray
    targets: np.ndarray
    gates: np.ndarray | None = None
    """A row for each of the signal's weightings, which multiplies the sources under it."""
    n_targets: int | None = None
    """With this, only so many of the first items are targets."""
    offers: bool = False
    """Whether it offers candidates of its own, which takes a product with every target for every
    list. Without this it chooses among the best that the other signals offer."""

    def check(self, items: int) -> None:
        for rows, width in (self.sources.shape, self.targets.shape):
            if rows > items or not 0 < width <= WIDTH or (self.n_targets or 0) < 0:
                raise ValueError("an embedding does not fit its items")


Operator = Bias | Links | TwoSteps | Overlap | Embedding


def pruned(
    weights: Callable[[slice], np.ndarray], covered: np.ndarray, items: int, most: int = 200
) -> Links:
    """The `most` largest weights in each row of a matrix over the `covered` items, read in parts.

    For EASE, a thousand in a row gave lists under 1% better than the default.
    """
    from recsys.lists.signals.fit_kernels import strongest

    shape = len(covered), min(len(covered), most)
    targets, kept = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    covered = covered.astype(np.int32)

    def prune(rows: slice) -> None:
        strongest(
            covered, np.array(weights(rows), np.float32, order="C"), targets[rows], kept[rows]
        )

    parallel(prune, spans(len(covered), _ROWS))
    order = np.argsort(covered)
    return Links.of(covered[order], targets[order], kept[order], items)


def check_sparse(matrix: csr_array, items: int) -> None:
    matrix.check_format()
    if matrix.shape[0] > items:
        raise ValueError("its parts differ in size")
