"""The session state that outlasts a tab: a person's marks, their models, and any training."""

import gc
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from secrets import token_hex, token_urlsafe
from threading import Lock, RLock, Thread
from typing import Any

import streamlit as st
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from recsys import Events, Ledger, Profile, Recommender, RecsysError, Upload
from recsys.errors import worded
from recsys.progress import Progress
from recsys.server.web import adding_headers
from recsys.ui import jobs
from recsys.ui.library import Library, TrainedModel
from recsys.ui.user_state import LoadedModel, ServedModel, UserState

KEPT_MINUTES = 60
"""Someone on another machine loses their session after this long without a click."""
MOST_IN_MEMORY = 3
"""Someone on another machine may have this many models at a time."""
FULL_CATALOGUE = "ml-32m"
"""This is the set's name, and the key of the model that is trained on it."""
_COOKIE = "recsys_session"
_sessions: dict[str, "Session"] = {}
_lock = Lock()


@dataclass
class ChosenFile:
    """A file on the Your data page, and what its controls have been set to."""

    upload: Upload
    choices: dict[str, Any] = field(default_factory=dict)
    key: str = field(default_factory=lambda: token_hex(4))
    """A file of events gives this key to its model, so only a correction replaces a model."""
    trained: bool = False
    reading: tuple[object, list[str] | RecsysError] | None = None
    """The options with which the file was last read, and what the reader said."""


class Session:
    """With a profile it is the local user's, and its models are kept beside the profiles."""

    def __init__(self, loaded: LoadedModel, profile: Profile | None) -> None:
        self.profile, self._marks = profile, profile or Profile()
        self.me = self.home = UserState(loaded, self._marks)
        """`me` is the person under the model that is shown, and `home` under the app's own."""
        folder = profile.path.parents[1] / "uploads" / f"{profile.name}" if profile else None
        self.library = Library(folder)
        self.shown: TrainedModel | None = None
        self.data = ""
        """The name that addresses give to the model that is shown. The app's own has none."""
        self.files: dict[str, ChosenFile] = {}
        """The `events` and the `items` to train on. They stay, so that a guess can be corrected."""
        self.training: jobs.Job | None = None
        """This is the latest training, until the files or their controls change."""
        self.used, self._turn = time.monotonic(), RLock()
        self.cut_off = self.library.read("training")
        """The `key` and `name` of what an earlier run of the app was training when it stopped."""
        self.library.write("training")
        self.training_key = self.cut_off.get("key", "")
        self.news = "cut off" if self.cut_off else ""
        """How the training ended, for every page to say until Your data has been seen."""
        earlier = self.library.read("shown")
        if earlier.get("over") == self._home_stamp():
            with suppress(RecsysError):  # Explore it then names the cause
                self.show(earlier.get("key", ""))

    @property
    def busy(self) -> bool:
        return bool(self.training and self.training.running)

    def show(self, key: str) -> None:
        """Put a model of the library on every page, or with no such `key`, the app's own.

        The choice outlasts a restart, unless the app is then given another model of its own.
        """
        with self._turn:
            trained = self.library.models.get(key)
            if trained and not trained.state:
                loaded = LoadedModel(Recommender.load(self.library.path(key)), trained.name)
                trained.state = UserState(loaded, self._marks)
                jobs.Job("Starting", loaded.warm)
            self.shown, self.me = trained, (trained and trained.state) or self.home
            is_edition = key == FULL_CATALOGUE and self.me.loaded.extends(self.home.loaded)
            self.data = key if trained and not is_edition else ""
            self.library.write(
                "shown", **{"key": key, "over": self._home_stamp()} if trained else {}
            )

    def train(
        self,
        key: str,
        name: str,
        load: Callable[[Progress], Events],
        then: Callable[[], object] = lambda: None,
        control: Callable[[str], str | None] = lambda option: None,
    ) -> None:
        """Train in the background on what `load` gives, and `then` tidy up if that succeeds.

        The reader's notices name each option by its `control`.
        """
        with self._turn:
            others = self.library.models.keys() - {key}
            if not self.profile and len(others) >= MOST_IN_MEMORY:
                raise RecsysError(f"You have {len(others)} models already. Discard one first.")
            if not self.busy:
                self.news, self.cut_off, self.training_key = "", {}, key
                work = partial(self._train, key, name, load, then, control)
                self.training = jobs.Job(f"Training on {name}", work)

    def forget_failure(self) -> None:
        if not self.busy:
            self.training, self.cut_off = None, {}

    def discard(self, key: str) -> None:
        """Delete a model, and forget the files that it was trained on."""
        with self._turn:
            if self.training and self.training_key == key:
                self.training.stopped = True
            if self.shown and self.shown.key == key:
                self.show("")
            if (events := self.files.get("events")) and events.key == key:
                self.files = {}
            self.library.remove(key)
            self.forget_failure()
        gc.collect()  # a model has cycles

    def close(self) -> None:
        for key in {*self.library.models, self.training_key}:
            self.discard(key)

    def _home_stamp(self) -> str:
        with suppress(OSError):
            if path := self.home.loaded.path:
                return f"{path.resolve()} {path.stat().st_mtime_ns}"
        return ""

    def _train(
        self,
        key: str,
        name: str,
        load: Callable[[Progress], Events],
        then: Callable[[], object],
        control: Callable[[str], str | None],
        progress: Progress,
    ) -> None:
        self.library.write("training", key=key, name=name)
        news = "failed"
        try:
            progress("Reading the files", 0)
            events = load(progress)
            model = Recommender.fit(events, progress=progress)
            (loaded := LoadedModel(model, name, own_files=bool(self.profile))).warm(progress)
            progress("Finishing", 0)
            notices = [worded(notice, control) for notice in events.notices]
            self._take_in(TrainedModel(key, name, notices, state=UserState(loaded, self._marks)))
            then()
            news = "switched" if key == FULL_CATALOGUE else "ready"
        finally:
            self.news = news
            if news != "failed" or not jobs.closing.is_set():
                self.library.write("training")

    def _take_in(self, trained: TrainedModel) -> None:
        """Keep a new model. It takes over from the one that it corrects or enlarges."""
        new = trained.state
        assert new
        earlier = self.library.models.get(trained.key)
        corrected = earlier and earlier.state
        old = self.me if trained.key == FULL_CATALOGUE else corrected
        if old:
            with old:
                new.friends = {x: Ledger(new.model, one.profile) for x, one in old.friends.items()}
                if corrected and new.loaded.item_column == old.loaded.item_column:
                    with suppress(RecsysError):  # as a rule the marks count already
                        new.ledger.carry_over(old.ledger)
        self.library.add(trained, new.model)
        if old is self.me:
            self.show(trained.key)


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
        gone.pop().close()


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
