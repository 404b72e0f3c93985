"""A sparse matrix cut into blocks of rows: the unit of work for a thread or a cluster's worker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array

from recsys.compute import slabs
from recsys.compute.threads import parallel

TILE = 1024
"""Columns whose rows of one slab (256 KB) stay in a core's own cache."""


@dataclass(frozen=True)
class Block:
    """Some rows of a sparse matrix, in CSR form with sorted columns."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    width: int

    @classmethod
    def of(cls, matrix: csr_array) -> "Block":
        return cls(
            matrix.indptr.astype(np.int32, copy=False),
            matrix.indices.astype(np.int32, copy=False),
            matrix.data.astype(np.float32, copy=False),
            matrix.shape[1],
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def ones(self) -> np.ndarray:
        return np.ones_like(self.values)

    @cached_property
    def squares(self) -> np.ndarray:
        """Each row's sum of squares."""
        cells = np.append(np.square(self.values), np.float32(0))
        return np.add.reduceat(cells, self.starts[:-1], dtype=np.float64) * (self.counts > 0)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Where each row enters each tile of columns. Short rows are not worth tiling."""
        tiles = max(1, min(-(-self.width // TILE), len(self.columns) // (16 * len(self))))
        if tiles == 1:
            return np.stack([self.starts[:-1], self.starts[1:]])
        origins = np.arange(len(self), dtype=np.int64) * self.width
        edges = np.arange(tiles + 1)[:, None] * self.width // tiles
        cells = origins.repeat(self.counts) + self.columns
        return cells.searchsorted(origins + edges).astype(np.int32)

    def times(self, table: np.ndarray, weights: np.ndarray, rows: int | None = None) -> np.ndarray:
        """This block or its first `rows`, with `weights` in its cells, times a table; in slabs."""
        from recsys.compute.kernels import accumulate  # Numba loads only when there is work for it

        bounds = np.ascontiguousarray(self.bounds[:, :rows])
        out = slabs.empty(bounds.shape[1], len(table) * slabs.WIDTH)
        accumulate(bounds, self.columns, weights, table, out)
        return out


class Rows(Protocol):
    """The blocks of one matrix, wherever they are kept."""

    counts: np.ndarray

    def map(
        self,
        function: Callable[..., Any],
        shared: Sequence[Any],
        per_row: Sequence[np.ndarray],
        collect: Callable[[np.ndarray, Any], Any],
    ) -> list[Any]:
        """`collect(rows, function(block, *shared, *per_row[rows]))` for each block, in order."""


def partition(counts: np.ndarray) -> list[np.ndarray]:
    """The rows of each block. Long rows go together, as they share the most columns, and first."""
    order = np.argsort(-counts, kind="stable")
    before = np.concatenate([[0], np.cumsum(counts[order], dtype=np.int64)])
    most_rows = max(1024, len(counts) // 64)
    most_cells = np.clip(before[-1] // 6, 20_000, 2_000_000)  # each block reads the table anew
    parts, start = [], 0
    while start < len(order):
        rows = min(before.searchsorted(before[start] + most_cells) - start, most_rows)
        stop = start + -(-rows // slabs.WIDTH) * slabs.WIDTH
        parts.append(order[start:stop])
        start = stop
    return parts


class LocalRows:
    """Blocks in this process, worked on by its threads."""

    def __init__(self, matrix: csr_array) -> None:
        self.counts = np.diff(matrix.indptr)
        self._blocks = parallel(lambda rows: (rows, Block.of(matrix[rows])), partition(self.counts))

    def map(
        self,
        function: Callable[..., Any],
        shared: Sequence[Any],
        per_row: Sequence[np.ndarray],
        collect: Callable[[np.ndarray, Any], Any],
    ) -> list[Any]:
        def run(piece: tuple[np.ndarray, Block]) -> Any:
            rows, block = piece
            return collect(
                rows, function(block, *shared, *(array.take(rows, 0) for array in per_row))
            )

        return parallel(run, self._blocks)


@dataclass(frozen=True)
class BlockedMatrix:
    """A ratings matrix in blocks, both ways round."""

    users: Rows
    items: Rows

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users.counts), len(self.items.counts)

    @property
    def transposed(self) -> "BlockedMatrix":
        return BlockedMatrix(self.items, self.users)


def multiply(
    rows: Rows,
    dense: np.ndarray,
    *,
    pattern: bool = False,
    row_offsets: np.ndarray | None = None,
    column_offsets: np.ndarray | None = None,
) -> np.ndarray:
    """matrix @ dense in float32. Stored cells count as 1 with `pattern`, and less any offsets."""
    out = np.empty((len(rows.counts), dense.shape[1]), np.float32)
    shared = slabs.cut(dense), dense.shape[1], pattern, column_offsets
    rows.map(_multiply, shared, () if row_offsets is None else (row_offsets,), out.__setitem__)
    return out


def _multiply(
    block: Block,
    table: np.ndarray,
    columns: int,
    pattern: bool,
    column_offsets: np.ndarray | None,
    row_offsets: np.ndarray | None = None,
) -> np.ndarray:
    weights = block.ones if pattern else block.values
    if column_offsets is not None:
        weights = weights - column_offsets.take(block.columns)
    if row_offsets is not None:
        weights = weights - row_offsets.repeat(block.counts)
    return slabs.join(block.times(table, weights), columns)
