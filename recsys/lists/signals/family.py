"""What a family of signals is given, and what it must provide."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.cells import occurrences, taken
from recsys.compute.cooccurrence import Cooccurrence
from recsys.dataset.events import Events
from recsys.dataset.history import Histories
from recsys.lists.signals.operators import Links, Operator
from recsys.lists.signals.weighting import Plain, Weighting

MOST_REPEATS = 10
"""One person's events on one item count this often at most in anything summed over people."""
HEAD_USERS, _HEAD_ITEMS = 3, 3000
"""An item with fewer users is too noisy for vectors to point at, unless it is among so many."""


@dataclass(frozen=True)
class Signal:
    """For item j, the sum over a person's items i of weighting[i] · operator[i, j]."""

    name: str
    """Model files know the signal by it."""
    operator: Operator
    weighting: Weighting | tuple[Weighting, ...] = Plain.ALL
    """Several are for an `Embedding` with a gate for each."""
    prior: float = 0.1
    """Its weight in the blend where there is too little to learn from."""
    least: float = 0.0
    """The lowest weight that may be learned."""
    dated: bool = False
    """Whether it serves only lists of what comes next."""
    again: bool = False
    """Whether it serves only lists that may hold what the person has had."""
    new: bool = False
    """Whether it points only at new items."""
    linear: bool = False
    """Whether it is on the scale of a logit already, so that the blend takes it as it is."""
    size: float | None = None
    """What counts as a large value. Left out, it is measured."""
    group: str = ""
    """The name under which it is reported with others, if any."""

    @property
    def weightings(self) -> tuple[Weighting, ...]:
        return self.weighting if isinstance(self.weighting, tuple) else (self.weighting,)


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The events that a family may learn from. What is derived from them is worked out once."""

    events: Events
    """Only those that teach taste, with items as rows of the catalogue."""
    order: np.ndarray
    """The catalogue row at each rank."""
    terms: csr_array
    """Ranks × the terms of the items' details."""
    gram: Cooccurrence
    dated: bool
    """Whether lists of what comes next are wanted."""
    seed: int = 0
    now: float = np.inf
    """What was popular after this time is not to be known."""
    own: Mapping[str, Any] = field(default_factory=dict)
    """The user's own signals, as `Recommender.fit` takes them."""
    earlier_order: np.ndarray | None = None
    """The `order` of the earlier fit, if there is one."""
    few_new: bool = False
    """Whether so few events have come since training that a costly fit may be kept as it is."""

    @cached_property
    def ranks(self) -> np.ndarray:
        """The rank of each row of the catalogue."""
        return ranks_of(self.order)

    @cached_property
    def pattern(self) -> csr_array:
        """Users × ranks, with a 1 for each pair that has an event."""
        cells = self.events.interactions
        return csr_array((cells.data, taken(self.ranks, cells.indices), cells.indptr), cells.shape)

    @cached_property
    def users(self) -> np.ndarray:
        """How many have had the item at each rank."""
        return occurrences(self.pattern.indices, len(self.order)).astype(np.int32)

    @cached_property
    def n_head_items(self) -> int:
        """How many of the first ranks have enough users for learned vectors to point at."""
        known = np.flatnonzero(self.users >= HEAD_USERS).max(initial=0) + 1
        return min(max(int(known), _HEAD_ITEMS), len(self.order))

    @cached_property
    def bounded(self) -> Histories:
        """Everyone's events with items as ranks, and with only the latest of many repeats."""
        people = bounded(self.events, MOST_REPEATS)
        return replace(
            people, events=replace(people.events, items=taken(self.ranks, people.events.items))
        )

    def moved(self, rows: np.ndarray) -> np.ndarray:
        """Rows for the first ranks of the earlier fit, at today's ranks. Other items get zeros."""
        assert self.earlier_order is not None
        found = np.zeros((len(self.order), *rows.shape[1:]), rows.dtype)
        found[self.ranks[self.earlier_order[: len(rows)]]] = rows
        return found

    def moved_links(self, links: Links) -> Links:
        """Links of the earlier fit, at today's ranks."""
        assert self.earlier_order is not None
        cells, ranks = links.matrix.tocoo(), self.ranks[self.earlier_order]
        moved = cells.data, (ranks[cells.row], ranks[cells.col])
        return Links.of_matrix(csr_array(moved, (len(self.order),) * 2))


class Family(Protocol):
    """A frozen dataclass of what a fit leaves. The model file stores its fields."""

    @classmethod
    def fit(cls, data: TrainingData, earlier: Self | None) -> Self | None:
        """None where the data has no use for it. An `earlier` fit may serve as a warm start.

        Training calls this on the validation split, and again on every event. So does `update`.
        """

    def signals(self) -> list[Signal]:
        """A later fit must still have every signal that an earlier one had."""


def ranks_of(order: np.ndarray) -> np.ndarray:
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    return ranks


def bounded(events: Events, most: int) -> Histories:
    """Everyone's history, with only the `most` latest events of each person on each item."""
    people, count = events.histories, len(events)
    if count == events.interactions.nnz:
        return people
    positions = np.arange(count, dtype=np.int32), people.events.items, people.starts
    # A change of format is a stable counting sort, so a pair's events end up side by side.
    by_item = csr_array(positions, events.shape).tocsc()
    items, keep = people.events.items[by_item.data], np.ones(count, bool)
    keep[by_item.data[:-most]] = (by_item.indices[most:] != by_item.indices[:-most]) | (
        items[most:] != items[:-most]
    )
    return people.take(keep)
