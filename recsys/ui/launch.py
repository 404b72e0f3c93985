"""Starting the server with the package's own settings, from any directory."""

import signal
import sys
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from threading import Thread
from typing import Any

import streamlit as st
from starlette.middleware import Middleware

from recsys import Profile
from recsys.server.web import listener, url_of
from recsys.ui import guard, jobs, pictures, sessions
from recsys.ui.shell import script, shared

CONFIG = Path(__file__).with_name("config.toml")
ROUTES = pictures.ROUTES
MIDDLEWARE = [*guard.MIDDLEWARE, Middleware(sessions.Cookie)]


def serve(
    model: Path,
    *,
    host: str = "127.0.0.1",
    port: int | None = None,
    browser: bool = True,
    profile: str = "me",
) -> None:
    """Run the app until it is interrupted. With no `port`, take the first free one from 8501."""
    listener(host, port or 0).close()
    shared(model)  # a damaged file is reported in the terminal
    chosen = {"server.address": host} | ({"server.port": port} if port else {})
    page = script(model, Profile(profile))
    app = st.App(page, routes=ROUTES, middleware=MIDDLEWARE, lifespan=announcing(browser))
    try:
        app.run(config=settings() | chosen)
    except KeyboardInterrupt:
        # A job may need a moment to stop. Another Ctrl-C ends that wait, without a traceback.
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def settings() -> dict[str, Any]:
    sections = tomllib.loads(CONFIG.read_text("utf-8"))
    return {f"{name}.{key}": x for name, part in sections.items() for key, x in part.items()}


def announcing(browser: bool = False) -> Callable[[st.App], AbstractAsyncContextManager[None]]:
    """A lifespan that gives the address once the port is settled, and stops the jobs at the end."""

    @asynccontextmanager
    async def lifespan(_: st.App) -> AsyncIterator[None]:
        url = url_of(st.get_option("server.address"), st.get_option("server.port"))
        print(f"The app is at {url} (Ctrl-C stops it).", file=sys.stderr, flush=True)
        if browser:
            Thread(target=webbrowser.open, args=[url], daemon=True).start()
        yield
        jobs.closing.set()

    return lifespan
