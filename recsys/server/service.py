"""The answers of one model, with the journal's events added to people's histories."""

from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any

from recsys import Journal, Recommender, RecsysError, Taste
from recsys.server.messages import Event, Filtered, ListOptions, Pair

_REMEMBERED = 1024
"""People whose history, with their journal events, is kept between requests."""
_FILTERS = [*Filtered.model_fields]


class UnknownItem(RecsysError):
    pass


class Service:
    def __init__(self, model: Recommender, journal: Journal) -> None:
        self.model, self.journal = model, journal
        # It holds no reference to `self`, so that a replaced model is freed at once.
        self._with_events = lru_cache(_REMEMBERED)(partial(_with_events, model, journal))

    def warm_up(self) -> None:
        """Load the compiled code and build the look-ups, so that no request waits for them."""
        model = self.model
        user = model.users[0]
        item = model.taste(user).events()["item"][0]
        rating = model.scale and model.scale[1]
        active = model.taste(user)
        active.add_events([{"item": item, "rating": rating, "time": 1.0}])
        for people in (model.taste(), user, active, [user, active]):
            model.recommend(people, explain=True)
        model.recommend(basket=[item], where="item IS NOT NULL")
        model.similar(item)
        if model.scale:
            model.predict([(user, item)])
            active.predict(item)

    def health(self) -> dict[str, Any]:
        users, items = self.model.events.shape
        return {"events": len(self.model.events), "users": users, "items": items}

    def has_events(self, user: str) -> bool:
        """Whether the journal has any of this person's."""
        return self.journal.latest(user, like=self.model.events) > 0

    def recommend(
        self, users: list[str], options: ListOptions, ratings: dict[str, float]
    ) -> dict[str, Any]:
        people = {user: self._taste(user) for user in users}
        strangers = [user for user, taste in people.items() if not len(taste.history)]
        unknown = self._unknown([*options.basket, *ratings])
        basket = [item for item in options.basket if item not in unknown]
        ratings = {item: rating for item, rating in ratings.items() if item not in unknown}
        picks = self.model.recommend(
            [*people.values()] or [self.model.taste()],
            basket=basket or None,
            ratings=ratings or None,
            order=options.order,
            gems=options.gems,
            again=options.again,
            explain=options.explain,
            **_filters(options),
        )
        return {
            "items": picks.to_dicts(),
            "known_user": bool(people) and not strangers,
            "unknown_users": strangers,
            "unknown_items": [*unknown],
        }

    def similar(self, items: list[str], options: Filtered) -> dict[str, Any]:
        unknown = self._unknown(items)
        if not (known := [item for item in items if item not in unknown]):
            raise UnknownItem(f"There is no item {items[0]!r} in this model. Give an item's id.")
        rows = self.model.similar(known, **_filters(options))
        return {"items": rows.to_dicts(), "unknown_items": [*unknown]}

    def predict(self, pairs: list[Pair]) -> list[dict[str, Any]]:
        rows = self.model.predict([(p.user, p.item) for p in pairs]).to_dicts() if pairs else []
        by_user: dict[str, list[dict[str, Any]]] = {}
        for row in rows:
            by_user.setdefault(row["user"], []).append(row)
        for user in filter(self.has_events, by_user):
            if len((taste := self._taste(user)).history):
                guesses = taste.predict([row["item"] for row in by_user[user]])
                for row, guess in zip(by_user[user], guesses.to_dicts(), strict=True):
                    row.update(guess, known_user=True)
        return rows

    def record(self, events: list[Event]) -> dict[str, Any]:
        added = self.journal.add(map(vars, events), like=self.model.events)
        unknown = self._unknown(event.item for event in events)
        return {"recorded": added, "repeated": len(events) - added, "unknown_items": [*unknown]}

    def _taste(self, user: str) -> Taste:
        latest = self.journal.latest(user, like=self.model.events)
        return self._with_events(user, latest) if latest else _as_trained(self.model, user)

    def _unknown(self, items: Iterable[str]) -> dict[str, None]:
        """Each once, in order."""
        ids = self.model.events.catalogue.ids
        return dict.fromkeys(item for item in items if ids.row(item) < 0)


def _as_trained(model: Recommender, user: str) -> Taste:
    return model.taste(user) if model.events.user_ids.row(user) >= 0 else model.taste(name=user)


def _with_events(model: Recommender, journal: Journal, user: str, latest: int) -> Taste:
    """`latest` keys the cache. Requests share the taste, and only read it."""
    taste = _as_trained(model, user)
    taste.add_events(journal.of_user(user, like=model.events))
    return taste


def _filters(options: Filtered) -> dict[str, Any]:
    filters = {name: getattr(options, name) for name in _FILTERS}
    return filters | {"years": options.years and tuple(options.years)}
