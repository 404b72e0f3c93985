"""The similarity of two items, for compiled code; see `space.py`. It checks no bounds."""

from typing import Annotated, NamedTuple

import numpy as np
from numba import boolean, float32, float64, int32, int64

from recsys.compute.jit import bundle, inner, kernel, reads, writes


class SpaceArrays(NamedTuple):
    """The arrays of an `ItemSpace`. Each item's terms are in the order of their columns."""

    ranks: Annotated[np.ndarray, reads(int32)]
    implicit: Annotated[np.ndarray, reads(float32, 2)]
    rating: Annotated[np.ndarray, reads(float32, 2)]
    term_starts: Annotated[np.ndarray, reads(int32)]
    term_columns: Annotated[np.ndarray, reads(int32)]
    term_weights: Annotated[np.ndarray, reads(float32)]
    scales: Annotated[np.ndarray, reads(float32, 2)]
    types: Annotated[np.ndarray, reads(int32)]
    """It is empty for a catalogue without types."""


@inner
def similarity(space: SpaceArrays, item: int, other: int) -> float:
    """One cell of `ItemSpace.similarity`."""
    rank, other_rank = space.ranks[item], space.ranks[other]
    implicit = rating = terms = np.float32(0)
    for k in range(space.implicit.shape[1]):
        implicit += space.implicit[rank, k] * space.implicit[other_rank, k]
    for k in range(space.rating.shape[1] - 1):
        rating += space.rating[item, k + 1] * space.rating[other, k + 1]

    starts, columns, weights = space.term_starts, space.term_columns, space.term_weights
    mine, theirs = starts[rank], starts[other_rank]
    while mine < starts[rank + 1] and theirs < starts[other_rank + 1]:
        gap = columns[mine] - columns[theirs]
        if gap == 0:
            terms += weights[mine] * weights[theirs]
        mine += gap <= 0
        theirs += gap >= 0

    scales = space.scales
    found = scales[item, 3] * (
        implicit * scales[item, 0] * scales[other, 0]
        + rating * scales[item, 1] * scales[other, 1]
        + terms * scales[item, 2] * scales[other, 2]
    )
    if len(space.types):
        return (max(found, 0.0) + (space.types[item] == space.types[other] >= 0)) / 2
    return found


@kernel(bundle(SpaceArrays), reads(int32), reads(int32), writes(float32))
def pair_similarities(
    space: SpaceArrays, items: np.ndarray, others: np.ndarray, out: np.ndarray
) -> None:
    for at in range(len(out)):
        out[at] = similarity(space, items[at], others[at])


@kernel(
    *(bundle(SpaceArrays), reads(boolean), float64, int64),
    *(reads(int32, 2), reads(int32), reads(int32), writes(float32)),
)
def drop_variants(
    space: SpaceArrays,
    typed: np.ndarray,
    limit: float,
    wanted: int,
    asked: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Zero the scores of variants in sparse rows, whose best cells come first.

    A variant is more similar than the `limit` to one of its row's `asked` items, or to a better
    one that was kept. Two `typed` items are never variants, as their types have told them apart.
    """
    kept = np.empty(asked.shape[1] + len(items), np.int32)
    for row in range(len(asked)):
        count = 0
        for item in asked[row]:
            kept[count] = item
            count += 1
        for cell in range(starts[row], starts[row + 1]):
            item = items[cell]
            for other in kept[:count]:
                if not (typed[item] and typed[other]) and similarity(space, item, other) > limit:
                    scores[cell] = 0
                    break
            if scores[cell]:
                kept[count] = item
                count += 1
            if count == asked.shape[1] + wanted:
                break
