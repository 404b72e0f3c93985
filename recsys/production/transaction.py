"""A model's file with its journal and measurements, and the one transaction that changes them.

The journal is always written first, and the model then catches up with it. So a kill at any moment
loses nothing, and the next transaction finishes what this one began.
"""

import glob
import hashlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from recsys.dataset.erasures import Erasures
from recsys.dataset.events import Events
from recsys.dataset.meanings import DAY
from recsys.errors import RecsysError
from recsys.production.journal import Journal
from recsys.production.live import LiveModel
from recsys.production.measurements import Measurements
from recsys.production.outcomes import PURCHASE, usual_outcome
from recsys.production.report import figures
from recsys.production.wording import ProductionReport
from recsys.progress import Progress, silent
from recsys.recommender import Recommender


@dataclass(frozen=True)
class UpdateResult:
    """What an update did."""

    found: Recommender
    """The model that was in the file."""
    before: Recommender
    """The same, without the people who had been erased since."""
    after: Recommender
    """The model that is in the file now. It is `found` if nothing changed."""
    trimmed: int = 0
    loss: str | None = None
    """What the journal is known to have lost. Only one update reports it."""


class ModelStore:
    """The model at a `path`, and the files beside it. Use it in a `with` block.

    Processes that change one model take turns. `notify` is given whatever a person should be told.
    """

    def __init__(
        self, path: str | Path = "model.recsys", notify: Callable[[str], None] = lambda text: None
    ) -> None:
        self.path, self._notify = Path(path), notify
        self.journal, self.measurements = Journal(path), Measurements(path)

    def __enter__(self) -> "ModelStore":
        return self

    def __exit__(self, *error: object) -> None:
        self.journal.__exit__()
        self.measurements.close()

    def load(self) -> Recommender:
        """Open the model with the journal's events, changes to items and erasures in force.

        Nothing is fitted or saved. A `LiveModel` goes on following the files.
        """
        model = LiveModel(self).now().recommender
        if failure := self.journal.file.failure:
            self._notify(f"{failure.cause} Until then, what it holds does not count.")
        return model

    def stamp(self) -> tuple[int, ...] | None:
        """Return what changes whenever the file is replaced or written to, or None without one."""
        try:
            found = self.path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns

    def name(self) -> str:
        """Return a short name for the file's content, from the checksum at its end."""
        with self.path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - 4096))
            return hashlib.blake2b(b"%d %b" % (size, file.read()), digest_size=6).hexdigest()

    def update(
        self,
        read: Callable[[Events], list[Events]] = lambda like: [],
        *,
        retrain: bool = False,
        trim: bool = False,
        threads: int | None = None,
        progress: Progress = silent,
    ) -> UpdateResult:
        """Take the journal into the model, with whatever else is new.

        Args:
            read: Given the model's events, it returns further events and items' details.
            retrain: Whether to then train afresh on all the events, with the model's settings.
            trim: Whether to pack away the journal's events that the model held already.
            threads: How many cores to use; all of them unless given.
            progress: Is told each stage of the fit.
        """
        newer: list[Events] = []

        def change(model: Recommender) -> Recommender:
            newer[:] = read(model.events)
            for part in newer:
                self._notify_of_erased(model.events.erased, part)
            parts = newer
            if (posted := self.journal.events(like=model.events)) is not None:
                for notice in (*posted.notices, f"Read {len(posted):,} event(s) from the journal."):
                    self._notify(notice)
                parts = _in_order_of_statement(newer, posted)
            # Of a posted change to an item and a file that lists the item, the later one holds.
            after = self._with_posted_items(model).update(parts, threads=threads, progress=progress)
            if listed_at := max(map(_listed_at, newer), default=0):
                after = self._with_posted_items(after, since=listed_at)
            if retrain:
                if names := ", ".join(map(repr, after.own_signals)):
                    self._notify(
                        f"Kept your own signals ({names}) as they are, and with them the weights "
                        "of all the signals. To learn those again, give yours to `fit`."
                    )
                after = after.retrain(threads=threads, progress=progress)
                for notice in after.events.notices:
                    self._notify(notice)
                return after
            return model if _same(after.events, model.events) else after

        with self._transaction(change) as outcome:
            if not self.journal.file.exists():
                return outcome
            for part in newer:
                self._drop_outdated_items(part)
            # Only what the model held before: a service answers from that until it has the new one.
            trimmed = self.journal.trim(like=outcome.before.events) if trim else 0
            if loss := self.journal.loss():
                self.journal.forget_loss()
            return replace(outcome, trimmed=trimmed, loss=loss)

    def erase(self, users: object) -> dict[str, bool]:
        """Remove some `users`, by one id or many, from the model and from every file beside it.

        It returns, for each id, whether the model or the journal knew it.
        """
        stamp, found = self.stamp(), Recommender.load(self.path)
        known = self.journal.erase(users, like=found.events)
        with self._transaction(lambda model: model, loaded={stamp: found}):
            return known

    def admitted(self, events: Events) -> Events:
        """Return the `events` to train this model afresh on, less those that were erased."""
        try:
            gone = self.journal.erasures() if self.journal.file.exists() else Erasures()
        except Journal.Unusable as error:
            self._notify(f"{error} Until then, people who were erased cannot be left out.")
            return events
        if (count := self._notify_of_erased(gone, events)) == len(events):
            raise RecsysError("All of these events are of people who have been erased.")
        if count:
            events = events.take(~gone.covered(events))
        return replace(events, erased=events.erased | gone) if gone else events

    def replace(self, trained: Recommender) -> None:
        """Save a model that was `trained` afresh, so that no update of the old one undoes it."""
        if not self._lock().exists() and not self.journal.file.exists():
            return trained.save(self.path)
        with self._turn():
            trained.save(self.path)
            if not self.journal.file.exists():
                return
            try:
                self._drop_outdated_items(trained.events)
                self.journal.restore(like=trained.events)
                count = self.journal.count()
            except Journal.Unusable as error:
                self._notify(str(error))
                return
        if count:
            self._notify(
                f"The {count:,} event(s) in {self.journal.path} still count in the service, and "
                "the next update takes them in."
            )

    def report(self, days: float | None = None, test: int | None = None) -> ProductionReport:
        """Report how the measured lists did, in the last `days` or else since the test before.

        A test is always reported whole. It is the latest, unless `test` gives another's id.
        """
        if not self.measurements.path.exists():
            raise RecsysError(
                f"Nothing has been measured for {self.path}.", measure="Serve it for a while"
            )
        try:
            like = Recommender.load(self.path).events
            conventions, usual = like.conventions, usual_outcome(like)
        except RecsysError as error:
            self._notify(f"{error.cause} So each kind of event is taken in its usual meaning.")
            conventions, usual = {}, None
        since = 0 if days is None else time.time() - days * DAY
        found = figures(self.measurements, conventions, usual or PURCHASE, since, test)
        return ProductionReport(found)

    @contextmanager
    def _transaction(
        self, change: Callable[[Recommender], Recommender], loaded: Mapping[Any, Recommender] = {}
    ) -> Iterator[UpdateResult]:
        """Load, erase, `change`, save and scrub. The block runs while it is still our turn.

        `loaded` has any model that is open already, by its file's `stamp`.
        """
        if not self.path.is_file():
            Recommender.load(self.path)  # says what is wrong, before a lock is made
        while True:
            with self._turn():
                found = loaded.get(stamp := self.stamp()) or Recommender.load(self.path)
                kept = self.journal.file.exists()
                gone = self.journal.erasures(adding=found.events.erased) if kept else Erasures()
                before = found.erase(gone) if (gone := gone - found.events.erased) else found
                after = change(before)
                if self.stamp() == stamp:
                    if after is not found:
                        after.save(self.path)
                    if kept and self.journal.needs_scrub():
                        self._scrub()
                    yield UpdateResult(found, before, after)
                    return
            self._notify(f"{self.path} was replaced meanwhile. Starting again from the new one.")

    def _scrub(self) -> None:
        target = self.path.resolve()
        for left in target.parent.glob(f".{glob.escape(target.name[:40])}.????????.partial"):
            left.unlink(missing_ok=True)  # a model that a kill left half written
        self.measurements.erase(self.journal.erasures(), scrub=True)
        self.journal.scrub()

    def _with_posted_items(self, model: Recommender, since: float = 0) -> Recommender:
        rows = self.journal.item_rows(since=since) if self.journal.file.exists() else []
        return model.with_items(model.events.catalogue.patched(rows)) if rows else model

    def _drop_outdated_items(self, read: Events) -> None:
        self.journal.drop_items(read.items.filter("listed")["item"], before=_listed_at(read))

    def _notify_of_erased(self, gone: Erasures, events: Events) -> int:
        if count := len(gone) and int(gone.covered(events).sum()):
            self._notify(f"Left out {count:,} event(s) of people who have been erased.")
        return count

    def _lock(self) -> Path:
        target = self.path.resolve()
        return target.with_name(f".{target.name}.lock")

    @contextmanager
    def _turn(self) -> Iterator[None]:
        lock = FileLock(self._lock())
        try:
            held = lock.acquire(timeout=0.2)
        except Timeout:
            self._notify("Waiting for an update to finish...")
            held = lock.acquire()
        with held:
            yield


def _in_order_of_statement(files: list[Events], posted: Events) -> list[Events]:
    """Put the files after the events that were posted before they were written."""
    assert posted.arrivals is not None
    early = posted.arrivals <= max((part.stated_at for part in files if len(part)), default=0)
    before, after = ([posted.take(mask)] if mask.any() else [] for mask in (early, ~early))
    return [*before, *files, *after]


def _listed_at(read: Events) -> float:
    """Return when the items' details among these events were current, or 0 if there are none."""
    if not read.items["listed"].any():
        return 0
    return read.files[-1].stat().st_mtime if read.files else time.time()


def _same(one: Events, other: Events) -> bool:
    same = one.histories is other.histories and one.conventions == other.conventions
    return same and len(one.posted) == len(other.posted) and one.items.equals(other.items)
