"""A model as the pages use it, and one visitor's ratings under it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import polars as pl

from recsys import Profile, Recommender, RecsysError, Upload, import_notices, read_export

QUEUE = 6
SPARE = 3
"""Items to rate are chosen this many ahead, so that most clicks need not wait for the choice."""


@dataclass(eq=False)
class Library:
    """What is worked out once for a model. An upload's lasts only as long as its session."""

    model: Recommender
    name: str
    spectrum: Any = None

    @cached_property
    def noun(self) -> str:
        films = self.model.items["imdb"].count() or {"Comedy", "Drama"} <= {*self.model.genres}
        return "film" if films else "item"

    @cached_property
    def best_known(self) -> pl.DataFrame:
        return self.model.items.sort("ratings", descending=True, maintain_order=True).head(5)

    def item(self, item: str) -> dict[str, Any]:
        return self.model.items.row(self._rows[item], named=True)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {item: row for row, item in enumerate(self.model.items["item"])}


class Visitor:
    """Every change goes to the profile, if there is one, and then to the taste."""

    doubts: pl.DataFrame
    """The imported titles that could be any of their `candidates`."""
    marks: dict[str, float | None]
    """Each item's rating, or None if it was only seen; the latest last."""
    _matches: pl.DataFrame
    _matched: set[str]
    _changes: dict[str, pl.DataFrame]

    def __init__(self, library: Library, profile: Profile | None = None) -> None:
        self.library, self.model, self.profile = library, library.model, profile
        self.problem = ""
        self.picks = pl.DataFrame()
        self.opened: str | None = None
        self._queue: list[dict[str, Any]] = []
        self._spare: list[dict[str, Any]] = []
        self._skipped: set[str] = set()
        films = self._none = self._film(self.model.items["item"][0], "watched").clear()
        try:
            films = profile.films() if profile and profile.exists() else films
        except RecsysError as error:
            self.profile, self.problem = None, str(error)
        self._start_from(self.model.match(films))

    def rate(self, item: str, rating: float) -> None:
        self._store(item, self._film(item, "rated", rating))
        self.taste.rate(item, rating)
        self.marks[item] = rating

    def mark_seen(self, item: str) -> None:
        self._store(item, self._film(item, "watched"))
        self.taste.forget(item)
        self.taste.mark_seen(item)
        self.marks[item] = None

    def forget(self, item: str) -> None:
        self._store(item, self._none)
        self.taste.forget(item)

    def skip(self, *items: str) -> None:
        self._skipped.update(items)

    def to_rate(self) -> list[dict[str, Any]]:
        """Only the places that were answered are refilled, so that nothing moves under a click."""
        done = self._skipped | self.marks.keys()
        kept = {film["item"] for film in self._queue} - done
        spare = self._spare = [film for film in self._spare if film["item"] not in done]
        if len(kept) + len(spare) < QUEUE:
            wanted = QUEUE + SPARE - len(kept)
            spare[:] = self.taste.to_rate(wanted, skip=self._skipped | kept).to_dicts()
        places = [
            film if film and film["item"] in kept else spare.pop(0) if spare else None
            for film, _ in zip_longest(self._queue, range(QUEUE))
        ]
        self._queue = [film for film in places if film]
        return self._queue

    def take_in(self, export: Upload) -> list[str]:
        """Import a file, and say what became of it."""
        films = self.model.matcher.pinned(read_export(export), self.model.scale)
        matches = self.model.match(films)
        if self.profile:
            self.profile.add(films)
            self._start_from(self.model.match(self.profile.films()))
        else:
            both = pl.concat([self._current(), matches])
            self._start_from(both.unique(films.columns, keep="last", maintain_order=True))
        return import_notices(matches, self.model.items)

    def settle(self, doubt: Mapping[str, Any], item: str | None) -> None:
        """Say which item a title meant. With none, the profile keeps it for another catalogue."""
        same = pl.all_horizontal(pl.col(key).eq_missing(value) for key, value in doubt.items())
        asked = same & (pl.col("status") == "ambiguous")
        matches = self._current()
        old, rest = matches.filter(asked), matches.remove(asked)
        if item and len(old):
            film = self._film(item, old["kind"][-1], old["value"][-1])
            if self.profile:
                self.profile.replace(old, film)
            rest = pl.concat([rest, self.model.match(film)])
        self._start_from(rest)

    def _film(self, item: str, kind: str, rating: float | None = None) -> pl.DataFrame:
        return self.model.matcher.film(item, kind, rating, self.model.scale)

    def _store(self, item: str, film: pl.DataFrame) -> None:
        if self.profile:
            known = item in self._matched and item not in self._changes
            old = self._matches.filter(item=item) if known else self._changes.get(item, self._none)
            self.profile.replace(old, film)
        self._changes.pop(item, None)
        self._changes[item] = film
        self.marks.pop(item, None)

    def _current(self) -> pl.DataFrame:
        """The matches, with the changes that clicks have made since."""
        changed = self.model.match(pl.concat([self._none, *self._changes.values()]))
        return pl.concat([self._matches.remove(pl.col("item").is_in([*self._changes])), changed])

    def _start_from(self, matches: pl.DataFrame) -> None:
        self._matches, self._matched, self._changes = matches, set(matches["item"]), {}
        self.doubts = matches.filter(status="ambiguous")
        self.taste = self.model.taste()
        self.taste.take_in(matches)
        ratings = dict(self.taste.ratings().select("item", "rating").rows())
        seen = matches.drop_nulls("item").remove(kind="watchlist")["item"]
        self.marks = {item: ratings.get(item) for item in seen}
