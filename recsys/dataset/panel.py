"""A fixed sample of what the users liked at training, from which the cliques are found."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from recsys.dataset.events import Events
from recsys.dataset.history import Histories
from recsys.dataset.scale import liked_threshold

MOST_USERS, MOST_EVENTS, MOST_ITEMS = 20_000, 1_500_000, 4000
FEWEST_FANS = 8
"""An item that fewer of the panel like says nothing of a clique."""


@dataclass(frozen=True, eq=False)
class Panel:
    """Finding cliques would slow training, so it waits until they are asked for.

    They depend on the panel alone. A model keeps it from its first update on, and so its cliques
    keep their numbers. After an erasure, only the `basis` is saved, and not the people's `likes`.
    """

    items: np.ndarray
    """The catalogue rows of the best liked items."""
    fans: np.ndarray
    """How many of the panel like each."""
    likes: csr_array | None
    """People × `items`."""
    basis: np.ndarray | None = None
    """Components × `items`. The first `count` are the cliques, from the largest down."""
    count: int = 0

    @classmethod
    def of(cls, events: Events) -> "Panel":
        liked = likes(events.histories.people(sampled(events, members(events))), events)
        fans = np.bincount(liked.indices)
        items = np.argsort(-fans, kind="stable")[: min(MOST_ITEMS, (fans >= FEWEST_FANS).sum())]
        return cls(items, fans[items], liked[:, items])

    def check(self, items: int) -> None:
        """Raise ValueError unless it fits a catalogue of so many `items`."""
        if self.likes is not None:
            self.likes.check_format()
        if not np.isin(self.items, np.arange(items)).all():
            raise ValueError("its cliques are of other items")


def members(events: Events) -> np.ndarray:
    """The rows of the users who can belong to a clique: no guests, unless there is nobody else."""
    return np.flatnonzero(~events.guests | events.guests.all())


def sampled(events: Events, users: np.ndarray) -> np.ndarray:
    """The rows of some `users`, in order, or of a random few of them if they are too many."""
    drawn = np.random.default_rng(0).permutation(users)[:MOST_USERS]
    return np.sort(drawn[: events.histories.counts[drawn].cumsum().searchsorted(MOST_EVENTS) + 1])


def likes(people: Histories, events: Events) -> csr_array:
    """People × the items of some `events`: true where they rated it high, or chose it unrated."""
    people = people.counted

    def votes(pairs: csr_array, values: np.ndarray) -> csr_array:
        return csr_array((values, pairs.indices, pairs.indptr), (len(people), events.shape[1]))

    unrated = people.pairs(np.isnan(people.events.ratings))
    found = votes(unrated, np.ones(unrated.nnz, np.int8))
    if events.scale:
        high = people.ratings >= liked_threshold(events.scale)
        found += votes(people.rated, np.where(high, np.int8(1), np.int8(-1)))
    return found > 0
