"""Who has been erased, remembered without their ids, so that an old export cannot undo it."""

import hashlib
import math
import time
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from recsys.dataset.history import Histories
from recsys.dataset.ids import IdMap, as_ids


class People(Protocol):
    """Users and their histories, as `Events` has them."""

    @property
    def user_ids(self) -> IdMap: ...

    @property
    def histories(self) -> Histories: ...


def mark(user: str) -> int:
    """A one-way hash of a user's id, which fits a signed 64-bit integer."""
    text = user.encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8, person=b"recsys").digest()) >> 1


@dataclass(frozen=True)
class Erasures:
    cutoffs: dict[int, float] = field(default_factory=dict)
    """By a user's `mark`, the time up to which their events are erased. Undated ones are too."""

    @classmethod
    def of(cls, users: object, events: People) -> "Erasures":
        """The erasure of one id or many, as of now. An `Erasures` stands for itself."""
        if isinstance(users, Erasures):
            return users
        # An event that follows within the same second may be dated to the start of that second.
        now, cutoffs = math.floor(time.time()) - 1e-3, {}
        for user in as_ids(users):
            cutoff = now
            if (row := events.user_ids.row(user)) >= 0:  # a fast clock may have dated some ahead
                user, times = events.user_ids[row], events.histories[row].times
                cutoff = float(np.fmax.reduce(times, initial=now))
            cutoffs[mark(user)] = cutoff
        return cls(cutoffs)

    def __len__(self) -> int:
        return len(self.cutoffs)

    def __or__(self, other: "Erasures") -> "Erasures":
        return Erasures(self.cutoffs | (other - self).cutoffs)

    def __sub__(self, other: "Erasures") -> "Erasures":
        """Those that go further than the other's."""
        done = other.cutoffs
        return Erasures({m: t for m, t in self.cutoffs.items() if t > done.get(m, -math.inf)})

    def cutoff(self, user: str) -> float:
        """Minus infinity for someone who was never erased."""
        return self.cutoffs.get(mark(user), -math.inf) if self.cutoffs else -math.inf

    def rows(self, users: IdMap) -> np.ndarray:
        """The rows of the users who are erased."""
        return np.flatnonzero(self._of_each(users) > -np.inf)

    def covered(self, events: People) -> np.ndarray:
        """A mask of the events that are erased."""
        cutoffs = self._of_each(events.user_ids).repeat(events.histories.counts)
        return (cutoffs > -np.inf) & ~(events.histories.events.times > cutoffs)

    def _of_each(self, users: IdMap) -> np.ndarray:
        return np.fromiter(map(self.cutoff, users.ids), np.float64, len(users))
