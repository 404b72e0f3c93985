"""What outlasts a tab: a person's marks, their upload, and its training."""

import gc
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from secrets import token_urlsafe
from threading import Lock, Thread

import streamlit as st
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from recsys import Events, Profile, Recommender, RecsysError
from recsys.server.web import adding_headers
from recsys.ui.visitor import Library, Visitor

KEPT_MINUTES = 60
"""A visitor from another machine loses their desk after this long without a click."""
STAGE_SHARE = 0.22
"""How many stages a fit has is not known ahead, so each takes this much of the rest of the bar."""
_COOKIE = "recsys_desk"
_desks: dict[str, "Desk"] = {}
_lock = Lock()


@dataclass
class Training:
    """How far a fit in the background has come."""

    name: str
    stage: str = "Reading the files"
    share: float = 0.0
    stopped: bool = False
    _stages: int = 0
    _done: float = 0.0

    def report(self, stage: str, done: float) -> None:
        if self.stopped:
            raise RecsysError("Training was stopped.")
        self._stages += stage != self.stage or done < self._done
        self.stage, self._done = stage, done
        self.share = 1 - (1 - STAGE_SHARE) ** max(self._stages - 1 + min(done, 1), 0)


class Desk:
    """With a profile it is the local user's, and its upload is kept on disk beside the profiles."""

    def __init__(self, library: Library, profile: Profile | None) -> None:
        self.profile, self.home = profile, Visitor(library, profile)
        self.upload: Visitor | None = None
        self.training: Training | None = None
        self.failure: RecsysError | None = None
        self.notices: list[str] = []
        self.exploring = self.unseen = False
        self.used = time.monotonic()
        self._file = profile and profile.path.parents[1] / "uploads" / f"{profile.name}.recsys"

    @property
    def visitor(self) -> Visitor:
        return self.upload if self.exploring and self.upload else self.home

    def train(self, name: str, load: Callable[[], Events]) -> None:
        with _lock:
            if not self.training:
                self.training, self.failure = Training(name), None
                Thread(target=self._train, args=(self.training, load), daemon=True).start()

    def recall(self) -> None:
        """Open the upload that an earlier run of the app left."""
        if self._file and self._file.exists() and not (self.upload or self.training):
            library = Library(Recommender.load(self._file), "your earlier upload")
            self.upload = Visitor(library, self.profile)

    def discard(self) -> None:
        if self.training:
            self.training.stopped = True
        self.upload, self.exploring, self.unseen, self.notices = None, False, False, []
        if self._file:
            self._file.unlink(missing_ok=True)
        gc.collect()  # a model has cycles

    def _train(self, training: Training, load: Callable[[], Events]) -> None:
        try:
            events = load()
            model = Recommender.fit(events, progress=training.report)
            (library := Library(model, training.name)).warm()
            training.report("Finishing", 0)
            self.notices = [*events.notices]
            if self._file:
                self._keep(model, self._file)
            self.upload, self.unseen = Visitor(library, self.profile), True
        except RecsysError as error:
            self.failure = None if training.stopped else RecsysError(error.cause, **error.remedies)
        except Exception as error:
            self.failure = RecsysError(f"Training failed ({type(error).__name__}). See the log.")
            raise
        finally:
            self.training = None

    def _keep(self, model: Recommender, file: Path) -> None:
        with suppress(OSError):  # saving then names the cause
            file.parent.mkdir(0o700, parents=True, exist_ok=True)
        try:
            model.save(file)
        except RecsysError as error:
            self.notices.append(f"{error.cause} The model lasts only until the app stops.")


def current() -> Desk:
    """This tab's desk. A session holds only its key, so that an idle tab keeps no model alive."""
    key, library, profile = st.session_state.desk
    with _lock:
        desk = _desks[key] = _desks.get(key) or Desk(library, profile)
        desk.used = time.monotonic()
    return desk


def seat(library: Library, profile: Profile | None) -> None:
    """Give this tab the local user's desk, or with no profile, that of its browser."""
    key = "" if profile else st.context.cookies.get(_COOKIE) or token_urlsafe()
    st.session_state.desk = key, library, profile
    _start_clearing()


def clear_idle(now: float) -> None:
    with _lock:
        idle = [key for key, desk in _desks.items() if key and now - desk.used > 60 * KEPT_MINUTES]
        gone = [_desks.pop(key) for key in idle]
    while gone:
        gone.pop().discard()


@cache
def _start_clearing() -> None:
    def clear() -> None:
        while True:
            time.sleep(30)
            clear_idle(time.monotonic())

    Thread(target=clear, daemon=True).start()


@dataclass
class Cookie:
    """Middleware that gives each browser a random name, by which its desk is found again."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and _COOKIE not in HTTPConnection(scope).cookies:
            cookie = f"{_COOKIE}={token_urlsafe()}; HttpOnly; SameSite=Lax; Path=/"
            send = adding_headers(send, [(b"set-cookie", cookie.encode())])
        await self.app(scope, receive, send)
