"""The answer to each kind of request, and the upkeep between requests."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Event as Signal
from threading import Thread
from typing import TYPE_CHECKING, Any, NamedTuple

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
from recsys.production.measuring import Measurer, in_other_arm
from recsys.server.messages import MOST_N, Event, Filtered, ListOptions, Pair
from recsys.server.options import POPULAR, Options

if TYPE_CHECKING:
    from recsys.production.measurements import Showing

MAIN_ARM = Measurements.MAIN_ARM
_UPKEEP_SECONDS = 0.2
_PASSED_ON = ListOptions.model_fields.keys() - {"basket"}
"""The fields of a request that are also keywords of the model's lists."""
_RELATED = ("similar", "goes-with")
_log = logging.getLogger("recsys.server")
Answer = dict[str, Any]


class UnknownItem(RecsysError):
    pass


class _Order(NamedTuple):
    """A request for a list, as its model is to be asked."""

    showing: "Showing"
    snapshot: Snapshot
    people: list[Taste]
    asked: dict[str, Any]
    told: Answer
    """What the answer says beside the list."""


class Service:
    def __init__(self, store: ModelStore, options: Options) -> None:
        self.store, self.journal, self.options = store, store.journal, options
        self._share, self._against = options.share or 0.5, _arm_name(options.against)
        self._told: set[str] = set()
        self.main = LiveModel(store, self._warm_up)
        self.rival: LiveModel | None = None
        if options.against and options.against != POPULAR:
            self.rival = LiveModel(ModelStore(options.against), self._warm_up, self.main)
        with suppress(Journal.Damaged):  # the lists go on, and the upkeep says what is wrong
            self.journal.create()
        measured = options.measure or options.against
        self._measurer = Measurer(store, options.keep_days) if measured else None

    def recommend(
        self, users: list[str], options: ListOptions, ratings: dict[str, float]
    ) -> Answer:
        order = self._order(users, options, ratings, LiveModel.now)
        rows = order.snapshot.model.recommend(order.people, **order.asked).to_dicts()
        return self._listed(rows, order.showing, order.snapshot) | order.told

    def recommend_each(self, users: list[str], options: ListOptions) -> list[Answer]:
        """What `recommend` gives each of some users, for `options` without a basket."""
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
            self._listed(lists[o.people[0].name], o.showing, o.snapshot) | o.told for o in orders
        ]

    def related(self, kind: str, items: list[str], users: list[str], options: Filtered) -> Answer:
        """`kind` is "similar" or "goes-with"."""
        if not items:
            raise RecsysError("Give `item`, the id of an item.")
        showing, snapshot = self._route(users, kind, LiveModel.now)
        model = snapshot.model
        unknown = _unknown(model, items)
        if not (known := [item for item in items if item not in unknown]):
            raise UnknownItem(f"There is no item {items[0]!r} in this model. Give an item's id.")
        find = model.similar if kind == "similar" else model.goes_with
        rows = find(known, **self._asked(options)).to_dicts()
        return self._listed(rows, showing, snapshot) | {"unknown_items": [*unknown]}

    def predict(self, pairs: list[Pair]) -> list[Answer]:
        return self.main.now().predict([(pair.user, pair.item) for pair in pairs])

    def record(self, events: list[Event]) -> Answer:
        model = self.main.now().model
        new = self.journal.record(map(vars, events), like=model.events)
        if self._measurer:
            self._measurer.notes.note_events(new)
        unknown = _unknown(model, (event.item for event in events))
        return {
            "recorded": len(new),
            "repeated": len(events) - len(new),
            "unknown_items": [*unknown],
        }

    def change_items(self, rows: list[dict[str, Any]]) -> Answer:
        model = self.main.now().model
        checked = check_items(model.events.catalogue, rows) if rows else []
        items = {row["item"] for row in checked}
        added = len(_unknown(model, items))
        self.journal.change_items(checked)
        self.main.now()  # so that no list has to wait for it
        return {"added": added, "changed": len(items) - added}

    def erase(self, users: list[str]) -> Answer:
        known = self.journal.erase(users, like=self.main.now().model.events)
        return {"erased": sum(known.values()), "unknown_users": [u for u in known if not known[u]]}

    def is_quick(self, users: list[str]) -> bool:
        """Say whether a list for these needs little reading of their events."""
        snapshots = (live.now() for live in (self.main, self.rival) if live)
        return not users or (len(users) == 1 and all(s.is_quick(users[0]) for s in snapshots))

    def backlog(self) -> int:
        """How many of the journal's events the model has yet to take in."""
        return self.journal.count(after=self.main.now().held)

    def health(self) -> Answer:
        """The worst of what is wrong. It makes a list, and reads the journal, to find out."""
        stale = self.main.problem or (self.rival and self.rival.problem)
        found = {
            "failing": self._list_problem(),
            "degraded": self.journal.problem(),
            "stale": stale,
        }
        status, problem = next(((s, p) for s, p in found.items() if p), ("ok", None))
        return {
            "status": status,
            "problem": problem,
            "model": self.main.now().name,
        } | self.main.size

    def tend(self) -> None:
        """Keep the journal's and the measurements' files in order, and tell of any new problem."""
        problems = {self.journal.tend()}
        try:
            if self._measurer:
                self._measurer.tend()
        except RecsysError as error:
            problems.add(error.cause)
        for problem in filter(None, problems - self._told):
            _log.warning("%s", problem)
        self._told = {*filter(None, problems)}

    def follow(self) -> None:
        """Move to a model that has replaced one in use."""
        for live in filter(None, (self.main, self.rival)):
            if not live.refresh():
                continue
            if live.problem:
                _log.warning("Kept the model in use. %s", live.problem)
            else:
                _log.info("Now serving the new %s.", live)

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

    def _order(
        self,
        users: list[str],
        options: ListOptions,
        ratings: dict[str, float],
        now: Callable[[LiveModel], Snapshot],
    ) -> _Order:
        kind = "basket" if options.basket else "recommend" if options.about is None else "about"
        showing, snapshot = self._route(users, kind, now, options.offset)
        model, people = snapshot.model, {user: snapshot.taste(user) for user in users}
        strangers = [user for user, taste in people.items() if not len(taste.history)]
        unknown = _unknown(model, [*options.basket, *(options.pin or ()), *ratings])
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
            if self._measurer and showing.user and kind == "recommend":
                tastes[0].shown = self._measurer.often_shown(showing.user, not options.offset)
            asked |= {key: to for key, to in (("basket", basket), ("ratings", ratings)) if to}
        told: Answer = {} if options.about is None else {"about": model.understand(options.about)}
        told |= {"known_user": bool(people) and not strangers, "unknown_users": strangers}
        return _Order(showing, snapshot, tastes, asked, told | {"unknown_items": [*unknown]})

    def _route(
        self, users: list[str], kind: str, now: Callable[[LiveModel], Snapshot], offset: int = 0
    ) -> tuple["Showing", Snapshot]:
        """How a list is shown, and by which model. Only one named person can be in a test."""
        snapshot, against = now(self.main), self._against
        user = snapshot.spelling(users[0]) if len(users) == 1 and self._measurer else None
        showing = Measurements.Showing
        # The popular list has no answer to what is like an item, or goes with it.
        if not user or not against or (against == POPULAR and kind in _RELATED):
            return showing(user, kind, MAIN_ARM, skipped=offset), snapshot
        other = in_other_arm(user, against, self._share)
        arm = against if other else MAIN_ARM
        snapshot = now(self.rival) if other and self.rival else snapshot
        return showing(user, kind, arm, against, self._share, offset), snapshot

    def _listed(self, rows: list[Answer], showing: "Showing", snapshot: Snapshot) -> Answer:
        """What the answer to any list has."""
        name = os.urandom(10).hex()
        if self._measurer:
            self._measurer.notes.note_list(name, showing, [row["item"] for row in rows])
        model = POPULAR if showing.arm == POPULAR else snapshot.name
        return {"items": rows, "list_id": name, "model": model, "arm": showing.arm}

    def _asked(self, options: Filtered) -> dict[str, Any]:
        """Only what was given, as a list without filters takes a quicker way."""
        asked = {name: getattr(options, name) for name in options.model_fields_set & _PASSED_ON}
        if self.options.where is not None:
            asked["where"] = [c for c in (self.options.where, options.where) if c is not None]
        return asked

    def _list_problem(self) -> str | None:
        try:
            for live in filter(None, (self.main, self.rival)):
                model = live.now().model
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
        model.similar(item)
        if model.has_baskets:
            model.goes_with(item)
        model.understand("")
        if model.scale:
            model.predict([(user, item)])
            active.predict(item)


def _arm_name(against: str | None) -> str | None:
    """A model's arm goes by its file's name, unless that is another arm's."""
    if against is None or against == POPULAR:
        return against
    return f"./{name}" if (name := Path(against).name) in (MAIN_ARM, POPULAR) else name


def _unknown(model: Recommender, items: Iterable[str]) -> dict[str, None]:
    """Each once, in order."""
    ids = model.events.catalogue.ids
    return dict.fromkeys(item for item in items if ids.row(item) < 0)
