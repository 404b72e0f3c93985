"""The compiled search for each person's best items, which need not look at the whole catalogue.

1. A pool starts with the items that are offered to everyone. Each sparse signal adds the items that
   it points at, and its part of their logits.
2. The biases are added, and the items that are barred are ruled out.
3. The embeddings, which cost most, are added for a shortlist. The best of that are the candidates.

The logits are estimates, as two steps of links and overlaps pass over their faintest parts.
"""

# mypy: disable-error-code="arg-type, call-arg, var-annotated"
# (mypy cannot follow Numba's intrinsics and numbers)

from typing import Any, NamedTuple

import numpy as np
from numba import float32, int32, int64, types

from recsys.compute.highest import choose_highest
from recsys.compute.jit import inner, kernel, reads, writes
from recsys.lists.kernels import (
    PACKED,
    PAIRS,
    Pool,
    add_feature,
    add_history,
    add_rows,
    admit,
    dense_values,
    empty_pool,
    keep_first,
    members,
    strength,
    totals,
    zero,
)
from recsys.lists.packing import Form, Packed
from recsys.lists.signals.weighting import Pairs

_FAINT = np.float32(0.15)
"""A second step is taken only from first steps of at least this share of the largest."""


class Search(NamedTuple):
    """Where to look for candidates, and how hard."""

    offered: np.ndarray
    """The items that are in everyone's pool."""
    log_weights: np.ndarray
    """What is added to each item's logit, where −∞ rules it out; or empty, for nothing."""
    barred_starts: np.ndarray
    barred: np.ndarray
    """The items that are ruled out for each person, person after person."""
    n_postings: int
    """How many items an overlap may point at, or fewer if it has little weight."""
    n_embedded: int
    """How many of the first items have embeddings."""
    n_shortlisted: int
    """How many of those the embeddings score."""


_SEARCH = types.NamedTuple(
    [writes(int32), writes(float32), writes(int32), writes(int32), int64, int64, int64], Search
)


@kernel(
    *(PACKED, PAIRS, reads(float32), writes(float32, 2), _SEARCH),
    *(writes(int32, 2), writes(float32, 2)),
)
def find_candidates(
    packed: Packed,
    pairs: Pairs,
    scales: np.ndarray,
    blends: np.ndarray,
    search: Search,
    out: np.ndarray,
    out_linked: np.ndarray,
) -> None:
    """Write each person's best items to their row of `out`, in no order. The rest stays as it is.

    `out_linked` gets the links' part of their logits, which is exact, and dear to work out again.
    """
    pool, middle = empty_pool(packed.width, np.bool_(1)), empty_pool(packed.width, np.bool_(1))
    linked, logits = np.empty(packed.width, np.float32), np.empty(packed.width, np.float32)
    values, places = np.empty(packed.width, np.float32), np.empty(packed.width, np.int32)
    for item in search.offered:
        admit(pool, np.uint32(item))
    n_offered = pool.size[0]
    for person in range(len(out)):
        blend = blends[person]
        keep_first(pool, n_offered)
        zero(linked[:n_offered])
        zero(logits[:n_offered])
        for signal in packed.signals:
            if strength(signal, blend) and not _is_dense(signal):
                before, budget = pool.size[0], search.n_postings * min(strength(signal, blend), 1)
                _spread(packed, signal, pairs, person, search.log_weights, budget, middle, pool)
                zero(linked[before : pool.size[0]])
                zero(logits[before : pool.size[0]])
                into = linked if signal.form == Form.LINKS else logits
                _add_blended(signal, totals(pool), scales, blend, into)

        items = members(pool)
        for at in range(len(items)):
            logits[at] += linked[at]
        _weigh_and_bar(search, person, pool, logits)
        for signal in packed.signals:
            if strength(signal, blend) and (signal.form == Form.BIAS or signal.offers):
                dense_values(packed, signal, pairs, person, items, values)
                _add_blended(signal, values[: len(items)], scales, blend, logits)

        shortlist = _shortlist(search, items, logits, values, places)
        finalists, finals = _gathered(items, shortlist), _gathered(logits, shortlist)
        for signal in packed.signals:
            if strength(signal, blend) and signal.form == Form.EMBEDDING and not signal.offers:
                dense_values(packed, signal, pairs, person, finalists, values)
                _add_blended(signal, values[: len(finalists)], scales, blend, finals)
        best = out[person]
        for at in range(choose_highest(finals, best)):
            out_linked[person, at], best[at] = linked[shortlist[best[at]]], finalists[best[at]]


