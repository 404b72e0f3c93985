"""What a few further events changed, so that a model need look only at the people concerned."""

from dataclasses import dataclass, replace

import numpy as np

from recsys.dataset.events import Events
from recsys.dataset.history import Histories

_NOTABLE_GROWTH = 0.05
"""An item whose count grows by a smaller share would barely move if it were solved again."""


@dataclass(frozen=True, eq=False)
class EventChange:
    events: Events
    """All the events, as they are now."""
    users: np.ndarray
    """The rows of the people concerned, in order."""
    before: Events
    """Their events alone as they were, in today's catalogue. A new user had none."""
    after: Events

    @classmethod
    def of(cls, earlier: Events, events: Events, users: np.ndarray) -> "EventChange":
        starts = np.pad(earlier.histories.starts, (0, events.shape[0] - earlier.shape[0]), "edge")
        before = replace(events, histories=Histories.of_users(starts, earlier.rows))
        return cls(events, users, before.only_users(users), events.only_users(users))


def grew_notably(counts: np.ndarray, added: np.ndarray) -> np.ndarray:
    """A mask of the items that are worth solving again. They have few users for each new one."""
    return (added > 0) & (added >= _NOTABLE_GROWTH * counts)
