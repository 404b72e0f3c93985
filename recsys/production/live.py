"""A model as the journal has changed it: with further events and items, less erased people."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import TYPE_CHECKING

from cachetools import LRUCache

from recsys import Journal, Recommender, Taste

if TYPE_CHECKING:
    from recsys.dataset.erasures import Erasures
    from recsys.dataset.history import History
    from recsys.production.journal import State

_REMEMBERED = 2_000_000
"""Events, of the histories that are kept between requests. Each takes about 40 bytes."""
_OVERHEAD = 50
"""What a history's own objects take, counted in events."""


class _Histories:
    """For recent users, their history and the `number` of the last journal event in it."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._kept: LRUCache = LRUCache(_REMEMBERED, lambda kept: len(kept[1]) + _OVERHEAD)

    def get(self, user: str) -> "tuple[int, History] | None":
        with self._lock:
            return self._kept.get(user)

    def put(self, user: str, number: int, history: "History") -> None:
        with self._lock, suppress(ValueError):  # one history may be larger than the whole cache
            self._kept[user] = number, history


@dataclass(frozen=True)
class View:
    """What one request is answered from."""

    model: Recommender
    journal: Journal
    state: "State | None" = None
    """None while the journal has never been read."""
    held: int = 0
    """The `number` up to which the model holds the journal's events."""
    pending: "Erasures | None" = None
    """The people who have been erased, and whom the model still holds."""
    histories: _Histories = field(default_factory=_Histories)

    def differs(self, user: str) -> bool:
        """Whether this person's history is other than the model has it."""
        return self._latest(user) > self.held or self._cutoff(user) is not None

    def taste(self, user: str) -> Taste:
        """While the journal cannot be read, it is what was last known of the person."""
        model, kept = self.model, self.histories.get(user)
        known = model.events.user_ids.row(user) >= 0
        taste, number = model.taste(user) if known else model.taste(name=user), self.held
        if kept:
            number, taste.history = kept
        elif (cutoff := self._cutoff(user)) is not None:
            taste.history = replace(taste.history.take(taste.history.times > cutoff), user=-1)
        if self._latest(user) > number:
            with suppress(Journal.Unusable):
                rows = self.journal.of_user(user, like=model.events, after=number)
                cutoff = model.events.erased.cutoff(user)
                taste.add_events([row for row in rows if row["time"] > cutoff])
                number = max((row["number"] for row in rows), default=number)
                self.histories.put(user, number, taste.history)
        return taste

    def _latest(self, user: str) -> int:
        if self.state and self.state.events > self.held:
            with suppress(Journal.Unusable):
                return self.journal.latest(user, like=self.model.events)
        return 0

    def _cutoff(self, user: str) -> float | None:
        users = self.model.events.user_ids
        if not self.pending or (row := users.row(user)) < 0:
            return None
        return cutoff if (cutoff := self.pending.cutoff(users[row])) > -float("inf") else None


class Live:
    """Any process may write to the journal, so each request first asks what has changed."""

    def __init__(self, model: Recommender, journal: Journal, name: str = "") -> None:
        self.name = name
        self._trained, self._journal = model, journal
        self._view, self._lock = View(model, journal), Lock()

    def spelling(self, user: str) -> str:
        return self._journal.spelling(user, like=self._trained.events)

    def now(self) -> View:
        with suppress(Journal.Unusable):
            if self._journal.state() != self._view.state:
                with self._lock:
                    self._view = self._caught_up(self._view, self._journal.state())
        return self._view

    def _caught_up(self, view: View, state: "State") -> View:
        journal, seen = self._journal, view.state
        if seen is None or state.file != seen.file:
            view = View(self._trained, journal, held=journal.held_until(like=self._trained.events))
            seen = state._replace(erasures=0, items=0)
        if state.erasures != seen.erasures:
            pending = journal.erasures() - view.model.events.erased
            view = replace(view, pending=pending, histories=_Histories())
        if state.items > seen.items:
            old = view.model.events.catalogue
            new = old.patched(journal.item_rows(after=seen.items))
            # Events on a new item were passed over until now.
            histories = view.histories if len(new) == len(old) else _Histories()
            view = replace(view, model=view.model.with_items(new), histories=histories)
        return replace(view, state=state)
