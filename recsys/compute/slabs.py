"""The two memory layouts that the kernels use.

Slabs: a table cut into strips of `WIDTH` columns, shaped (strips, rows, WIDTH). One strip fits in
the cache where the whole table does not, and one row of a strip fits in vector registers.

Packed: a symmetric matrix as its upper triangle, row after row.
"""

import ctypes
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numpy as np

WIDTH = 64
CACHE_LINE = 64
_LARGE = 50_000_000


def empty(rows: int, columns: int, allocate: Callable[..., np.ndarray] = np.empty) -> np.ndarray:
    """Uninitialised slabs that start on a cache line."""
    shape = (-(-columns // WIDTH), rows, WIDTH)
    size = 4 * shape[0] * rows * WIDTH
    memory = allocate(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(np.float32).reshape(shape)


def zeros(rows: int, columns: int) -> np.ndarray:
    """Slabs of zeros. Large ones set the peak memory, so the heap first returns what is free."""
    if sys.platform == "linux" and rows * columns > _LARGE:
        with suppress(AttributeError):  # only glibc has this, and only glibc needs it
            ctypes.CDLL(None).malloc_trim(0)
    return empty(rows, columns, np.zeros)


def cut(table: np.ndarray) -> np.ndarray:
    """A table as slabs, padded with zeros."""
    slabs = empty(*table.shape)
    for index, slab in enumerate(slabs):
        strip = table[:, index * WIDTH : (index + 1) * WIDTH]
        slab[:, : strip.shape[1]] = strip
        slab[:, strip.shape[1] :] = 0
    return slabs


def join(slabs: np.ndarray, columns: int) -> np.ndarray:
    """The table that `cut` made these slabs from."""
    return slabs.transpose(1, 0, 2).reshape(slabs.shape[1], len(slabs) * WIDTH)[:, :columns]


def packed_size(order: int) -> int:
    return order * (order + 1) // 2


def pack(matrices: np.ndarray) -> np.ndarray:
    order = matrices.shape[-1]
    flat = matrices.reshape(*matrices.shape[:-2], order * order)
    return flat.take(_upper(order), axis=-1)


@cache
def places(order: int) -> np.ndarray:
    """Where each cell of a symmetric matrix lies in its packed form."""
    rows, columns = np.triu_indices(order)
    index = np.empty((order, order), np.int64)
    index[rows, columns] = index[columns, rows] = np.arange(len(rows))
    return index


@cache
def _upper(order: int) -> np.ndarray:
    return np.ravel_multi_index(np.triu_indices(order), (order, order))


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Some dense `vectors` at unit length, along their last axis. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("...j,...j", vectors, vectors))
    return vectors / (lengths[..., None] + np.float32(1e-12))
