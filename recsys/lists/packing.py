"""Any signals' operators as a few flat arrays, so that one compiled call can score them all."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from recsys.compute import slabs
from recsys.lists.signals.family import Signal
from recsys.lists.signals.operators import Bias, Embedding, Links, Overlap, TwoSteps
from recsys.lists.signals.weighting import Weighting

BIAS, LINKS, TWO_STEPS, OVERLAP, SQUARED, EMBEDDING, OFFERING = range(7)
FORM, FIRST_INPUT, N_INPUTS, SOURCES, N_SOURCES, TARGETS, N_TARGETS, HOLDERS, N_TERMS = range(9)
"""The columns of a plan. `SOURCES`, `TARGETS` and `HOLDERS` say where those rows start. A term's
holders are the targets that have it."""


class Packed(NamedTuple):
    plan: np.ndarray
    """A row for each signal."""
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


class _Stack:
    """Tables, one under another. One that several signals share is there once."""

    def __init__(self) -> None:
        self.tables: list[Any] = []
        self.rows = 0
        self._starts: dict[int, int] = {}

    def add(self, table: Any) -> tuple[int, int]:
        """Its first row, and its number of rows."""
        rows = len(table.starts) - 1 if isinstance(table, Links) else table.shape[0]
        if id(table) not in self._starts:
            self._starts[id(table)] = self.rows
            self.tables.append(table)
            self.rows += rows
        return self._starts[id(table)], rows


def packed(signals: Sequence[Signal], rows: Mapping[Weighting, int]) -> Packed:
    """`rows` gives each weighting's row of `Pairs.weights`."""
    plan, dense, sparse, biases = (
        np.zeros((len(signals), 9), np.int64),
        _Stack(),
        _Stack(),
        _Stack(),
    )
    inputs: list[int] = []
    gates = np.ones((1, sum(len(signal.weightings) for signal in signals), slabs.WIDTH), np.float32)
    holders: dict[int, csr_array] = {}
    for row, signal in zip(plan, signals, strict=True):
        match signal.operator:
            case Bias(values):
                form, *spans = BIAS, *biases.add(values)
            case Links() as links:
                form, *spans = LINKS, *sparse.add(links)
            case TwoSteps(links):
                form, *spans = TWO_STEPS, *sparse.add(links) * 3
            case Overlap(sources, targets, squared):
                if id(targets) not in holders:
                    holders[id(targets)] = targets.T.tocsr()
                form, *spans = SQUARED if squared else OVERLAP, *sparse.add(sources)
                spans += [*sparse.add(targets), *sparse.add(holders[id(targets)])]
            case Embedding(sources, targets, own_gates, n_targets, offers):
                form, *spans = OFFERING if offers else EMBEDDING, *dense.add(sources)
                spans += [dense.add(targets)[0], len(targets[:n_targets])]
                if own_gates is not None:
                    gates[0, len(inputs) :][: len(own_gates), : sources.shape[1]] = own_gates
        row[: 3 + len(spans)] = form, len(inputs), len(signal.weightings), *spans
        inputs += [rows[weighting] for weighting in signal.weightings]
    flat = np.concatenate([[], *biases.tables], dtype=np.float32)
    return Packed(plan, np.array(inputs, np.int32), gates, _slab(dense), flat, *_sparse(sparse))


def _slab(stack: _Stack) -> np.ndarray:
    slab, start = slabs.empty(stack.rows, slabs.WIDTH), 0
    for table in stack.tables:
        own, width = slab[0, start : (start := start + len(table))], table.shape[1]
        own[:, :width], own[:, width:] = table, 0
    return slab


def _sparse(stack: _Stack) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts, columns, values = [np.zeros(1, np.int64)], [np.empty(0, np.int32)], [np.empty(0)]
    for table in stack.tables:
        links = (
            table if isinstance(table, Links) else Links(table.indptr, table.indices, table.data)
        )
        if len(links.starts) > 1:
            starts.append(starts[-1][-1] + links.starts[1:].astype(np.int64))
            columns.append(links.targets[: links.starts[-1]])
            values.append(links.weights[: links.starts[-1]])
    return (
        np.concatenate(starts),
        np.concatenate(columns, dtype=np.int32),
        np.concatenate(values, dtype=np.float32),
    )
