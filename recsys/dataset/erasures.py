"""Who has been erased, remembered without their ids, so that an old export cannot undo it."""

import hashlib
import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from recsys.dataset.facts import Route
from recsys.dataset.history import History
from recsys.dataset.ids import IdMap, as_ids
from recsys.dataset.meanings import DAY

if TYPE_CHECKING:
    from recsys.dataset.events import Events

_ZONES_AHEAD = 14 * 3600
"""No place's clocks are further ahead of UTC than this."""


def mark(user: str) -> int:
    """Return a one-way hash of a user's id, which fits a signed 64-bit integer."""
    text = user.encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8, person=b"recsys").digest()) >> 1


@dataclass(frozen=True)
class Erasures:
    cutoffs: dict[int, float] = field(default_factory=dict)
    """By a user's `mark`, the time up to which their events are erased. Undated ones are too.

    An erased event that was dated ahead has a mark of its own, so that it blocks no other.
    """

    @classmethod
    def of(cls, users: object, events: "Events") -> "Erasures":
        """Erase one id or many, as of now. An `Erasures` stands for itself."""
        if isinstance(users, Erasures):
            return users
        cutoffs: dict[int, float] = {}
        for user in as_ids(users):
            if (row := events.user_ids.row(user)) >= 0:
                cutoffs |= cls.of_one(events.user_ids[row], events.histories[row].times).cutoffs
            else:
                cutoffs |= cls.of_one(user, ()).cutoffs
        return cls(cutoffs)

    @classmethod
    def of_one(cls, user: str, times: Iterable[float]) -> "Erasures":
        """Erase, as of now, a `user` whose events have these `times`."""
        now, times = time.time(), [*map(float, times)]
        # An event that follows within the same second may be dated to the start of that second.
        cutoff = max([math.floor(now) - 1e-3, *(when for when in times if when <= now)])
        ahead = (_event_mark(user, when) for when in times if when > now)
        return cls(dict.fromkeys([mark(user), *ahead], cutoff))

    def __len__(self) -> int:
        return len(self.cutoffs)

    def __or__(self, other: "Erasures") -> "Erasures":
        return Erasures(self.cutoffs | (other - self).cutoffs)

    def __sub__(self, other: "Erasures") -> "Erasures":
        """Return the erasures that go further than the other's."""
        done = other.cutoffs
        return Erasures({m: t for m, t in self.cutoffs.items() if t > done.get(m, -math.inf)})

    def cutoff(self, user: str) -> float:
        """Return the time of a user's erasure, or minus infinity if there was none."""
        return self.cutoffs.get(mark(user), -math.inf) if self.cutoffs else -math.inf

    def covers(self, user: str, when: float) -> bool:
        """Say whether a user's event at an exactly known time is erased."""
        cutoff = self.cutoff(user)
        return cutoff > -math.inf and (not when > cutoff or _event_mark(user, when) in self.cutoffs)

    def rows(self, users: IdMap) -> np.ndarray:
        """Return the rows of the users who are erased."""
        return np.flatnonzero([self.cutoff(user) > -math.inf for user in users.ids])

    def covered(self, events: "Events") -> np.ndarray:
        """Return a mask of the events that are erased."""
        mask, starts = np.zeros(len(events), bool), events.histories.starts
        for row in self.rows(events.user_ids):
            found = self.covered_of(events.user_ids[row], events.histories[row], events)
            mask[starts[row] : starts[row + 1]] = found
        return mask

    def covered_of(self, user: str, history: History, source: "Events") -> np.ndarray:
        """Return a mask of the erased events in the `history` that a `source` has of a `user`.

        A file's row must be clearly later than the erasure, and not in the future.
        """
        covered = np.array([self.covers(user, when) for when in history.times.tolist()], bool)
        if (cutoff := self.cutoff(user)) == -math.inf:
            return covered
        doubt = _ZONES_AHEAD if source.conventions.get("local_times") else 0
        unclear = (history.times <= cutoff + doubt) | (history.times > time.time() + DAY)
        return covered | (unclear & (history.routes == Route.FILE))


def _event_mark(user: str, when: float) -> int:
    return mark(f"{user}\0{math.floor(when)}")
