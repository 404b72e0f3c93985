"""Item-to-item operators: what each item of a history says of every other item.

Each is items × items, though none is stored so. `apply` sums the rows of each person's items under
a weighting, and leaves out the last columns if they are all zero. `parts` gives the terms of some
of those sums: for each pick in turn, one for each item of its person.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from recsys.compute import slabs

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A sparse matrix's row starts, columns and values, as the kernels take them."""


@dataclass(frozen=True)
class Asked:
    """Person p has the picks from `starts[p]` to `starts[p + 1]`."""

    starts: np.ndarray
    items: np.ndarray
    cells: np.ndarray
    """Where each pick's parts start, and where the last one's end."""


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
        narrow = np.uint16 if items <= 1 << 16 else np.int32
        cells = targets[kept].astype(narrow), weights[kept].astype(np.float16)
        return cls(counts.cumsum(dtype=np.int32), *cells)

    @cached_property
    def matrix(self) -> csr_array:
        cells = self.weights.astype(np.float32), self.targets.astype(np.int32), self.starts
        return csr_array(cells, (len(self.starts) - 1, int(self.targets.max(initial=0)) + 1))

    def apply(self, people: Rows) -> np.ndarray:
        return _spread(people, self.matrix)

    def parts(self, people: Rows, asked: Asked) -> np.ndarray:
        count = len(asked.items)
        themselves = np.arange(count + 1, dtype=np.int32), asked.items, np.ones(count, np.float32)
        return _matched(people, asked, self.matrix, themselves, len(self.starts))

    def check(self, items: int) -> None:
        check_sparse(self.matrix, items)
        if self.matrix.shape[1] > items:
            raise ValueError("it links to items that it does not have")


@dataclass(frozen=True, eq=False)
class Embedding:
    """The products of the items' vectors. Items past the end of these have none."""

    vectors: np.ndarray
    reach: int
    """Only this many of the items are targets."""

    @cached_property
    def table(self) -> np.ndarray:
        return slabs.cut(self.vectors)

    @cached_property
    def _transposed(self) -> np.ndarray:
        return slabs.cut(self.table[0, : self.reach].T)

    def apply(self, people: Rows) -> np.ndarray:
        from recsys.ranking.scoring_kernels import project

        out = np.empty((len(people[0]) - 1, len(self._transposed), slabs.WIDTH), np.float32)
        project(*people, self.table, self._transposed, out)
        return out.reshape(len(out), -1)

    def parts(self, people: Rows, asked: Asked) -> np.ndarray:
        from recsys.ranking.share_kernels import products

        out = np.zeros(asked.cells[-1], np.float32)
        products(*people, asked.starts, asked.items, asked.cells, self.table, self.reach, out)
        return out

    def check(self, items: int) -> None:
        rows, width = self.vectors.shape
        if not 0 < self.reach <= rows <= items or not 0 < width <= slabs.WIDTH:
            raise ValueError("an embedding does not fit its items")


@dataclass(frozen=True, eq=False)
class Overlap:
    """The products of sparse vectors: one for each item as a source, and one as a target."""

    sources: csr_array
    targets: csr_array
    squared: bool = False
    """Whether a history's sum is squared, which brings out the terms that its items share."""

    @cached_property
    def _holders(self) -> Rows:
        return rows_of(self.targets.T.tocsr())

    def apply(self, people: Rows) -> np.ndarray:
        from recsys.ranking.scoring_kernels import spread_dense

        terms = _spread(people, self.sources)
        out = np.zeros((len(terms), self.targets.shape[0]), np.float32)
        spread_dense(np.square(terms) if self.squared else terms, *self._holders, out)
        return out

    def parts(self, people: Rows, asked: Asked) -> np.ndarray:
        targets = self.targets[asked.items]
        if self.squared:
            owners = np.arange(len(asked.starts) - 1).repeat(np.diff(targets.indptr[asked.starts]))
            targets.data *= _spread(people, self.sources)[owners, targets.indices]
        return _matched(people, asked, self.sources, rows_of(targets), self.sources.shape[1])


Operator = Links | Embedding | Overlap


def rows_of(matrix: csr_array) -> Rows:
    starts, columns = matrix.indptr, matrix.indices
    return starts.astype(np.int32, copy=False), columns.astype(np.int32, copy=False), matrix.data


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-12))


def check_sparse(matrix: csr_array, items: int) -> None:
    matrix.check_format()
    if matrix.shape[0] != items or matrix.dtype != np.float32:
        raise ValueError("its parts differ in size")


def _spread(people: Rows, matrix: csr_array) -> np.ndarray:
    from recsys.ranking.scoring_kernels import spread

    out = np.zeros((len(people[0]) - 1, matrix.shape[1]), np.float32)
    spread(*people, *rows_of(matrix), out)
    return out


def _matched(
    people: Rows, asked: Asked, sources: csr_array, targets: Rows, width: int
) -> np.ndarray:
    from recsys.ranking.share_kernels import matches

    out, heads = np.zeros(asked.cells[-1], np.float32), np.full(width, -1, np.int32)
    matches(*people, asked.starts, asked.cells, *rows_of(sources), *targets, heads, out)
    return out
