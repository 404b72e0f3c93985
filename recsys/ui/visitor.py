"""A model as the pages use it, and one visitor's ratings under it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import polars as pl

from recsys import Ledger, Profile, Recommender, RecsysError, Taste, Upload, import_notices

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
    """A ledger, and what the pages remember between clicks."""

    def __init__(self, library: Library, profile: Profile | None = None) -> None:
        self.library, self.model, self.profile = library, library.model, profile
        self.problem = ""
        self.picks = pl.DataFrame()
        self.opened: str | None = None
        self._queue: list[dict[str, Any]] = []
        self._spare: list[dict[str, Any]] = []
        self._skipped: set[str] = set()
        try:
            self.ledger = Ledger(self.model, profile)
        except RecsysError as error:
            self.ledger, self.profile, self.problem = Ledger(self.model), None, str(error)

    @property
    def taste(self) -> Taste:
        return self.ledger.taste

    @property
    def marks(self) -> dict[str, float | None]:
        """Each item's rating, or None if it was only seen; the latest last."""
        marks = self.ledger.marks.items()
        return {item: mark.rating for item, mark in marks if mark.kind != "watchlist"}

    @property
    def doubts(self) -> pl.DataFrame:
        """The imported titles that could be any of their `candidates`."""
        rows = [one.entry._asdict() | {"candidates": one.candidates} for one in self.ledger.doubts]
        return pl.DataFrame(rows, infer_schema_length=None)

    def rate(self, item: str, rating: float) -> None:
        self.ledger.rate(item, rating, token=self.ledger.token(item))

    def mark_seen(self, item: str) -> None:
        self.ledger.mark_seen(item, token=self.ledger.token(item))

    def forget(self, item: str) -> None:
        self.ledger.remove(item, token=self.ledger.token(item))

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
        report = self.ledger.report(self.ledger.import_file(export).id)
        return import_notices(report, self.model.items)

    def settle(self, doubt: Mapping[str, Any], item: str | None) -> None:
        """Say which item a title meant. With none, the profile keeps it for another catalogue."""
        for one in self.ledger.doubts:
            if doubt.items() <= one.entry._asdict().items():
                self.ledger.settle(one.key, item)
                break
