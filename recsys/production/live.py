"""A saved model as its journal has changed it: with further events and items, less erased people.

Nothing is fitted. The service, every command and the app all answer from this.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from recsys.dataset.erasures import Erasures
from recsys.dataset.events import Events
from recsys.dataset.facts import Route
from recsys.dataset.history import History
from recsys.dataset.ids import as_id
from recsys.dataset.meanings import Meaning
from recsys.errors import RecsysError
from recsys.production.entries import on_scale, spelling
from recsys.production.journal import Journal, JournalState
from recsys.recommender import Recommender
from recsys.taste import Taste

if TYPE_CHECKING:
    from recsys.production.transaction import ModelStore

_CACHED_EVENTS = 2_000_000
"""The most events in the histories that are kept between requests. Each takes about 40 bytes."""
_HISTORY_OVERHEAD = 50
"""What a history's own objects take, counted in events."""
_QUICKLY_READ = 200
"""Reading up to this many of a person's posted events takes about as long as making a list."""
_FEW_ITEMS = 10_000
"""Up to this many, a new item is worked in so quickly that every list may wait for it."""


class _Kept(NamedTuple):
    """A person's `history` with so many `posted` events, up to the journal's `number`."""

    number: int
    posted: int
    history: History


class _Backlog:
    """Who has posted events that the model lacks, and the histories that include them."""

    def __init__(self) -> None:
        self.latest: dict[str, int] = {}
        """By user, the journal's `number` of their last event."""
        self.counts: dict[str, int] = {}
        self._lock = Lock()
        self._histories: LRUCache = LRUCache(
            _CACHED_EVENTS, lambda kept: len(kept.history) + _HISTORY_OVERHEAD
        )

    def note(self, arrivals: Iterable[tuple[str, int]]) -> None:
        for user, number in arrivals:
            self.counts[user] = self.counts.get(user, 0) + 1
            self.latest[user] = number

    def unread(self) -> "_Backlog":
        """Return the same backlog without its histories."""
        other = _Backlog()
        other.latest, other.counts = self.latest.copy(), self.counts.copy()
        return other

    def kept(self, user: str) -> _Kept | None:
        with self._lock:
            return self._histories.get(user)

    def keep(self, user: str, number: int, history: History) -> None:
        with self._lock, suppress(ValueError):  # one history may be larger than the whole cache
            self._histories[user] = _Kept(number, self.counts[user], history)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A `LiveModel` at one moment, from which one request is answered."""

    model: Recommender
    """The saved model with the items' posted changes. Its people are as the file has them."""
    name: str
    """A short name that changes when the model's file does."""
    journal: Journal
    state: JournalState | None = None
    """None while there is no journal, or it has never been read."""
    held: int = 0
    """The `number` up to which the model holds the journal's events."""
    erased: Erasures = field(default_factory=Erasures)
    """The people who have been erased since the model was saved."""
    waiting: tuple[dict[str, Any], ...] = ()
    """Posted rows of items that the model has yet to work in; see `LiveModel.meanwhile`."""
    _backlog: _Backlog = field(default_factory=_Backlog)

    @cached_property
    def waiting_items(self) -> frozenset[str]:
        return frozenset(row["item"] for row in self.waiting)

    def lacking(self, items: Iterable[str]) -> list[str]:
        """Return the `items` that the model lacks, each once and in order."""
        ids = self.model.events.catalogue.ids
        return [*dict.fromkeys(item for item in items if ids.row(item) < 0)]

    def unknown(self, items: Iterable[str]) -> list[str]:
        """Return those of the `lacking` ones that are not `waiting` either."""
        return [item for item in self.lacking(items) if item not in self.waiting_items]

    def can_answer(self, items: Iterable[str], is_full: bool) -> bool:
        """Say whether a list from here can be given, although some rows may be `waiting`.

        `items` are those that the request or the list names. A list that is not full might have
        room for a waiting one.
        """
        if not self.waiting:
            return True
        is_large = len(self.model.events.catalogue) > _FEW_ITEMS
        return is_large and is_full and self.waiting_items.isdisjoint(map(as_id, items))

    @cached_property
    def recommender(self) -> Recommender:
        """The whole model with everyone's changes. For a few people, `taste` is far cheaper."""
        model = self.model.erase(self.erased) if self.erased else self.model
        if self.state and self.state.events > self.held:
            with suppress(Journal.Unusable):
                if posted := self.journal.events(like=model.events, after=self.held):
                    return model.with_events(posted)
        return model

    def spelling(self, user: str) -> str:
        """Return a user's id as the model spells it."""
        return spelling(user, self.model.events.user_ids)

    def is_quick(self, user: str) -> bool:
        """Say whether `taste` has little or nothing to read for a user."""
        user = self.spelling(user)
        kept = self._backlog.kept(user) if (posted := self._backlog.counts.get(user, 0)) else None
        return posted - (kept.posted if kept else 0) <= _QUICKLY_READ

    def taste(self, user: str) -> Taste:
        """Return a person as they are now, or as last known while the journal cannot be read."""
        events, spelled = self.model.events, self.spelling(user)
        known = events.user_ids.row(user) >= 0
        taste, read = self.model.taste(user) if known else self.model.taste(name=user), self.held
        if kept := self._backlog.kept(spelled):
            read, _, taste.history = kept
        elif self._is_erased(spelled):
            later = ~self.erased.covered_of(spelled, taste.history, events)
            taste.history = replace(taste.history.take(later), user=-1)
        if (latest := self._backlog.latest.get(spelled, 0)) > read:
            with suppress(Journal.Unusable):
                rows = self.journal.of_user(spelled, like=events, after=read)
                taste.history = events.extended(taste.history, rows)
                read = max([latest, *(row["number"] for row in rows)])
                self._backlog.keep(spelled, read, taste.history)
        return taste

    def predict(self, pairs: list[tuple[str, str]]) -> list[dict[str, Any]]:
        """Return the rows of `Recommender.predict` for pairs of a user and an item."""
        rows = self.model.predict(pairs).to_dicts() if pairs else []
        changed: dict[str, list[dict[str, Any]]] = {}
        for row in rows:
            if (user := self.spelling(row["user"])) in self._backlog.latest or self._is_erased(
                user
            ):
                changed.setdefault(user, []).append(row)
        for user, own in changed.items():
            taste = self.taste(user)
            guesses = taste.predict([row["item"] for row in own]).to_dicts()
            for row, guess in zip(own, guesses, strict=True):
                row.update(guess, known_user=len(taste.history) > 0)
        return rows

    def caught_up(self) -> "Snapshot":
        """Return a snapshot that has whatever the journal has gained since this one."""
        journal, events = self.journal, self.model.events
        if self.state is None and not journal.file.exists():
            return self
        if (state := journal.state()) == (seen := self.state):
            return self
        changes: dict[str, Any] = {"state": state}
        if seen is None or state.file != seen.file:
            changes["held"] = journal.held_until(like=events)
            seen = JournalState(state.file, -1, 0, 0)
        if state.items > seen.items and (rows := journal.item_rows(after=seen.items)):
            changes |= self._item_changes(rows)
        since = seen.events
        if state.erasures != seen.erasures:
            changes |= {"erased": journal.erasures() - events.erased, "_backlog": _Backlog()}
            since = 0
        newer = replace(self, **changes)
        newer._backlog.note(journal.arrivals(max(since, newer.held), state.events))
        return newer

    def changed_model(self) -> Recommender:
        """Work the `waiting` rows into the model, which takes a while in a large catalogue."""
        return self.model.with_items(self.model.events.catalogue.patched(self.waiting))

    def with_model(self, model: Recommender, count: int) -> "Snapshot":
        """Move to a `model` that has the first `count` of the `waiting` rows."""
        # Events on an item were passed over until it was posted.
        has_grown = model.events.shape != self.model.events.shape
        backlog = self._backlog.unread() if has_grown else self._backlog
        return replace(self, model=model, waiting=self.waiting[count:], _backlog=backlog)

    def _item_changes(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        """Prices and stock are changed at once. Other rows wait, as do any that come after them."""
        catalogue = self.model.events.catalogue
        is_simple = not self.waiting and not self.lacking(row["item"] for row in rows)
        if is_simple and (patched := catalogue.patched(rows)).core is catalogue.core:
            return {"model": self.model.with_items(patched)}
        return {"waiting": (*self.waiting, *rows)}

    def _is_erased(self, user: str) -> bool:
        return self.erased.cutoff(user) > -np.inf


class LiveModel:
    """The model of a `store`, which follows its file and its journal. Threads may share it.

    Args:
        store: Where the model is saved.
        prepare: Is given each model before it is used, and raises if it must not be.
        facts_from: Another live model, as in a test between two. This one then has that one's
            journal and items, and learns in memory from whatever that one's updates took in.
        warm_up: Is given the model after a new item or title, before it is used.
    """

    def __init__(
        self,
        store: "ModelStore",
        prepare: Callable[[Snapshot], None] = lambda snapshot: None,
        facts_from: "LiveModel | None" = None,
        warm_up: Callable[[Recommender], None] = lambda model: None,
    ) -> None:
        self._store, self._prepare, self._source = store, prepare, facts_from
        self._journal: Journal = facts_from._journal if facts_from else store.journal
        self._lock, self._stamps = Lock(), self._current_stamps()
        self._snapshot: Snapshot
        self._warm_up, self._changing_items = warm_up, Lock()
        self.written: float
        """When the file of the model in use was written."""
        self.problem: str | None = None
        """Why the file is not the model in use."""
        self._load()

    def __str__(self) -> str:
        size = ", ".join(f"{count:,} {name}" for name, count in self.size.items())
        return f"{self._store.path} ({size})"

    @property
    def size(self) -> dict[str, int]:
        snapshot = self.meanwhile()
        events, new = snapshot.model.events, len(snapshot.lacking(snapshot.waiting_items))
        return {"events": len(events), "users": events.shape[0], "items": events.shape[1] + new}

    def now(self) -> Snapshot:
        """Return the model with all that any process has written to the journal."""
        if not (snapshot := self.meanwhile()).waiting:
            return snapshot
        with self._changing_items:
            while (snapshot := self.meanwhile()).waiting:
                self._warm_up(model := snapshot.changed_model())
                with self._lock:
                    if self._snapshot.model is snapshot.model:  # and not one from a newer file
                        self._snapshot = self._snapshot.with_model(model, len(snapshot.waiting))
                        return self._snapshot
        return snapshot

    def meanwhile(self) -> Snapshot:
        """As `now`, but at once: rows that add an item or change what one is are left `waiting`."""
        with self._lock, suppress(Journal.Unusable):
            self._snapshot = self._snapshot.caught_up()
        return self._snapshot

    def refresh(self) -> bool:
        """Move to a model that has replaced this one's file, and say whether one had.

        If the new model cannot be used, the old one stays, and `problem` says why.
        """
        if (stamps := self._current_stamps()) == self._stamps:
            return False
        self._stamps = stamps
        try:
            self._load()
            self.problem = None
        except Exception as error:
            self.problem = error.cause if isinstance(error, RecsysError) else repr(error)
        return True

    def _current_stamps(self) -> tuple[object, ...]:
        return self._store.stamp(), self._source and self._source._snapshot.name

    def _load(self) -> None:
        model = Recommender.load(self._store.path)
        name, written = self._store.name(), self._store.path.stat().st_mtime
        if self._source:
            model = _with_facts_of(model, self._source._snapshot.model.events)
        snapshot = Snapshot(model, name, self._journal)
        with suppress(Journal.Unusable):
            if self._journal.file.exists() and not self._source:
                self._journal.file.check()
                self._journal.restore(like=model.events)
            snapshot = snapshot.caught_up()
        if snapshot.waiting:
            snapshot = snapshot.with_model(snapshot.changed_model(), len(snapshot.waiting))
        self._prepare(snapshot)
        with self._lock:
            self._snapshot, self.written = snapshot, written


def _with_facts_of(model: Recommender, other: Events) -> Recommender:
    """Update a model with the `other` model's items, erasures and events since its own training.

    Posted events, returns and dislikes are taken whatever their dates.
    """
    rows, known = other.rows, model.events.rows.times
    newest = known.max(initial=-np.inf, where=known < time.time())
    facts = other.take(
        (rows.times > newest) | (rows.routes != Route.FILE) | (rows.meanings > Meaning.SHOWN)
    )
    rows = replace(facts.rows, ratings=on_scale(facts.rows.ratings, model.events))
    histories = replace(facts.histories, events=rows)
    if gone := other.erased - model.events.erased:
        model = model.erase(gone)
    return model.update(
        replace(facts, histories=histories, scale=model.scale, conventions={}), threads=1
    )