@inner
def _is_dense(signal: Any) -> bool:
    return signal.form == Form.BIAS or signal.form == Form.EMBEDDING


@inner
def _spread(
    packed: Packed,
    signal: Any,
    pairs: Pairs,
    person: int,
    log_weights: np.ndarray,
    budget: float,
    middle: Pool,
    pool: Pool,
) -> None:
    """Make the `pool`'s totals a sparse signal's values. `middle` is scratch for its first step."""
    zero(totals(pool))
    add_history(packed, signal, pairs, person, pool if signal.form == Form.LINKS else middle)
    if signal.form == Form.TWO_STEPS:
        _drop_faint(totals(middle))
        add_rows(packed, signal, members(middle), totals(middle), pool)
    elif signal.form == Form.OVERLAP:
        _add_postings(packed, signal, middle, log_weights, budget, pool)
    keep_first(middle, np.int64(0))


@inner
def _drop_faint(values: np.ndarray) -> None:
    least = np.float32(0)
    for value in values:
        least = max(least, _FAINT * abs(value))
    for at in range(len(values)):
        values[at] *= abs(values[at]) >= least


@inner
def _add_postings(
    packed: Packed, signal: Any, terms: Pool, log_weights: np.ndarray, budget: float, pool: Pool
) -> None:
    """Add each of a history's `terms` to the first items that have it and are not ruled out.

    The `budget` of such postings is shared among the terms by their squared weights.
    """
    starts, columns, values = packed.starts[signal.postings :], packed.columns, packed.values
    places, sums, weights, whole = pool.places, pool.totals, totals(terms), np.float32(0)
    for weight in weights:
        whole += weight * weight
    for at in range(len(weights) if whole > 0 else 0):
        term, weight = terms.members[at], weights[at]
        room = int(budget * weight * weight / whole)
        for cell in range(np.uint64(starts[term]), np.uint64(starts[term + 1])):
            if not room:
                break
            item = np.uint32(columns[cell])
            if not len(log_weights) or log_weights[item] > -np.inf:
                if not places[item]:
                    admit(pool, item)
                sums[places[item]] += weight * values[cell]
                room -= 1


@inner
def _add_blended(
    signal: Any, values: np.ndarray, scales: np.ndarray, blend: np.ndarray, logits: np.ndarray
) -> None:
    """Add both features of a signal's `values` to some `logits`, each under its weight."""
    for feature in range(signal.column, signal.column + 2):
        add_feature(values, scales[feature], blend[feature], logits)


@inner
def _weigh_and_bar(search: Search, person: int, pool: Pool, logits: np.ndarray) -> None:
    items, log_weights = members(pool), search.log_weights
    for at in range(len(items) if len(log_weights) else 0):
        logits[at] += log_weights[np.uint32(items[at])]
    for item in search.barred[search.barred_starts[person] : search.barred_starts[person + 1]]:
        if pool.places[item]:
            logits[np.int64(pool.places[item]) - 1] = -np.inf


@inner
def _shortlist(
    search: Search, items: np.ndarray, logits: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """The positions of the best items that have embeddings, and of all that have none.

    Those have their whole logits already, and would crowd out the ones that still lack a part.
    """
    for at in range(len(items)):
        scratch[at] = logits[at] if items[at] < search.n_embedded else -np.inf
    count = choose_highest(scratch[: len(items)], out[: search.n_shortlisted])
    for at in range(len(items)):
        if items[at] >= search.n_embedded:
            out[count] = at
            count += 1
    return out[:count]


@inner
def _gathered(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Numba's own `values[positions]` takes far longer to compile."""
    found = np.empty(len(positions), values.dtype)
    for at in range(len(positions)):
        found[at] = values[np.uint32(positions[at])]
    return found
