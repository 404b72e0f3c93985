"""Install the project outside the checkout, and train, recommend, serve and open the app.

With no argument it builds and installs the wheel; otherwise what is named, such as a git URL.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parent.parent


def install(folder: Path, source: str | None) -> Path:
    if source is None:
        subprocess.run([sys.executable, "-m", "build", "-q", "--outdir", folder, ROOT], check=True)
        source = f"{next(folder.glob('*.whl'))}[serve]"
    venv.create(folder / "env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", str(folder / "env/bin/python"), "install", "-q"]
    subprocess.run([*pip, "--no-compile", "-c", ROOT / "constraints.txt", source], check=True)
    return folder / "env/bin/recsys"


def check(recsys: Path) -> None:
    subprocess.run([recsys, "train"], check=True)
    picks = json.loads(subprocess.check_output([recsys, "recommend", "--user", "1", "--json"]))
    assert len({pick["title"] for pick in picks}) == 10, picks
    with listening(recsys, "serve") as address, urlopen(f"{address}/recommend?user=1") as answer:
        served = json.load(answer)["items"]
    assert [pick["item"] for pick in served] == [pick["item"] for pick in picks], served
    with listening(recsys, "app", "--no-browser") as address, sync_playwright() as play:
        page = play.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(address)
        expect(page.get_by_text("Shawshank").first).to_be_visible(timeout=120_000)


@contextmanager
def listening(recsys: Path, *words: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    with subprocess.Popen(
        [recsys, *words, "--port", port], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            assert any(port in line for line in server.stderr or ()), f"{words[0]} did not start"
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="recsys café ") as scratch:
        command = install(Path(scratch), sys.argv[1] if sys.argv[1:] else None)
        os.chdir(scratch)
        os.environ.update(RECSYS_HOME=scratch)
        check(command)
    print("The installed package trains, recommends, serves lists and opens the app.")
