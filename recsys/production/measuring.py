"""Which arm of a test a person is in, and the notes on what they were shown."""

import hashlib
import time
from collections import Counter
from contextlib import suppress
from sys import intern
from threading import Lock

from cachetools import LRUCache

from recsys import ModelStore, RecsysError

_RECENT_LISTS = 20
"""Only these count as having shown an item, so that one that gave way comes back in time."""
_OFTEN = 6
"""Up to this many showings change no list. The counts are read again after as many lists."""
_REMEMBERED = 10_000
_EXPIRY_SECONDS = 3600


def in_other_arm(user: str, against: str, share: float) -> bool:
    """The same on every machine. Raising the share moves nobody out of the other arm."""
    digest = hashlib.blake2b(ascii([against, user]).encode(), digest_size=8).digest()
    return int.from_bytes(digest) < share * 2**64


class Measurer:
    def __init__(self, store: ModelStore, keep_days: float) -> None:
        self.notes, self._journal, self._keep_days = store.measurements, store.journal, keep_days
        self._shown: LRUCache = LRUCache(_REMEMBERED)
        self._lock, self._erasures, self._expired = Lock(), 0, 0.0
        self.notes.flush()

    def often_shown(self, user: str, first_page: bool) -> dict[str, int]:
        """How often a person was lately shown each item. Later pages get their first one's."""
        with self._lock:
            lists, shown = self._shown.get(user, (_OFTEN, {}))
            if lists >= _OFTEN and (first_page or user not in self._shown):
                with suppress(RecsysError):
                    counts = Counter(self.notes.recent_items(user, "recommend", _RECENT_LISTS))
                    lists, shown = 0, {intern(item): n for item, n in counts.items() if n > _OFTEN}
            self._shown[user] = lists + first_page, shown
        return shown

    def tend(self) -> None:
        """Write the notes, and delete those that are too old or of someone who has been erased."""
        self.notes.flush()
        if time.time() > self._expired + _EXPIRY_SECONDS:
            self._expired = time.time()
            self.notes.expire(self._keep_days)
        with suppress(self._journal.Unusable):
            if (erasures := self._journal.state().erasures) != self._erasures:
                self.notes.erase(self._journal.erasures())
                self._erasures = erasures
                with self._lock:
                    self._shown.clear()
