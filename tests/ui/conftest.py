"""Small models, servers on loopback, and tabs in the system's Chromium."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from recsys import Recommender, load_ratings

ROOT = Path(__file__).parents[2]
TIMEOUT_SECONDS = 60
"""Seconds. A step may have to wait for a training that compiles its kernels."""
LAPTOP = {"width": 1280, "height": 800}
# Both of Streamlit's address look-ups are stubbed, and leave a trace.
STUBS = """
import sys, pathlib, streamlit.net_util as net
net.get_internal_ip = net.get_external_ip = lambda: print("LOOKED UP", flush=True)
"""
SERVE = """
import recsys.ui.launch
port = int(sys.argv[2]) or free_port()
recsys.ui.launch.serve(pathlib.Path(sys.argv[1]), port=port, browser=False)
"""
STREAMLIT_RUN = f"""
import streamlit.web.cli
streamlit.web.cli.main(["run", {str(ROOT / "app.py")!r}, "--server.port", str(free_port())])
"""
FREE_PORT = """
import socket
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]
"""


@pytest.fixture(scope="session")
def data():
    rng, users, items = np.random.default_rng(0), 120, 70
    values = 3.2 + 0.8 * rng.normal(size=(users, 2)) @ rng.normal(size=(2, items))
    values = np.clip(np.round(2 * (values + rng.normal(0, 0.3, values.shape))) / 2, 0.5, 5)
    user, item = np.nonzero(rng.random(values.shape) < 0.5)
    awkward = ["M*A*S*H (1970)", "<b>Bold</b> (2001)", "$9.99 and $5", "[a](x) ![b](y) :smile:"]
    named = [*awkward, "Hamlet (1948)", "Hamlet (1996)", "Casablanca (1942)", "Thing, The (1982)"]
    named += ["Léon (1994)", "WALL·E (2008)", "Borat: Cultural Learnings of America (2006)"]
    named += ["Birdman: Or (The Unexpected Virtue of Ignorance) (2014)"]
    parts = product(
        ["Black", "Gold", "Moon", "Rain", "Wind", "Fire"],
        [
            "bird",
            "fall",
            "mill",
            "stone",
            "wood",
            "song",
            "gate",
            "field",
            "house",
            "water",
            "light",
        ],
    )
    names = zip(range(len(named), items), parts, strict=False)
    titles = named + [f"The {first}{last} ({1940 + k})" for k, (first, last) in names]
    genres = [("Comedy", "Drama", "Horror")[k % 3] for k in range(items)]
    return SimpleNamespace(
        ratings=pl.DataFrame({"user": user, "item": item, "rating": values[user, item]}),
        items=pl.DataFrame({"item": range(items), "title": titles, "genres": genres}).with_columns(
            imdb=pl.col("item") + 100
        ),
        awkward=awkward,
    )


@pytest.fixture(scope="session")
def model_path(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.recsys"
    Recommender.fit(load_ratings(data.ratings, items=data.items)).save(path)
    return path


@pytest.fixture(scope="session")
def mirror(tmp_path_factory):
    """A folder that is served on loopback, and which every app is given in place of GroupLens."""
    folder, asked = tmp_path_factory.mktemp("mirror"), []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield SimpleNamespace(folder=folder, asked=asked, url=url)
        server.shutdown()


@pytest.fixture(scope="session")
def serving(model_path, mirror, tmp_path_factory):
    """Runs the app in another process, away from the checkout."""

    @contextmanager
    def serve(model=model_path, *, home=None, port=0, by_streamlit=False, setup="", **environment):
        home = home or tmp_path_factory.mktemp("home")
        log = tmp_path_factory.mktemp("server") / "log"
        code = STUBS + FREE_PORT + setup + (STREAMLIT_RUN if by_streamlit else SERVE)
        environment |= {"RECSYS_HOME": str(home), "PYTHONPATH": str(ROOT)}
        environment |= {"RECSYS_MIRROR": mirror.url}
        with log.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, "-c", code, model, str(port)],
                cwd=model.parent,
                env=os.environ | environment,
                stdout=output,
                stderr=output,
            )
        try:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not (url := re.search(r"The app is at (\S+) ", log.read_text())):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield SimpleNamespace(url=url[1], home=home, process=process)
        finally:
            process.kill()
            process.wait()
        assert not re.search("LOOKED UP|Traceback", log.read_text()), log.read_text()

    return serve


@pytest.fixture(scope="session")
def public_server(serving):
    """On loopback, but told that it is not, so that browsers share nothing."""
    setup = "import recsys.ui.shell\nrecsys.ui.shell.is_private = lambda: False\n"
    with serving(setup=setup) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    expect.set_options(timeout=TIMEOUT_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


class Tab:
    """One page of a browser."""

    def __init__(self, page, allowed):
        self.allowed = allowed
        self.page, self.toast = page, page.locator(".toast")
        self.picks = page.locator("[data-region=picks] .card .title")
        self.marks = page.locator("[data-region=marks] .row")

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).first.click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def open(self, name):
        self.follow(name)
        expect(self.page.locator("h1")).to_have_text(name)
        self.rest()

    def rest(self):
        expect(self.page.locator("[data-test-script-state=notRunning]")).to_be_attached()

    def keeps_the_keyboard(self):
        expect(self.page.locator("body :focus:not(:disabled)")).to_have_count(1)

    def scrolled(self):
        return self.page.get_by_test_id("stMain").evaluate("main => main.scrollTop")

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def stars(self, title):
        return self.page.get_by_role("group", name=f"Rate {title}").first

    def rate(self, title, stars):
        self.page.get_by_role("searchbox").fill(title)
        expect(self.page.locator("aside").get_by_text("Skip")).to_have_count(0)
        name = "1 star" if stars == 1 else f"{stars} stars"
        self.press(name, self.page.locator("aside").get_by_role("group", name=title))
        expect(self.toast).to_contain_text(re.compile(f"{re.escape(title)}.*: rated {stars}Undo"))

    def upload(self, name, text, at=0):
        self.upload_all({name: text}, at)

    def upload_all(self, texts, at=0):
        files = [
            {"name": name, "mimeType": "text/csv", "buffer": x if type(x) is bytes else x.encode()}
            for name, x in texts.items()
        ]
        self.page.locator("input[type=file]").nth(at).set_input_files(files)

    def choose(self, control, option):
        self.rest()
        (box := self.page.get_by_role("combobox", name=control)).hover()
        # Scrolling closes the list, and is reported only with the next frame.
        self.page.evaluate("new Promise(requestAnimationFrame)")
        box.click()
        self.page.get_by_role("option", name=option, exact=True).click(timeout=10_000)

    def download(self, name):
        with self.page.expect_download() as download:
            self.press(name)
        return download.value.path()


@pytest.fixture
def visit(browser):
    """Opens tabs. None may raise an error, or so much as try to reach another site."""
    faults = []

    def open_tab(server, path="", beside=None, **device):
        """A new browser, or another tab `beside` one that is open."""
        device = {"viewport": LAPTOP} | device
        context = (
            beside.page.context if beside else stack.enter_context(browser.new_context(**device))
        )
        page = context.new_page()
        page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        own = [server.url, "data:", "blob:"]
        page.on("request", lambda sent: sent.url.startswith((*own,)) or faults.append(sent.url))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(f"{server.url}/{path}")
        expect(page.locator("h1")).to_be_visible()
        (tab := Tab(page, own)).rest()
        return tab

    with ExitStack() as stack:
        yield open_tab
    assert not faults
