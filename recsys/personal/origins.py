"""An entry's origin names the catalogue that it belongs to, by a fingerprint.

An origin reads `service:facts:digest`. The digest holds the hashes of a few facts: the ids and
names of the best-known `items` or, where those have no titles, some `events`. A catalogue of which
most of the facts are true is the same one, though it has been trained again or has grown. Years are
left out, so that they can be corrected.

`service` is `film` or `book` for an unmatched row of a service that lists only those, and is all of
the origin before the row is imported.

Formats 2 and 3 of the profile have digests of `names` with years, and of `titles`, which are such
names and then the same with their ids. Their first field is a guess, and is passed over.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from zlib import crc32

import numpy as np
import polars as pl

from recsys.dataset.events import Events
from recsys.items.titles import YEAR

_ITEM_FACTS, _EVENT_FACTS = 12, 24
_HASH = np.dtype("<u4")
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 / golden ratio, as in Fibonacci hashing


class Belonging(Enum):
    """How much of an entry can be believed in a catalogue."""

    FOREIGN = auto()  # only an IMDb id, a TMDB id or an ISBN
    BY_TITLE = auto()  # its title too
    BY_ID = auto()  # and its own id


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """Recognises the origins of one catalogue, which has these `items` (`ITEM_SCHEMA`)."""

    items: pl.DataFrame
    counts: np.ndarray
    events: Events | None

    def origin(self, service: str = "") -> str:
        """Return the origin for an entry that is made in this catalogue."""
        return f"{service}:{self._digest}"

    def belonging(self, origin: str | None) -> Belonging:
        if origin is None or ":" not in origin:
            return Belonging.BY_TITLE  # a file is given for the model in hand
        if origin not in self._judged:
            self._judged[origin] = self._judge(origin)
        return self._judged[origin]

    def _judge(self, origin: str) -> Belonging:
        _, facts, digest = (*origin.split(":"), "")[:3]
        try:
            hashes = np.frombuffer(urlsafe_b64decode(digest), _HASH)
        except ValueError:
            return Belonging.FOREIGN
        if facts == "items":
            same = _mostly_in(hashes, self._item_facts)
        elif facts == "events":
            same = _mostly_in(hashes, self._event_facts())
        else:
            names = self._named["name"] + self._named["year"].cast(pl.String).fill_null("")
            if facts == "names" and _mostly_in(hashes, _hashed(names)):
                return Belonging.BY_TITLE
            pairs = np.concatenate([self._item_facts, _hashed(self._named["item"] + "/" + names)])
            same = facts == "titles" and _mostly_in(hashes[len(hashes) // 2 :], pairs)
        return Belonging.BY_ID if same else Belonging.FOREIGN

    @cached_property
    def _judged(self) -> dict[str, Belonging]:
        return {}

    @cached_property
    def _digest(self) -> str:
        best_known = self._named["place"].head(_ITEM_FACTS) < _ITEM_FACTS
        if 2 * best_known.sum() > min(_ITEM_FACTS, len(self.items)):
            facts, hashes = "items", self._item_facts[:_ITEM_FACTS]
        else:
            facts, hashes = "events", self._event_facts()
            hashes = hashes[:: max(1, len(hashes) // _EVENT_FACTS)][:_EVENT_FACTS]
        return f"{facts}:{urlsafe_b64encode(hashes.tobytes()).decode()}"

    @cached_property
    def _named(self) -> pl.DataFrame:
        """The items that have a `name`, the best known first. Ids that are phrases are names."""
        ids, titles = self.items["item"], self.items["title"]
        if 2 * ids.str.contains(" ").sum() > len(ids):
            titles = titles.fill_null(ids)
        words = titles.str.replace(YEAR, "").str.to_lowercase()
        names = words.str.replace_all(r"\s\(.*|\b(?:the|an?)\b|\W", "")
        named = self.items.select("item", "year", name=names)
        order = np.argsort(-self.counts, kind="stable")
        return named[order].with_row_index("place").drop_nulls("name")

    @cached_property
    def _item_facts(self) -> np.ndarray:
        return _hashed(self._named["item"] + "/" + self._named["name"])

    def _event_facts(self) -> np.ndarray:
        """Hash who gave what rating to which item or, for an event without a rating, when."""
        ids = _hashed(self.items["item"])
        if self.events is None:
            return ids
        rows = self.events.rows
        what = np.nan_to_num(np.where(np.isnan(rows.ratings), rows.times, rows.ratings))
        what = what.astype(np.float64, copy=False)
        facts = _hashed(self.events.users).astype(np.uint64)[self.events.histories.owners]
        for part in ids[rows.items], what.view(np.uint64):
            facts = (facts * _MIXER ^ part) * _MIXER
        return (facts >> np.uint64(32)).astype(_HASH)


def service_of(origin: str | None) -> str:
    """Return `film` or `book` if an entry came from a service that lists only those."""
    service, facts = (*(origin or "").split(":"), "")[:2]
    return service if facts in ("", "items", "events") and service in ("film", "book") else ""


def _hashed(texts: Iterable[str]) -> np.ndarray:
    return np.array([crc32(text.encode()) for text in texts], _HASH)


def _mostly_in(hashes: np.ndarray, facts: np.ndarray) -> bool:
    return 2 * sum(bool((facts == one).any()) for one in hashes) > len(hashes)
