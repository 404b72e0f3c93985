"""What may enter the journal. Whatever passes here, an update can take in."""

import math
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

from recsys.dataset.events import Events
from recsys.dataset.ids import GUEST, IdMap, as_id, one_or_many
from recsys.errors import RecsysError
from recsys.reading.dates import seconds

LONGEST_ID = 500
MOST_KINDS = 100
MOST_WEIGHT = 1e12
MOST_AHEAD = 86_400
"""Seconds, for clocks and time zones. A later event would pass for the newest until its day."""


class Entry(NamedTuple):
    user: str
    item: str
    rating: float | None
    time: float | None
    weight: float
    event: str | None
    id: str | None
    basket: str | None
    list_id: str | None


def entries_of(events: Iterable[Mapping[str, Any]], like: Events) -> list[Entry]:
    entries = []
    for place, event in enumerate(events, 1):
        try:
            entries.append(_entry(event, like))
        except RecsysError as error:
            raise RecsysError(f"Event {place}: {error} No event was recorded.") from None
    return entries


def users_of(users: object, like: Events) -> list[str]:
    """One id or many, each once."""
    return [*dict.fromkeys(spelling(_id("user", u), like.user_ids) for u in one_or_many(users))]


def spelling(value: object, known: IdMap) -> str:
    """An id as the model spells it, if it has it."""
    return known[row] if (row := known.row(value)) >= 0 else as_id(value)


def _entry(event: Mapping[str, Any], like: Events) -> Entry:
    if not isinstance(event, Mapping) or not event.keys() <= {*Entry._fields}:
        raise RecsysError(f"an event maps some of {', '.join(Entry._fields)} to their values.")
    user, item, rating, when, weight, kind, *names = map(event.get, Entry._fields)
    if rating is not None and like.scale is None:
        raise RecsysError("this model was trained without ratings. Leave the rating out.")
    if user is None and (basket := event.get("basket")) is not None:
        user = GUEST + _id("basket", basket)
    return Entry(
        spelling(_id("user", user), like.user_ids),
        spelling(_id("item", item), like.catalogue.ids),
        None if rating is None or like.scale is None else _number("rating", rating, *like.scale),
        None if when is None else _seconds(when),
        1.0 if weight is None else _number("weight", weight, -MOST_WEIGHT, MOST_WEIGHT),
        None if kind is None else spelling(_id("event", kind), like.kinds),
        *(
            None if name is None else _id(field, name)
            for field, name in zip(Entry._fields[-len(names) :], names, strict=True)
        ),
    )


def _id(name: str, value: object) -> str:
    text = as_id(value) if isinstance(value, str | Real) and value == value else ""
    # Halves of a surrogate pair, which JSON can spell, are dropped in encoding.
    if not 0 < len(text) <= LONGEST_ID or text.encode(errors="ignore").decode() != text:
        raise RecsysError(f"the {name} must be text of 1 to {LONGEST_ID} characters, or a number.")
    return text


def _number(name: str, value: Any, low: float, high: float) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not low <= value <= high:  # type: ignore[operator]
        raise RecsysError(f"the {name} must be from {low:g} to {high:g}, not {value!r:.40}.")
    return float(value)


def _seconds(given: object) -> float | None:
    """Read as in a file, where 0 stands for no time."""
    with suppress(RecsysError):
        if not isinstance(given, bool) and given == given:
            value = seconds(given)
            return (
                None if math.isnan(value) else _number("time", value, 0, time.time() + MOST_AHEAD)
            )
    raise RecsysError(
        "the time must be from 1970 until now, as Unix seconds or like '2024-05-31T18:30:00Z'; "
        f"not {given!r:.40}."
    )
