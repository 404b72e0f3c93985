"""The answer to each kind of request, and the upkeep between requests."""

import gc
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from threading import Event as Signal
from threading import Thread
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from recsys import (
    Journal,
    LiveModel,
    Measurements,
    ModelStore,
    Recommender,
    RecsysError,
    Snapshot,
    Taste,
    check_items,
)
from recsys.options.serving import POPULAR, ServingOptions
from recsys.server.messages import MOST_N, Event, Filtered, ListFields, Pair

if TYPE_CHECKING:
    from recsys.production.measurements import Showing

_UPKEEP_SECONDS = 0.2
_PASSED_ON = ListFields.model_fields.keys() - {"basket"}
"""The fields of a request that are also keywords of the model's lists."""
_RELATED = ("similar", "goes-with")
_log = logging.getLogger("recsys.server")
Answer = dict[str, Any]
Now = Callable[[LiveModel], Snapshot]
Result = TypeVar("Result")


class UnknownItem(RecsysError):
    pass


class _ListRequest(NamedTuple):
    """A request for a list, as its model is to be asked."""

    showing: "Showing"
    snapshot: Snapshot
    people: list[Taste]
    asked: dict[str, Any]
    told: Answer
    """What the answer says beside the list."""


class _Found(NamedTuple):
    """A list that has not been given yet."""

    rows: list[Answer]
    showing: "Showing"
    snapshot: Snapshot
    told: Answer


