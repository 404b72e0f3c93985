"""The session state that outlasts a tab: a person's marks, their upload, and its training."""

import gc
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from secrets import token_hex, token_urlsafe
from threading import Lock, Thread
from typing import Any

import streamlit as st
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from recsys import Events, Profile, Recommender, RecsysError, Upload
from recsys.progress import Progress
from recsys.server.web import adding_headers
from recsys.ui import jobs
from recsys.ui.user_state import LoadedModel, ServedModel, UserState

KEPT_MINUTES = 60
"""Someone on another machine loses their session after this long without a click."""
_COOKIE = "recsys_session"
_sessions: dict[str, "Session"] = {}
_lock = Lock()


@dataclass
class ChosenFile:
    """A file on the Your data page, and what its controls have been set to."""

    upload: Upload
    choices: dict[str, Any] = field(default_factory=dict)
    key: str = field(default_factory=lambda: token_hex(4))


class Session:
    """With a profile it is the local user's, and its upload is kept on disk beside the profiles."""

    def __init__(self, loaded: LoadedModel, profile: Profile | None) -> None:
        self.profile, self.home = profile, UserState(loaded, profile)
        self.files: dict[str, ChosenFile] = {}
        """The `events` and the `items` to train on. They stay, so that a guess can be corrected."""
        self.training: jobs.Job | None = None
        """The latest, until the files or their controls change."""
        self.upload: UserState | None = None
        self.notices: list[str] = []
        self.exploring = False
        self.news = ""
        """How the training ended, for every page to say until Your data has been seen."""
        self.used = time.monotonic()
        self._file = profile and profile.path.parents[1] / "uploads" / f"{profile.name}.recsys"
        self._unfinished = self._file and self._file.with_suffix(".training")
        self.cut_off = ""
        """The file that an earlier run of the app was training on when it stopped."""
        with suppress(OSError):
            if self._unfinished:
                self.cut_off = self._unfinished.read_text("utf-8", "replace")
                self.news = "cut off"
                self._unfinished.unlink()

    @property
    def me(self) -> UserState:
        return self.upload if self.exploring and self.upload else self.home

    @property
    def busy(self) -> bool:
        return bool(self.training and self.training.running)

    def train(self, name: str, load: Callable[[], Events]) -> None:
        with _lock:
            if not self.busy:
                self.news = self.cut_off = ""
                self.training = jobs.Job(f"Training on {name}", partial(self._train, name, load))

    def forget_failure(self) -> None:
        if not self.busy:
            self.training, self.cut_off = None, ""

    def recall(self) -> None:
        """Open the upload that an earlier run of the app left."""
        if self._file and self._file.exists() and not (self.upload or self.busy):
            loaded = LoadedModel(Recommender.load(self._file), "your earlier upload")
            self.upload = UserState(loaded, self.profile)

    def discard(self) -> None:
        if self.training:
            self.training.stopped = True
        self._replace_upload(None)
        self.exploring, self.news, self.notices, self.files = False, "", [], {}
        self.forget_failure()
        if self._file:
            self._file.unlink(missing_ok=True)
        gc.collect()  # a model has cycles

    def _replace_upload(self, upload: UserState | None) -> None:
        if self.upload and (evaluation := self.upload.loaded.evaluation):
            evaluation.stopped = True
        self.upload = upload

    def _train(self, name: str, load: Callable[[], Events], progress: Progress) -> None:
        with suppress(OSError):  # saving the model then names the cause
            if self._unfinished:
                self._unfinished.parent.mkdir(0o700, parents=True, exist_ok=True)
                self._unfinished.write_text(name, "utf-8", "replace")
        try:
            progress("Reading the files", 0)
            events = load()
            model = Recommender.fit(events, progress=progress)
            (loaded := LoadedModel(model, name, own_files=bool(self.profile))).warm(progress)
            progress("Finishing", 0)
            self.notices = [*events.notices, *self._keep(model)]
            self._replace_upload(UserState(loaded, self.profile))
            self.news = "ready"
        except Exception:
            self.news = "failed"
            raise
        finally:
            with suppress(OSError):
                if self._unfinished and (self.news == "ready" or not jobs.closing.is_set()):
                    self._unfinished.unlink()

    def _keep(self, model: Recommender) -> list[str]:
        """Save the local user's model, or say why that failed."""
        try:
            if self._file:
                model.save(self._file)
        except RecsysError as error:
            return [f"{error.cause} The model lasts only until the app stops."]
        return []


def current(refresh: bool = False) -> Session:
    """This tab's session. A tab holds only its key, so that an idle one keeps no model alive.

    With `refresh`, it first catches up with the model's file and journal.
    """
    key, served, profile = st.session_state.session
    loaded = served.current() if refresh else served.loaded
    with _lock:
        session = _sessions[key] = _sessions.get(key) or Session(loaded, profile)
        session.used = time.monotonic()
    if refresh and session.home.loaded is not loaded:
        session.home.move_to(loaded)
    return session


def join(served: ServedModel, profile: Profile | None) -> None:
    """Give this tab the local user's session, or with no profile, that of its browser."""
    key = "" if profile else st.context.cookies.get(_COOKIE) or token_urlsafe()
    st.session_state.session = key, served, profile
    _start_clearing()


def clear_idle(now: float) -> None:
    with _lock:
        idle = [key for key, one in _sessions.items() if key and now - one.used > 60 * KEPT_MINUTES]
        gone = [_sessions.pop(key) for key in idle]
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
    """Middleware that gives each browser a random name, by which its session is found again."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and _COOKIE not in HTTPConnection(scope).cookies:
            cookie = f"{_COOKIE}={token_urlsafe()}; HttpOnly; SameSite=Lax; Path=/"
            send = adding_headers(send, [(b"set-cookie", cookie.encode())])
        await self.app(scope, receive, send)
