"""Which kinds of interest, such as views, help to foretell what people go on to have.

A log may hold thirty views for each purchase, most of them of whatever the home page showed. So no
such kind is taken on trust: it must earn its part on a validation split.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from recsys.dataset.events import Events
from recsys.dataset.meanings import Meaning
from recsys.lists.signals.als import fit_als
from recsys.lists.validation import ValidationSplit

_MOST_TRIALS = 4
"""The commonest kinds are tried one by one, and the rest are kept."""
_LEAST_HELD, _MOST_HELD = 30, 2000
"""With fewer events to judge by, every kind is kept."""
_MOST_ITEMS = 5000


def idle_kinds(events: Events, seed: int) -> np.ndarray:
    """The kinds of interest that do not clearly improve ALS's lists.

    A kind must beat both doing without it and having its events dealt out to the wrong people.
    """
    rows, interest = events.rows, events.rows.meanings == Meaning.INTEREST
    counts = np.bincount(rows.kinds[interest & (rows.kinds >= 0)])
    kinds = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_TRIALS)]
    if not len(kinds):
        return kinds
    items = np.argsort(-np.bincount(rows.items[~interest]), kind="stable")[:_MOST_ITEMS]
    held = ValidationSplit.of(events, seed, hiding=False).held[False]
    held = held[np.isin(rows.items[held], items)]
    if len(held := held[:: 1 + len(held) // _MOST_HELD]) < _LEAST_HELD:
        return kinds[:0]
    # A view of the very item that is held out says nothing of how well views teach taste.
    pairs = events.histories.owners.astype(np.int64) << 32 | rows.items
    kept, owners = ~np.isin(pairs, pairs[held]), events.histories.owners[held]
    targets = np.argsort(items)[np.sort(items).searchsorted(rows.items[held])]

    def pattern(keep: np.ndarray) -> csr_array:
        return replace(events, histories=events.histories.take(keep & kept)).interactions[:, items]

    def gains(given: csr_array) -> np.ndarray:
        """The discounted gain of each held-out item, among those that its person has not met."""
        als, people = fit_als(given, len(items), seed, None), given[owners]
        scores = als.fold_in(people.indptr, people.indices)[0] @ als.factors.T
        scores += np.linspace(1e-6, 0, len(items), dtype=np.float32)  # failing all else, by sales
        own, scores[met] = scores[np.arange(len(held)), targets], -np.inf
        return 1 / np.log2(2 + (scores > own[:, None]).sum(axis=1))

    met, trusted = (
        pattern(kept)[owners].nonzero(),
        pattern(~(interest & np.isin(rows.kinds, kinds))),
    )
    best, others, idle = (
        gains(trusted),
        np.random.default_rng(seed).permutation(events.shape[0]),
        [],
    )
    for kind in kinds[::-1]:
        more = pattern(rows.kinds == kind)
        found = gains(both := trusted.maximum(more))
        if _beats(found, best) and _beats(found, gains(trusted.maximum(more[others]))):
            best, trusted = found, both
        else:
            idle.append(kind)
    return np.array(idle, int)


def _beats(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """By two standard errors."""
    return (ours - theirs).mean() > 2 * (ours - theirs).std() / len(ours) ** 0.5
