"""What may enter the journal. Whatever passes here, an update can take in."""

import math
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from recsys.dataset.events import Events
from recsys.dataset.ids import GUEST, IdMap, as_id, one_or_many
from recsys.dataset.meanings import DAY, cancels
from recsys.errors import RecsysError

LONGEST_ID = 500
LARGEST_AMOUNT = 1e12


class PostedEvent(NamedTuple):
    """One posted event, checked."""

    user: str
    item: str
    rating: float | None
    time: float | None
    weight: float
    event: str | None
    id: str | None
    basket: str | None
    list_id: str | None
    value: float | None
    """The money that it brought in."""


def entries_of(events: Iterable[Mapping[str, Any]], like: Events) -> list[PostedEvent]:
    entries = []
    for place, event in enumerate(events, 1):
        try:
            entries.append(_entry(event, like))
        except RecsysError as error:
            raise RecsysError(f"Event {place}: {error} No event was recorded.") from None
    return entries


def users_of(users: object, like: Events) -> list[str]:
    """Check one user's id or many, and return each once."""
    return [*dict.fromkeys(spelling(_id("user", u), like.user_ids) for u in one_or_many(users))]


def spelling(value: object, known: IdMap) -> str:
    """Return an id as the model spells it, if it has it."""
    return known[row] if (row := known.row(value)) >= 0 else as_id(value)


def on_scale(ratings: np.ndarray, like: Events) -> np.ndarray:
    """Blank the ratings that are off a model's scale, as it may have been trained after them."""
    low, high = like.scale or (math.inf, -math.inf)
    return np.where((low <= ratings) & (ratings <= high), ratings, np.nan)


def _entry(event: Mapping[str, Any], like: Events) -> PostedEvent:
    if not isinstance(event, Mapping) or not event.keys() <= {*PostedEvent._fields}:
        raise RecsysError(
            f"an event maps some of {', '.join(PostedEvent._fields)} to their values."
        )
    user, item, rating, when, weight, kind, *_, value = map(event.get, PostedEvent._fields)

    def optional(name: str) -> str | None:
        return None if event.get(name) is None else _id(name, event[name])

    if rating is not None and like.scale is None:
        raise RecsysError("this model was trained without ratings. Leave the rating out.")
    if user is None and (basket := event.get("basket")) is not None:
        user = GUEST + _id("basket", basket)
    kind = None if kind is None else spelling(_id("event", kind), like.kinds)
    if weight is None:  # a cancellation that says only its order leaves nothing of the line
        names_only_order = event.get("basket") is not None and value is None
        weight = 0 if names_only_order and cancels(kind, like.conventions) else 1
    return PostedEvent(
        spelling(_id("user", user), like.user_ids),
        spelling(_id("item", item), like.catalogue.ids),
        None if rating is None or like.scale is None else _number("rating", rating, *like.scale),
        None if when is None else _seconds(when, like),
        _number("weight", weight, -LARGEST_AMOUNT, LARGEST_AMOUNT),
        kind,
        optional("id"),
        optional("basket"),
        optional("list_id"),
        None if value is None else _number("value", value, -LARGEST_AMOUNT, LARGEST_AMOUNT),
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


def _seconds(given: object, like: Events) -> float | None:
    """Read a time as in a file, where 0 stands for none. Clocks may be up to a day ahead."""
    from recsys.reading.dates import seconds  # a command that only reads has no need of the reader

    with suppress(RecsysError):
        if not isinstance(given, bool) and given == given:
            value = seconds(given, like.conventions)
            return None if math.isnan(value) else _number("time", value, 0, time.time() + DAY)
    raise RecsysError(
        "the time must be from 1970 until now, as Unix seconds or like '2024-05-31T18:30:00Z'; "
        f"not {given!r:.40}."
    )
