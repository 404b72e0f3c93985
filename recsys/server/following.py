"""Serving whichever sound model was last put at a path."""

import logging
from collections.abc import Callable
from contextlib import suppress

from recsys import Journal, ModelStore, Recommender, RecsysError
from recsys.production.live import Live

_log = logging.getLogger("recsys.server")


class Follower:
    """A request reads `live` once, so that one model answers all of it.

    `prepare` is given each model before it serves, and raises if it must not.
    """

    def __init__(
        self, store: ModelStore, journal: Journal, prepare: Callable[[Live], None]
    ) -> None:
        self._store, self._journal, self._prepare = store, journal, prepare
        self._stamp = store.stamp()
        self._load()
        self.problem: str | None = None
        """Why the file is not the model in use."""

    def refresh(self) -> None:
        if (stamp := self._store.stamp()) == self._stamp:
            return
        self._stamp = stamp
        try:
            self._load()
        except Exception as error:  # whatever is wrong with the new model, the old one serves
            self.problem = cause_of(error)
            _log.warning("Kept the model in use. %s", self.problem)
        else:
            self.problem = None
            _log.info("Now serving the new %s.", self)

    @property
    def size(self) -> dict[str, int]:
        events = self.live.now().model.events
        return {"events": len(events), "users": events.shape[0], "items": events.shape[1]}

    def __str__(self) -> str:
        size = ", ".join(f"{count:,} {name}" for name, count in self.size.items())
        return f"{self._store.path} ({size})"

    def _load(self) -> None:
        path = self._store.path
        model = Recommender.load(path)
        if self._journal is self._store.journal:  # and not another model's, as in a test
            with suppress(Journal.Damaged):
                self._journal.file.check()
                self._journal.restore(like=model.events)
        live, written = Live(model, self._journal, self._store.name()), path.stat().st_mtime
        self._prepare(live)
        self.live, self.written = live, written


def cause_of(error: Exception) -> str:
    return error.cause if isinstance(error, RecsysError) else repr(error)
