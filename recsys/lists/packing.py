"""Any signals' operators as a few flat arrays, so that one compiled call can score them all."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from recsys.compute import slabs
from recsys.lists.signals.family import Signal
from recsys.lists.signals.operators import Bias, Embedding, Links, Overlap, TwoSteps
from recsys.lists.signals.weighting import Weighting


class Form(IntEnum):
    """The classes of `operators.py`, as compiled code tells them apart."""

    BIAS = 0
    LINKS = 1
    TWO_STEPS = 2
    OVERLAP = 3
    EMBEDDING = 4


PACKED_SIGNAL = np.dtype(
    [
        ("form", np.int64),
        ("column", np.int64),  # of its first feature in a blend
        ("first_input", np.int64),  # with n_inputs, its span of `Packed.inputs`
        ("n_inputs", np.int64),
        ("sources", np.int64),  # the first row of its table for the items of a history
        ("n_sources", np.int64),
        ("targets", np.int64),  # the same for the items that it scores
        ("n_targets", np.int64),
        ("postings", np.int64),  # the same for an overlap's terms, each with the items that have it
        ("offers", np.bool_),  # as `Embedding.offers`
    ],
    align=True,
)


class Packed(NamedTuple):
    signals: np.ndarray
    """A `PACKED_SIGNAL` for each, which says where its tables lie in the arrays below."""
    inputs: np.ndarray
    """The rows of `Pairs.weights` that the signals take."""
    gates: np.ndarray
    """A slab, with a row for each input."""
    vectors: np.ndarray
    """A slab of every dense table."""
    biases: np.ndarray
    starts: np.ndarray
    """With `columns` and `values`, every sparse matrix, one under another."""
    columns: np.ndarray
    values: np.ndarray
    width: int
    """The number of items, or of an overlap's terms if those are more."""


@dataclass(frozen=True, eq=False)
class LargeArrays:
    """Those of a `Packed`. A large model's file holds them, so that processes share one copy."""

    layout: int
    """A checksum of where each table lies. Under another layout they are made again."""
    vectors: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, found: Packed) -> "LargeArrays":
        return cls(_layout(found.signals, found.starts), found.vectors, found.columns, found.values)


class _Stack:
    """Tables, one under another. One that several signals share is there once."""

    def __init__(self) -> None:
        self.tables: list[Any] = []
        self.rows = 0
        self._starts: dict[int, int] = {}

    def add(self, table: Any) -> tuple[int, int]:
        """Stack a table, and return its first row and its number of rows."""
        rows = len(table.starts) - 1 if isinstance(table, Links) else table.shape[0]
        if id(table) not in self._starts:
            self._starts[id(table)] = self.rows
            self.tables.append(table)
            self.rows += rows
        return self._starts[id(table)], rows


def packed(
    signals: Sequence[Signal],
    rows: Mapping[Weighting, int],
    items: int,
    saved: LargeArrays | None = None,
) -> Packed:
    """Pack `signals` over so many `items`. `rows` gives each weighting's row of `Pairs.weights`."""
    records = np.zeros(len(signals), PACKED_SIGNAL).view(np.recarray)
    dense, sparse, biases = _Stack(), _Stack(), _Stack()
    gates = np.ones((1, sum(len(signal.weightings) for signal in signals), slabs.WIDTH), np.float32)
    inputs: list[int] = []
    postings: dict[int, csr_array] = {}
    for at, (record, signal) in enumerate(zip(records, signals, strict=True)):
        record.column = 2 * at
        record.first_input, record.n_inputs = len(inputs), len(signal.weightings)
        match signal.operator:
            case Bias(values):
                record.form = Form.BIAS
                record.targets, record.n_targets = biases.add(values)
            case Links() as links:
                record.form = Form.LINKS
                record.sources, record.n_sources = sparse.add(links)
            case TwoSteps(links):
                record.form = Form.TWO_STEPS
                record.sources, record.n_sources = sparse.add(links)
            case Overlap(sources, targets):
                if id(targets) not in postings:
                    postings[id(targets)] = targets.T.tocsr()
                record.form = Form.OVERLAP
                record.sources, record.n_sources = sparse.add(sources)
                record.targets, record.n_targets = sparse.add(targets)
                record.postings, _ = sparse.add(postings[id(targets)])
            case Embedding(sources, targets, own_gates, n_targets, offers):
                record.form, record.offers = Form.EMBEDDING, offers
                record.sources, record.n_sources = dense.add(sources)
                record.targets, record.n_targets = dense.add(targets)[0], len(targets[:n_targets])
                if own_gates is not None:
                    gates[0, len(inputs) :][: len(own_gates), : sources.shape[1]] = own_gates
        inputs += [rows[weighting] for weighting in signal.weightings]
    layout, matrices = np.array(records, PACKED_SIGNAL), [*map(_as_links, sparse.tables)]
    starts = np.concatenate([[0], *(np.diff(each.starts) for each in matrices)]).cumsum()
    shapes = [(1, dense.rows, slabs.WIDTH), (starts[-1],), (starts[-1],)]
    fits = saved is not None and saved.layout == _layout(layout, starts)
    large = [saved.vectors, saved.columns, saved.values] if saved and fits else []
    if [array.shape for array in large] != shapes:
        large = [_slab(dense), *_cells(matrices)]
    for array in large:
        array.flags.writeable = False
    vectors, columns, values = large
    return Packed(
        layout,
        np.array(inputs, np.int32),
        gates,
        vectors,
        np.concatenate([[], *biases.tables], dtype=np.float32),
        *(starts, columns, values),
        width=max([items, *(table.shape[0] for table in postings.values())]),
    )


def _layout(signals: np.ndarray, starts: np.ndarray) -> int:
    return zlib.crc32(starts.tobytes(), zlib.crc32(repr(signals.tolist()).encode()))


def _slab(stack: _Stack) -> np.ndarray:
    slab, start = slabs.empty(stack.rows, slabs.WIDTH), 0
    for table in stack.tables:
        own, width = slab[0, start : (start := start + len(table))], table.shape[1]
        own[:, :width], own[:, width:] = table, 0
    return slab


def _as_links(table: Links | csr_array) -> Links:
    return table if isinstance(table, Links) else Links.viewing(table)


def _cells(links: list[Links]) -> tuple[np.ndarray, np.ndarray]:
    columns = [np.empty(0, np.int32), *(each.targets[: each.starts[-1]] for each in links)]
    values = [np.empty(0), *(each.weights[: each.starts[-1]] for each in links)]
    return np.concatenate(columns, dtype=np.int32), np.concatenate(values, dtype=np.float32)
