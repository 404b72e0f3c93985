"""Time a rating click beside a one-button Streamlit page."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

WARM_UP, CLICKS = 3, 20
_OURS = """
import sys, pathlib, recsys.ui.launch as launch
launch.serve(pathlib.Path(sys.argv[2]), port=int(sys.argv[1]), browser=False)
"""
_ONE_BUTTON = """
import sys, streamlit as st, recsys.ui.launch as launch
def page():
    st.session_state.clicks = st.session_state.get("clicks", 0) + st.button("Click")
    st.text(st.session_state.clicks)
st.App(page).run(config=launch.settings() | {"server.port": int(sys.argv[1])})
"""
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
_TARGETS = {
    "click": ("[data-region=queue] .stars button:last-child", "[data-region=picks]"),
    "one_button": ("[data-testid=stButton] button", "[data-testid=stText]"),
}


def measure(model: Path) -> dict[str, float]:
    """Median seconds for our `click` and for `one_button`, taken in turns with equal settings."""
    times: dict[str, list[float]] = {name: [] for name in _TARGETS}
    with (
        _served(_OURS, model) as ours,
        _served(_ONE_BUTTON, model) as plain,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        pages = {name: browser.new_page() for name in _TARGETS}
        for page, url in zip(pages.values(), (ours, plain), strict=True):
            page.goto(url)
        for _ in range(WARM_UP + CLICKS):
            for name, page in pages.items():
                page.wait_for_selector(_TARGETS[name][1], timeout=120_000)
                page.wait_for_timeout(700)  # the other page's animation ends
                times[name].append(page.evaluate(_TIME, _TARGETS[name]))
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


if __name__ == "__main__":
    print(measure(Path(sys.argv[1])))
