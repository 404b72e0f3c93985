"""A model as the pages use it, and one person's state under it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from threading import RLock
from typing import Any, Self

import polars as pl

from recsys import Ledger, Profile, Recommender, RecsysError
from recsys.progress import Progress, silent
from recsys.ui.jobs import Job
from recsys.ui.markup import Row
from recsys.ui.pictures import Pictures


@dataclass(eq=False)
class LoadedModel:
    """What is worked out once for a model. Only the one that the app serves has a `path`."""

    model: Recommender
    name: str
    path: Path | None = None
    own_files: bool = True
    """Whether its items may name pictures on this machine. Those of a stranger's upload may not."""
    spectrum: Any = None
    evaluation: Job | None = None
    key: str = field(default_factory=lambda: token_hex(4))

    @cached_property
    def best_known(self) -> Sequence[Row]:
        return self._items.sort("users", descending=True, maintain_order=True).head(24).to_dicts()

    @cached_property
    def users(self) -> pl.Series:
        """Without the guests, who each stand for one basket."""
        return self.model.users.filter(~self.model.events.guests)

    @cached_property
    def pictures(self) -> Pictures:
        return Pictures(self.model.events.catalogue.frame, self.own_files)

    def authors(self, item: str) -> list[str]:
        """A list's rows do not carry them."""
        return self._authors[self._rows[item]].to_list()

    @cached_property
    def _authors(self) -> pl.Series:
        return self.model.events.catalogue.frame["authors"]

    def item(self, item: str) -> dict[str, Any]:
        return self._items.row(self._rows[item], named=True)

    def __contains__(self, item: str) -> bool:
        return item in self._rows

    def warm(self, progress: Progress = silent) -> None:
        """Load the kernels and build the indexes that the first clicks would wait for."""
        ledger, item = Ledger(self.model), self.best_known[0]["item"]
        progress("Preparing the lists", 0)
        ledger.rate(item, self.scale[1]) if self.scale else ledger.mark_seen(item)
        ledger.taste.recommend(explain=True)
        progress("Preparing the lists", 0.5)
        self.model.similar(item)
        self.model.understand("")
        if self.model.has_baskets:
            self.model.goes_with(item)
        with suppress(RecsysError):
            ledger.lacking(item)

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


class UserState:
    """A ledger that all of a person's tabs share. `with` takes a turn, and brings it up to date."""

    def __init__(self, loaded: LoadedModel, profile: Profile | None = None) -> None:
        self.loaded, self.model = loaded, loaded.model
        self.key, self.problem = token_hex(4), ""
        self.friends: dict[str, Ledger] = {}
        """The ratings that were uploaded for film night, by name."""
        self.skipped: set[str] = set()
        """Items not to ask about again."""
        self._turn = RLock()
        try:
            self.ledger = Ledger(self.model, profile)
        except RecsysError as error:
            self.ledger, self.problem = Ledger(self.model), str(error)
        self.words = self.ledger.vocabulary

    def __enter__(self) -> Self:
        with self._turn:
            self.ledger.refresh()
        self._turn.acquire()
        return self

    def __exit__(self, *_: object) -> None:
        self._turn.release()

    @property
    def sizes(self) -> dict[str, str]:
        """How much data there is, under the data's own names."""
        summary, words = self.model.summary(), self.words
        counts = (
            {"Ratings": summary["ratings"]} if self.model.scale else {"Events": summary["events"]}
        )
        counts[f"{words.user.title()}s"] = len(self.loaded.users)
        counts["Guests' orders"] = summary["users"] - len(self.loaded.users)
        counts[f"{words.item.title()}s"] = summary["items"]
        return {name: f"{number:,}" for name, number in counts.items() if number}

    @property
    def had(self) -> list[str]:
        """The items that the person has rated, or marked as had."""
        return [x for x, mark in self.ledger.marks.items() if mark.kind in ("rated", "watched")]

    @property
    def disliked(self) -> list[str]:
        return [item for item, mark in self.ledger.marks.items() if mark.kind == "disliked"]

    def mark(self, item: object, token: str | None, what: str | float) -> Any:
        """Give a rating, or do what a button names; unless the entry has changed since `token`."""
        ledger = self.ledger
        if not isinstance(what, str):
            return ledger.rate(item, what, token=token)
        named = {"seen": ledger.mark_seen, "later": ledger.add_to_watchlist}
        named |= {"never": ledger.dislike, "drop": ledger.remove}
        return named[what](item, token=token)
