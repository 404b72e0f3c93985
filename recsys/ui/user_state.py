"""A model as the pages use it, and one person's state under it."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from threading import Lock, RLock
from typing import Any, Self

import numpy as np
import polars as pl

from recsys import Ledger, LiveModel, ModelStore, Profile, Recommender, RecsysError, Taste
from recsys.progress import Progress, silent
from recsys.ui.jobs import Job
from recsys.ui.markup import Row
from recsys.ui.pictures import Pictures

_REST = 10
"""After taking in posted events, the app waits this many times as long before it does so again."""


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
    latest_users: Callable[[], pl.Series] | None = None
    """Gives the users that the served model has by then, as someone may have been erased."""

    @cached_property
    def saved(self) -> Recommender:
        """The model without its posted events, so that its cliques need be found only once."""
        return self.model

    def cliques_of(self, taste: Taste) -> pl.DataFrame:
        same = self.saved.taste()
        same.history = taste.history
        return self.saved.cliques(same)

    @property
    def item_column(self) -> str | None:
        """The column of the events' file from which the items' ids were read."""
        return self.model.events.conventions.get("columns", {}).get("item")

    def extends(self, other: "LoadedModel") -> bool:
        """Whether most of another model's best-known items have the same ids and titles here."""
        here = [row for row in other.best_known if row["item"] in self]
        same = sum(self.item(row["item"])["title"] == row["title"] for row in here)
        return 2 * same > len(other.best_known)

    @cached_property
    def best_known(self) -> Sequence[Row]:
        """The items that lists may hold and that the most people have had. Guests break ties."""
        offered = self.model.offered
        guests = self._guests[[self._rows[item] for item in offered["item"]]]
        order = np.lexsort((-guests, guests - offered["users"].to_numpy()))
        return offered[order[:24]].to_dicts()

    @cached_property
    def users(self) -> pl.Series:
        """Without the guests, who each stand for one basket."""
        return self.model.users.filter(~self.model.events.guests)

    def guests_of(self, item: str) -> int:
        """How many of the `users` in an item's row are guests' orders."""
        return int(self._guests[self._rows[item]])

    @cached_property
    def _guests(self) -> np.ndarray:
        events = self.model.events
        had = events.interactions[events.guests].indices if events.guests.any() else []
        return np.bincount(np.asarray(had, int), minlength=len(self._items))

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


class ServedModel:
    """The saved model that the app serves, as its file and its journal have it now."""

    def __init__(self, path: Path) -> None:
        self._path, self._live, self._lock = path, LiveModel(ModelStore(path)), Lock()
        self._snapshot, self._due = self._live.now(), 0.0
        self.loaded = self._load()
        Job("Starting", self.loaded.warm)

    def current(self) -> LoadedModel:
        """Erasures, items and a new file count at once. Events do unless they come in a stream."""
        with self._lock:
            self._live.refresh()
            new, old, start = self._live.now(), self._snapshot, time.monotonic()
            only_events = new.model is old.model and new.erased == old.erased
            if new is old or (only_events and start < self._due):
                return self.loaded
            before, self._snapshot = self.loaded, new
            loaded = self._load()
            if new.name == old.name:
                loaded.spectrum, loaded.evaluation = before.spectrum, before.evaluation
            if new.model is old.model:
                loaded.pictures = before.pictures
            self.loaded, self._due = loaded, start + (1 + _REST) * (time.monotonic() - start)
            return loaded

    def _load(self) -> LoadedModel:
        loaded = LoadedModel(self._snapshot.recommender, self._path.name, self._path)
        loaded.saved, loaded.latest_users = self._snapshot.model, lambda: self.current().users
        return loaded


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
            self.ledger, self.problem = Ledger(self.model), error.cause
        self.words = self.ledger.vocabulary

    def move_to(self, loaded: LoadedModel) -> None:
        """Go on with the same ratings under a later state of the model."""
        with self._turn:
            self.loaded, self.model = loaded, loaded.model
            self.ledger = Ledger(self.model, self.ledger.profile)
            self.friends = {
                name: Ledger(self.model, friend.profile) for name, friend in self.friends.items()
            }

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
    def is_shop(self) -> bool:
        return not self.model.scale or self.words.had == "bought"

    def had_by(self, item: str) -> tuple[int, str]:
        """How many people have had an item, and their noun. With only guests, count the orders."""
        everyone = self.loaded.item(item)["users"]
        if not len(self.loaded.users):
            return everyone, "order"
        return everyone - self.loaded.guests_of(item), self.words.user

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
