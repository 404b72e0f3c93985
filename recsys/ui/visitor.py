"""A model as the pages use it, and one person's marks under it."""

from dataclasses import dataclass
from functools import cached_property
from secrets import token_hex
from threading import RLock
from typing import Any, Self

import polars as pl

from recsys import Ledger, Profile, Recommender, RecsysError


@dataclass(frozen=True)
class Words:
    """What things are called, for films and for anything else."""

    noun: str = "film"
    had: str = "seen"
    watchlist: str = "watchlist"
    night: str = "Film night"


@dataclass(eq=False)
class Library:
    """What is worked out once for a model."""

    model: Recommender
    name: str
    spectrum: Any = None

    @cached_property
    def words(self) -> Words:
        films = self._items["imdb"].count() or {"Comedy", "Drama"} <= {*self.model.genres}
        return Words() if films else Words("item", "had", "wishlist", "Together")

    @cached_property
    def best_known(self) -> list[dict[str, Any]]:
        return self._items.sort("users", descending=True, maintain_order=True).head(12).to_dicts()

    def item(self, item: str) -> dict[str, Any]:
        return self._items.row(self._rows[item], named=True)

    def __contains__(self, item: str) -> bool:
        return item in self._rows

    def warm(self) -> None:
        """Load the kernels and build the indexes that the first clicks would wait for."""
        ledger, item = Ledger(self.model), self.best_known[0]["item"]
        ledger.rate(item, self.scale[1]) if self.scale else ledger.mark_seen(item)
        ledger.taste.recommend(explain=True)
        self.model.similar(item)

    @property
    def scale(self) -> tuple[float, float] | None:
        """What a person's own ratings are on."""
        return self.model.matcher.scale

    @cached_property
    def _items(self) -> pl.DataFrame:
        return self.model.items

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {item: row for row, item in enumerate(self._items["item"])}


class Visitor:
    """A ledger that all of a person's tabs share. `with` takes a turn, and brings it up to date."""

    def __init__(self, library: Library, profile: Profile | None = None) -> None:
        self.library, self.model, self.words = library, library.model, library.words
        self.key, self.problem = token_hex(4), ""
        self.guests: dict[str, Ledger] = {}
        """The ratings that were uploaded for film night, by name."""
        self.skipped: set[str] = set()
        """Items not to ask about again."""
        self._turn = RLock()
        try:
            self.ledger = Ledger(self.model, profile)
        except RecsysError as error:
            self.ledger, self.problem = Ledger(self.model), str(error)

    def __enter__(self) -> Self:
        with self._turn:
            self.ledger.refresh()
        self._turn.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self._turn.release()

    def mark(self, item: str, token: str, what: str | float) -> Any:
        """Give a rating, or do what a button names; unless the entry has changed since `token`."""
        ledger = self.ledger
        if not isinstance(what, str):
            return ledger.rate(item, what, token=token)
        named = {"seen": ledger.mark_seen, "later": ledger.add_to_watchlist, "drop": ledger.remove}
        return named[what](item, token=token)
