"""A sparse matrix of users × items, which is worked on one block of users at a time.

A block gathers from a table of the items, and scatters into sums for the items. So the whole matrix
is never transposed, and nothing large is kept for more than one block's users. Each sum is taken in
the order of the rows and columns, however many threads share the work.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from recsys.compute import slabs
from recsys.compute.cells import occurrences
from recsys.compute.engines import Engine, LocalEngine
from recsys.compute.threads import parallel, spans, thread_count

Result = TypeVar("Result")
BLOCK_USERS = 20_000
"""Their table takes 100 MB at rank 48. Smaller blocks would read the items' table more often."""
_LEAST_WORK = 100_000
"""A thread is given at least this many cells times slabs."""
_ONES = np.empty(0, np.float32)


@dataclass(frozen=True)
class Block:
    """Some rows of a sparse matrix, in CSR form."""

    starts: np.ndarray
    columns: np.ndarray
    data: np.ndarray
    width: int
    units: tuple[float, float] = (0.0, 1.0)
    """The offset and spread by which `values` standardises the `data`."""

    @classmethod
    def of(cls, matrix: csr_array, units: tuple[float, float] = (0.0, 1.0)) -> "Block":
        cells = (part.astype(np.int32, copy=False) for part in (matrix.indptr, matrix.indices))
        return cls(next(cells), next(cells), matrix.data, matrix.shape[1], units)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice) -> "Block":
        starts = self.starts[rows.start : rows.stop + 1]
        cells = slice(starts[0], starts[-1])
        return replace(
            self, starts=starts - starts[0], columns=self.columns[cells], data=self.data[cells]
        )

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def values(self) -> np.ndarray:
        offset, spread = self.units
        values = np.empty(len(self.data), np.float32)
        np.subtract(self.data, offset, out=values, dtype=np.float64)
        return np.divide(values, spread or 1, out=values)

    @cached_property
    def squares(self) -> np.ndarray:
        """Each row's sum of squared values."""
        cells = np.append(np.square(self.values), np.float32(0))
        return np.add.reduceat(cells, self.starts[:-1], dtype=np.float64) * (self.counts > 0)

    @property
    def matrix(self) -> csr_array:
        return csr_array((self.values, self.columns, self.starts), (len(self), self.width))

    @cached_property
    def transposed(self) -> "Block":
        """Gathering through it is quicker than scattering, which repays it for a wide table."""
        return Block.of(self.matrix.T.tocsr())

    def gather(
        self, table: np.ndarray, cells: np.ndarray | None, out: np.ndarray, adding: bool = False
    ) -> np.ndarray:
        """out = B @ table in slabs, or += if `adding`. B has these `cells`, or else ones."""
        from recsys.compute.kernels import gather  # Numba loads only when there is work for it

        weights, threads = _ONES if cells is None else cells, self._threads(table)
        cuts = self.starts.searchsorted(np.arange(threads) * len(self.columns) // threads)
        parallel(
            lambda rows: gather(self.starts, self.columns, weights, *rows, adding, table, out),
            [*pairwise([*cuts, len(self)])],
        )
        return out

    def scatter(self, table: np.ndarray, cells: np.ndarray | None, sums: np.ndarray) -> None:
        """sums += Bᵀ @ table, in slabs, where B is as for `gather`."""
        from recsys.compute.kernels import scatter

        weights = _ONES if cells is None else cells
        parallel(
            lambda some: scatter(self.starts, self.columns, weights, table[some], sums[some]),
            spans(len(table), max(1, -(-len(table) // self._threads(table)))),
        )

    def times(self, dense: np.ndarray) -> np.ndarray:
        """The block's values times a plain table, in float32."""
        out = slabs.empty(len(self), dense.shape[1])
        return slabs.join(self.gather(slabs.cut(dense), self.values, out), dense.shape[1])

    def _threads(self, table: np.ndarray) -> int:
        return min(thread_count(), 1 + len(self.columns) * len(table) // _LEAST_WORK)


class Axis(NamedTuple):
    """The users or the items of a `Grid`."""

    counts: np.ndarray
    """How many cells each has."""
    sums: Callable[[np.ndarray], np.ndarray]
    """Given a row for each member of the other axis, it adds up those that each one has."""


class Grid:
    """A matrix in blocks of users. On a cluster, each worker keeps to its own blocks."""

    def __init__(
        self,
        matrix: csr_array,
        units: tuple[float, float] = (0.0, 1.0),
        engine: Engine | None = None,
    ) -> None:
        self.engine, whole = engine or LocalEngine(), Block.of(matrix, units)
        starts, columns, data = map(self.engine.spill, (whole.starts, whole.columns, whole.data))
        self._whole = replace(whole, starts=starts, columns=columns, data=data)
        self.shape = matrix.shape
        self.blocks = _even_spans(len(whole), -(-len(whole) // BLOCK_USERS))
        """The rows of each."""

    @property
    def users(self) -> Axis:
        return Axis(self._whole.counts, self._gathered)

    @property
    def items(self) -> Axis:
        return Axis(self._item_counts, self._scattered)

    def visit(
        self,
        work: Callable[[Block, slice, np.ndarray], Result],
        columns: int = 0,
        items: int = 0,
        only: list[slice] | None = None,
    ) -> tuple[np.ndarray, list[Result]]:
        """The items' sums, and what `work(block, its rows, sums)` returns for each block.

        The sums are slabs of so many `columns`, for all the items or for so many `items`. They
        start at zero, and `work` adds to them. It may run elsewhere, so it changes nothing else.
        With `only`, the other blocks are passed over.
        """
        blocks = self.blocks
        # A lone block on this machine keeps what it works out, from one visit to the next.
        is_kept = len(blocks) == 1 and self.engine.address is None
        whole = self._whole if is_kept else replace(self._whole)

        def share(some: slice) -> tuple[np.ndarray, list[Result]]:
            sums = slabs.zeros(items or whole.width, columns)
            own = (rows for rows in blocks[some] if only is None or rows in only)
            return sums, [work(whole if is_kept else whole[rows], rows, sums) for rows in own]

        pieces = _even_spans(len(blocks), min(len(blocks), self.engine.workers))
        shares = self.engine.each(share, pieces)
        total, results = next(shares)
        for sums, more in shares:
            total, results = np.add(sums, total), results + more
        return total, results

    @cached_property
    def _item_counts(self) -> np.ndarray:
        return occurrences(self._whole.columns, self.shape[1])

    def _gathered(self, dense: np.ndarray) -> np.ndarray:
        table, width = slabs.cut(dense), dense.shape[1]

        def work(block: Block, rows: slice, sums: np.ndarray) -> np.ndarray:
            return slabs.join(block.gather(table, None, slabs.empty(len(block), width)), width)

        return np.concatenate(self.visit(work)[1])

    def _scattered(self, dense: np.ndarray) -> np.ndarray:
        dense = np.ascontiguousarray(dense)  # so that a worker reads only its own rows

        def work(block: Block, rows: slice, sums: np.ndarray) -> None:
            block.scatter(slabs.cut(dense[rows]), None, sums)

        return slabs.join(self.visit(work, dense.shape[1])[0], dense.shape[1])


def _even_spans(length: int, count: int) -> list[slice]:
    count = max(count, 1)
    return [slice(at * length // count, (at + 1) * length // count) for at in range(count)]
