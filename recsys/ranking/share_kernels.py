"""The compiled loops that take picks' signals apart, for reasons. They check no bounds."""

import numpy as np
from numba import float32, int32, int64

from recsys.compute.jit import kernel, reads, writes
from recsys.ranking.scoring_kernels import SPARSE, dot


@kernel(
    *SPARSE, reads(int32), reads(int32), reads(int64), reads(float32, 3), int64, writes(float32)
)
def products(
    starts: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    pick_starts: np.ndarray,
    picks: np.ndarray,
    cells: np.ndarray,
    table: np.ndarray,
    reach: int,
    out: np.ndarray,
) -> None:
    """Each source's weight times the product of its vector and the pick's."""
    for person in range(len(starts) - 1):
        for pair in range(starts[person], starts[person + 1]):
            if weights[pair] != 0 and sources[pair] < table.shape[1]:
                for pick in range(pick_starts[person], pick_starts[person + 1]):
                    if picks[pick] < reach:
                        product = dot(table, sources[pair], table, picks[pick])
                        out[cells[pick] + pair - starts[person]] = weights[pair] * product


@kernel(*SPARSE, reads(int32), reads(int64), *SPARSE, *SPARSE, writes(int32), writes(float32))
def matches(
    starts: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    pick_starts: np.ndarray,
    cells: np.ndarray,
    rows: np.ndarray,
    terms: np.ndarray,
    values: np.ndarray,
    pick_rows: np.ndarray,
    pick_terms: np.ndarray,
    pick_values: np.ndarray,
    heads: np.ndarray,
    out: np.ndarray,
) -> None:
    """The same for sparse vectors. `heads` starts at -1, and chains the picks that have a term."""
    chain, outs = np.empty(len(pick_terms), np.int32), np.empty(len(pick_terms), np.int64)
    for person in range(len(starts) - 1):
        first = pick_rows[pick_starts[person]]
        for pick in range(pick_starts[person], pick_starts[person + 1]):
            for entry in range(pick_rows[pick], pick_rows[pick + 1]):
                chain[entry], outs[entry] = heads[pick_terms[entry]], cells[pick] - starts[person]
                heads[pick_terms[entry]] = entry
        for pair in range(starts[person], starts[person + 1]):
            source, weight = sources[pair], weights[pair]
            if weight != 0:
                for cell in range(np.uint64(rows[source]), np.uint64(rows[source + 1])):
                    link = heads[np.uint32(terms[cell])]
                    while link >= first:
                        out[outs[link] + pair] += weight * values[cell] * pick_values[link]
                        link = chain[link]
