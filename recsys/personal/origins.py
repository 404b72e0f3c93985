"""Whether an entry that was made under one catalogue can be about the items of another.

An origin reads `medium:facts:digest`. The medium is `film`, `book` or `other`. The digest holds the
hashes of a few facts about the catalogue: the `names` of its best-known items, those `titles` with
their ids as well or, for an item that has no title, some `events`. A catalogue of which most of
those facts are true is the same one, though it has been trained again or has grown. A service's
export has a medium alone.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from zlib import crc32

import numpy as np
import polars as pl

from recsys.dataset.events import Events
from recsys.items.titles import YEAR

_FACTS = 24
_FILM_GENRES = {"Animation", "Documentary", "Film-Noir"}
_HASH = np.dtype("<u4")
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 / golden ratio, as in Fibonacci hashing


class Kinship(IntEnum):
    FOREIGN = 0  # nothing of it is here
    UNKNOWN = 1  # a title alone is not enough
    SAME_MEDIUM = 2  # nor is it here, though both seem to hold films, or both books
    ALIKE = 3  # titles mean the same
    SAME = 4  # and so do ids


@dataclass(frozen=True, eq=False)
class Origins:
    """What one catalogue (`ITEM_SCHEMA`) is known by."""

    items: pl.DataFrame
    counts: np.ndarray
    events: Events | None

    @cached_property
    def medium(self) -> str:
        items = self.items
        if items["imdb"].count() or items["tmdb"].count():
            return "film"
        if items["isbn"].count() or items["authors"].explode().count():
            return "book"
        # Books and plays are comedies and dramas too.
        genres = {*items["genres"].explode().unique()}
        return "film" if {"Comedy", "Drama"} <= genres and genres & _FILM_GENRES else "other"

    @cached_property
    def names(self) -> pl.Series:
        """Each item's title, or its id where the ids are phrases and so stand for titles."""
        ids, titles = self.items["item"], self.items["title"]
        return titles.fill_null(ids) if 2 * ids.str.contains(" ").sum() > len(ids) else titles

    def of(self, row: int) -> str:
        """The origin of an entry that has this item's own id."""
        return self._by_titles if self.names[row] else self.by_events

    @cached_property
    def by_names(self) -> str:
        """For an imported title. Its id may be another catalogue's, so ids are left out."""
        names = self._title_facts[0, : _FACTS // 2]
        return self._origin("names", names) if len(names) else self.medium

    def kinship(self, origin: str | None) -> Kinship:
        if origin is None:
            return Kinship.ALIKE  # a plain file is given for the model in hand
        if origin not in self._judged:
            self._judged[origin] = self._judge(origin)
        return self._judged[origin]

    def _judge(self, origin: str) -> Kinship:
        medium, facts, digest = (*origin.split(":"), "", "")[:3]
        try:
            hashes = np.frombuffer(urlsafe_b64decode(digest), _HASH)
        except ValueError:
            return Kinship.FOREIGN
        if facts == "events":
            return Kinship.SAME if _mostly_in(hashes, self._event_facts) else Kinship.FOREIGN
        names, pairs = np.array_split(hashes, 2) if facts == "titles" else (hashes, hashes[:0])
        if len(pairs) and _mostly_in(pairs, self._title_facts[1]):
            return Kinship.SAME
        if "other" not in (medium, self.medium) and medium != self.medium:
            return Kinship.FOREIGN
        if len(names) and _mostly_in(names, self._title_facts[0]):
            return Kinship.ALIKE
        if medium != self.medium or medium == "other":
            return Kinship.UNKNOWN
        # A catalogue's medium is a guess, so it cannot vouch for a title as a service's does.
        return Kinship.SAME_MEDIUM if facts else Kinship.ALIKE

    @cached_property
    def _judged(self) -> dict[str, Kinship]:
        return {}

    @cached_property
    def _by_titles(self) -> str:
        return self._origin("titles", self._title_facts[:, : _FACTS // 2].ravel())

    @cached_property
    def by_events(self) -> str:
        facts = self._event_facts
        return self._origin("events", facts[:: max(1, len(facts) // _FACTS)][:_FACTS])

    def _origin(self, facts: str, hashes: np.ndarray) -> str:
        return f"{self.medium}:{facts}:{urlsafe_b64encode(hashes.astype(_HASH).tobytes()).decode()}"

    @cached_property
    def _title_facts(self) -> np.ndarray:
        """A row for the titles with their years, and one with their ids too; best known first."""
        words = self.names.str.replace(YEAR, "").str.to_lowercase()
        known = self.items.select(
            "item",
            name=words.str.replace_all(r"\s\(.*|\b(?:the|an?)\b|\W", "")
            + self.items["year"].cast(pl.String).fill_null(""),
        )[np.argsort(-self.counts, kind="stable")].drop_nulls()
        return np.stack([_hashed(known["name"]), _hashed(known["item"] + "/" + known["name"])])

    @cached_property
    def _event_facts(self) -> np.ndarray:
        """Who gave what to which item or, for an event without a rating, when."""
        ids = _hashed(self.items["item"])
        if self.events is None:
            return ids
        rows = self.events.rows
        what = np.nan_to_num(np.where(np.isnan(rows.ratings), rows.times, rows.ratings))
        facts = _hashed(self.events.users).astype(np.uint64)[self.events.histories.owners]
        for part in ids[rows.items], what.view(np.uint64):
            facts = (facts * _MIXER ^ part) * _MIXER
        return (facts >> np.uint64(32)).astype(_HASH)


def _hashed(texts: Iterable[str]) -> np.ndarray:
    return np.array([crc32(text.encode()) for text in texts], _HASH)


def _mostly_in(hashes: np.ndarray, facts: np.ndarray) -> bool:
    return 2 * sum(bool((facts == one).any()) for one in hashes) > len(hashes)
