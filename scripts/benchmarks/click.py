"""Time a rating click beside a one-button Streamlit page."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from recsys.ui.launch import settings

WARM_UP, CLICKS = 3, 40
_OURS = """
import sys, pathlib, recsys.ui.launch as launch
launch.serve(pathlib.Path(sys.argv[2]), port=int(sys.argv[1]), browser=False)
"""
_ONE_BUTTON = """
import sys, streamlit as st
{lifespan}
def page():
    st.session_state.clicks = st.session_state.get("clicks", 0) + st.button("Click")
    st.text(st.session_state.clicks)
st.App(page, lifespan=lifespan).run(config={config!r} | {{"server.port": int(sys.argv[1])}})
"""
_OUR_LIFESPAN = "from recsys.ui.launch import announcing; lifespan = announcing()"
_STOCK = {name: value for name, value in settings().items() if not name.startswith("runner.")}
# Timed inside the browser, from the click until the watched element's text changes.
_TIME = """([button, watched]) => new Promise((resolve) => {
    const text = () => document.querySelector(watched).textContent;
    const before = text(), start = performance.now();
    new MutationObserver((_, observer) => {
        if (text() === before) return;
        observer.disconnect();
        resolve((performance.now() - start) / 1000);
    }).observe(document.body, {subtree: true, childList: true, characterData: true});
    document.querySelector(button).click();
})"""
_STAR = ["[data-region=queue] .stars button:last-child", "[data-region=picks]"]
_BUTTON = ["[data-testid=stButton] button", "[data-testid=stText]"]
_PAGES = {
    "click": (_OURS, _STAR),
    "one_button": (_ONE_BUTTON.format(config=_STOCK, lifespan="lifespan = None"), _BUTTON),
    "tuned": (_ONE_BUTTON.format(config=settings(), lifespan=_OUR_LIFESPAN), _BUTTON),
}


def measure(model: Path) -> dict[str, float]:
    """Median seconds, taken in turns, for our `click` and for a one-button page.

    `one_button` is served as Streamlit does by default, and `tuned` as the app is.
    """
    times: dict[str, list[float]] = {name: [] for name in _PAGES}
    with sync_playwright() as playwright, ExitStack() as servers:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tabs = {name: browser.new_page() for name in _PAGES}
        for name, (code, _) in _PAGES.items():
            tabs[name].goto(servers.enter_context(_served(code, model)))
        for _turn in range(WARM_UP + CLICKS):
            for name, (_, selectors) in _PAGES.items():
                tabs[name].wait_for_selector(selectors[0], timeout=120_000)
                tabs[name].wait_for_timeout(700)  # the other page's animation ends
                times[name].append(tabs[name].evaluate(_TIME, selectors))
    return {name: median(taken[WARM_UP:]) for name, taken in times.items()}


@contextmanager
def _served(code: str, model: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    with TemporaryDirectory() as home:
        script = Path(home, "served.py")
        script.write_text(code)
        command = [sys.executable, str(script), str(address[1]), str(model)]
        root = str(Path(__file__).parents[2])
        environment = os.environ | {"RECSYS_HOME": home, "PYTHONPATH": root}
        with subprocess.Popen(command, env=environment) as server:
            try:
                while not _listening(address):
                    if server.poll() is not None:
                        raise RuntimeError("The server did not start.")
                    time.sleep(0.1)
                yield f"http://127.0.0.1:{address[1]}"
            finally:
                server.terminate()


def _listening(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0
