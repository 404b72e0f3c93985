"""Serving whichever sound model was last put at a path."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

from recsys import Journal, Recommender, RecsysError
from recsys.server.service import Service
from recsys.server.turns import version_of

_POLL_SECONDS = 0.2
_log = logging.getLogger("recsys.server")


class Follower:
    """A request reads `service` once, so that one model answers all of it."""

    def __init__(self, path: Path, journal: Journal) -> None:
        self._path, self._journal = path, journal
        self._version = version_of(path)
        self.service = self._loaded()
        self.problem: str | None = None
        """Why the file is not the model in use."""

    def refresh(self) -> None:
        if (version := version_of(self._path)) == self._version:
            return
        self._version = version
        try:
            self.service, self.problem = self._loaded(), None
        except Exception as error:  # whatever is wrong with the new model, the old one serves
            self.problem = error.cause if isinstance(error, RecsysError) else repr(error)
            _log.warning("Kept the model in use. %s", self.problem)
        else:
            _log.info("Now serving the new %s: %s.", self._path, self.size)

    @property
    def size(self) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in self.service.health().items())

    @contextmanager
    def watching(self) -> Iterator[None]:
        def watch() -> None:
            while not stopped.wait(_POLL_SECONDS):
                self.refresh()

        stopped, thread = Event(), Thread(target=watch, name="recsys-follower")
        thread.start()
        try:
            yield
        finally:
            stopped.set()
            thread.join()

    def _loaded(self) -> Service:
        service = Service(Recommender.load(self._path), self._journal)
        service.warm_up()
        return service