class Service:
    """The models in use with their journal and measurements. Threads may share it."""

    def __init__(self, store: ModelStore, options: ServingOptions) -> None:
        self.store, self.journal, self.options = store, store.journal, options
        self._told: set[str] = set()
        self._kinds_in_use: set[str] = set()
        self._has_replaced = False
        rival = None if options.against == POPULAR else options.against
        if rival and not Path(rival).is_file():
            raise RecsysError(
                f"There is no model at {rival}.", against=f"Give one, or {POPULAR!r},"
            )
        warm_up = partial(_warm_up_lists, kinds=self._kinds_in_use)
        live = partial(LiveModel, prepare=self._warm_up, warm_up=warm_up)
        self.main = live(store)
        self.rival = live(ModelStore(rival), facts_from=self.main) if rival else None
        with suppress(Journal.Damaged):  # the lists go on, and the upkeep says what is wrong
            self.journal.create()
        self._notes = store.measurements if options.measure or options.against else None
        if self._notes:
            self._start_test()
        elif store.measurements.path.exists():
            with suppress(RecsysError):  # it only ends a test that was running
                self._start_test()
            store.measurements.close()

    def __str__(self) -> str:
        test = self._notes and self._notes.test
        return f"{self.main} in test {test.id} against {test.against}" if test else str(self.main)

    def recommend(self, users: list[str], options: ListFields, ratings: dict[str, float]) -> Answer:
        def find(now: Now) -> _Found:
            order = self._order(users, options, ratings, now)
            rows = order.snapshot.model.recommend(order.people, **order.asked).to_dicts()
            return _Found(rows, order.showing, order.snapshot, order.told)

        if options.about is not None:  # its words may be those of an item that waits
            return self._listed(find(LiveModel.now))
        named = [*options.basket, *(options.pin or ()), *(options.among or ()), *ratings]
        return self._soonest(find, named, options.n)

    def recommend_each(self, users: list[str], options: ListFields) -> list[Answer]:
        """Return what `recommend` gives each of some users, for `options` without a basket."""
        now, lists = cache(LiveModel.now), defaultdict(list)
        orders = [self._order([user], options, {}, now) for user in users]
        waiting = {order.people[0].name: order for order in orders}
        while waiting:  # those that ask the same of one model are worked out together
            first = next(iter(waiting.values()))
            alike = [
                name
                for name, order in waiting.items()
                if order.snapshot is first.snapshot and order.asked == first.asked
            ]
            people = [waiting.pop(name).people[0] for name in alike]
            for row in first.snapshot.model.recommend_each(people, **first.asked).to_dicts():
                lists[row["user"]].append(row)
        return [
            self._listed(_Found(lists[o.people[0].name], o.showing, o.snapshot, o.told))
            for o in orders
        ]

    def related(self, kind: str, items: list[str], users: list[str], options: Filtered) -> Answer:
        """Answer a request of the `kind` "similar" or "goes-with"."""
        if not items:
            raise RecsysError("Give `item`, the id of an item.")

        def find(now: Now) -> _Found:
            showing, snapshot = self._route(users, kind, now)
            model, unknown = snapshot.model, snapshot.lacking(items)
            if not (known := [item for item in items if item not in unknown]):
                raise UnknownItem(
                    f"There is no item {items[0]!r} in this model. Give an item's id."
                )
            related = model.similar if kind == "similar" else model.goes_with
            rows = related(known, **self._asked(options)).to_dicts()
            return _Found(rows, showing, snapshot, {"unknown_items": unknown})

        return self._soonest(find, [*items, *(options.among or ())], options.n)

    def predict(self, pairs: list[Pair]) -> list[Answer]:
        snapshot = self.main.meanwhile()
        if not snapshot.can_answer((pair.item for pair in pairs), is_full=True):
            snapshot = self.main.now()
        return snapshot.predict([(pair.user, pair.item) for pair in pairs])

    def record(self, events: list[Event]) -> Answer:
        snapshot = self.main.meanwhile()
        like = snapshot.model.events
        new = self._written(lambda: self.journal.record(map(vars, events), like=like))
        if self._notes:
            self._notes.note_events(new, like)
        return {
            "recorded": len(new),
            "repeated": len(events) - len(new),
            "unknown_items": snapshot.unknown(event.item for event in events),
        }

    def change_items(self, rows: list[dict[str, Any]]) -> Answer:
        snapshot = self.main.meanwhile()
        checked = check_items(snapshot.model.events.catalogue, rows)
        items = {row["item"] for row in checked}
        first = self._written(lambda: self.journal.change_items(checked))
        for live in self._lives:
            live.meanwhile()  # so that the next list need not read the change
        added = len(snapshot.unknown(first))
        return {"added": added, "changed": len(items) - added}

    def erase(self, users: list[str]) -> Answer:
        like = self.main.meanwhile().model.events
        known = self._written(lambda: self.journal.erase(users, like=like))
        return {"erased": sum(known.values()), "unknown_users": [u for u in known if not known[u]]}

    def is_quick(self, users: list[str]) -> bool:
        """Say whether a list for these has no items to wait for, and few events to read."""
        snapshots = (live.meanwhile() for live in self._lives)
        return len(users) <= 1 and all(
            not snapshot.waiting and all(map(snapshot.is_quick, users)) for snapshot in snapshots
        )

    def backlog(self) -> int:
        """Count the journal's events that the model has yet to take in."""
        return self.journal.count(after=self.main.meanwhile().held)

    def health(self) -> Answer:
        """Say the worst of what is wrong. It makes a list, and reads the journal, to find out."""
        stale = self.main.problem or (self.rival and self.rival.problem)
        found = {
            "failing": self._list_problem(),
            "degraded": self.journal.problem() or (self._notes and self._notes.problem),
            "stale": stale,
        }
        status, problem = next(((s, p) for s, p in found.items() if p), ("ok", None))
        return {
            "status": status,
            "problem": problem,
            "model": self.main.meanwhile().name,
        } | self.main.size

    def tend(self) -> None:
        """Keep the journal's and the measurements' files in order, and tell of any new problem."""
        problems = {self.journal.tend()}
        if self._notes:
            self._notes.tend(self.journal, self.options.keep_days)
            problems.add(self._notes.problem)
        for problem in filter(None, problems - self._told):
            _log.warning("%s", problem)
        self._told = {*filter(None, problems)}

    def follow(self) -> None:
        """Work in the items that were posted, and move to a model that has replaced one in use.

        The old one is freed at the next call, by when its last requests have been answered.
        """
        if self._has_replaced:
            collect_garbage()
            self._has_replaced = False
        for live in self._lives:
            with suppress(Exception):  # any request that needs those items reports it
                live.now()
            if not live.refresh():
                continue
            if live.problem:
                _log.warning("Kept the model in use. %s", live.problem)
            else:
                _log.info("Now serving the new %s.", live)
                self._has_replaced = True

    @contextmanager
    def tended(self) -> Iterator[None]:
        """While the block runs, threads `tend` and `follow`."""

        def repeat(work: Any) -> None:
            while not stopped.wait(_UPKEEP_SECONDS):
                work()

        stopped = Signal()
        threads = [Thread(target=repeat, args=[work]) for work in (self.tend, self.follow)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stopped.set()
            for thread in threads:
                thread.join()
            self.tend()
            if self._notes:
                self._notes.flush()  # it notes until when the test ran

    @property
    def _lives(self) -> list[LiveModel]:
        return [self.main, self.rival] if self.rival else [self.main]

    def _start_test(self) -> None:
        for ended in self.store.measurements.start(self.options, self.main.now().model.events):
            _log.info("Test %d has ended, as it ran with other options.", ended)

    def _written(self, write: Callable[[], Result]) -> Result:
        """Try a write twice. On a nearly full disk, the upkeep frees the journal's log for it."""
        try:
            return write()
        except Journal.Unusable:
            self.journal.tend()
            return write()

    def _soonest(self, find: Callable[[Now], _Found], named: list[str], n: int) -> Answer:
        """Give a list of `n`, which waits for posted items only if they bear on it."""
        try:
            found = find(LiveModel.meanwhile)
            items = [*named, *(row["item"] for row in found.rows)]
            stands = found.snapshot.can_answer(items, is_full=len(found.rows) == n)
        except RecsysError:  # it may name an item or a genre that waits
            stands = False
        return self._listed(found if stands else find(LiveModel.now))

    def _order(
        self, users: list[str], options: ListFields, ratings: dict[str, float], now: Now
    ) -> _ListRequest:
        kind = "basket" if options.basket else "recommend" if options.about is None else "about"
        showing, snapshot = self._route(users, kind, now, options.offset)
        model, people = snapshot.model, {user: snapshot.taste(user) for user in users}
        strangers = [user for user, taste in people.items() if not len(taste.history)]
        unknown = snapshot.lacking([*options.basket, *(options.pin or ()), *ratings])
        basket = [item for item in options.basket if item not in unknown]
        ratings = {item: rating for item, rating in ratings.items() if item not in unknown}
        asked, tastes = self._asked(options), [*people.values()] or [model.taste()]
        asked["pin"] = [item for item in options.pin or () if item not in unknown] or None
        if showing.arm == POPULAR:
            barred = model.events.catalogue.ids.ids.gather(tastes[0].history.barred(options.again))
            asked["exclude"] = [*(options.exclude or ()), *basket, *ratings, *barred]
            asked.setdefault("variety", 0)  # a shelf of bestsellers is in their plain order
            tastes = [model.taste(name=tastes[0].name)]
        else:
            if self._notes and showing.user and kind == "recommend":
                tastes[0].shown = self._notes.often_shown(showing.user, not options.offset)
            asked |= {key: to for key, to in (("basket", basket), ("ratings", ratings)) if to}
        told: Answer = {} if options.about is None else {"about": model.understand(options.about)}
        told |= {"known_user": bool(people) and not strangers, "unknown_users": strangers}
        return _ListRequest(showing, snapshot, tastes, asked, told | {"unknown_items": unknown})

    def _route(
        self, users: list[str], kind: str, now: Now, offset: int = 0
    ) -> tuple["Showing", Snapshot]:
        """Say how a list is shown, and by which model. Only one named person can be in a test."""
        self._kinds_in_use.add(kind)
        snapshot, test = now(self.main), self._notes and self._notes.test
        user = snapshot.spelling(users[0]) if len(users) == 1 and self._notes else None
        # The popular list has no answer to what is like an item, or goes with it.
        if not user or not test or (test.against == POPULAR and kind in _RELATED):
            return Measurements.Showing(user, kind, skipped=offset), snapshot
        if (arm := test.arm_of(user)) == test.arm and self.rival:
            snapshot = now(self.rival)
        return Measurements.Showing(user, kind, arm, test.id, offset), snapshot

    def _listed(self, found: _Found) -> Answer:
        """Note a list, and return its answer."""
        (rows, showing, snapshot, told), name = found, os.urandom(10).hex()
        if self._notes:
            self._notes.note_list(name, showing, [row["item"] for row in rows])
        model = POPULAR if showing.arm == POPULAR else snapshot.name
        return {"items": rows, "list_id": name, "model": model, "arm": showing.arm} | told

    def _asked(self, options: Filtered) -> dict[str, Any]:
        """Return only the options that were given, as a list without filters is quicker."""
        asked = {name: getattr(options, name) for name in options.model_fields_set & _PASSED_ON}
        if self.options.where is not None:
            asked["where"] = [c for c in (self.options.where, options.where) if c is not None]
        return asked

    def _list_problem(self) -> str | None:
        try:
            for live in self._lives:
                model = live.meanwhile().model
                model.recommend(model.users[0], where=self.options.where)
        except Exception as error:
            return error.cause if isinstance(error, RecsysError) else repr(error)
        return None

    def _warm_up(self, snapshot: Snapshot) -> None:
        """Load the compiled code and build the look-ups, so that no request waits for them."""
        model, where = snapshot.model, self.options.where or "item IS NOT NULL"
        user = model.users[0]
        active = model.taste(user)
        item = active.events()["item"][0]
        active.add_events([{"item": item, "rating": model.scale and model.scale[1], "time": 1.0}])
        (newcomer := model.taste()).mark_seen(item)
        for people in (model.taste(), newcomer, user, active, [user, active]):
            model.recommend(people, explain=True)
        model.recommend(user, MOST_N, basket=[item], where=where)
        _warm_up_lists(model, [*_RELATED, "about"])
        if model.scale:
            model.predict([(user, item)])
            active.predict(item)


def _warm_up_lists(model: Recommender, kinds: Collection[str]) -> None:
    """Build the look-ups that plain lists need, and those of some further `kinds` of list."""
    user, item = model.users[0], model.events.catalogue.ids[int(model.events.rows.items[0])]
    model.recommend(user, explain=True)
    if "basket" in kinds:
        model.recommend(user, basket=[item], explain=True)
    if "similar" in kinds:
        model.similar(item)
    if "goes-with" in kinds and model.has_baskets:
        model.goes_with(item)
    if "about" in kinds:
        model.understand("")


def collect_garbage() -> None:
    """Free the models that are out of use, which have cycles, and exempt all that is left.

    A full collection would otherwise walk all of Numba in mid-request.
    """
    gc.unfreeze()
    gc.collect()
    gc.freeze()
