"""Install the project outside the checkout, and train, recommend and open the app from there.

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
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parent.parent


def install(folder: Path, source: str | None) -> Path:
    if source is None:
        subprocess.run([sys.executable, "-m", "build", "-q", "--outdir", folder, ROOT], check=True)
        source = str(next(folder.glob("*.whl")))
    venv.create(folder / "env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", str(folder / "env/bin/python"), "install", "-q"]
    subprocess.run([*pip, "--no-compile", "-c", ROOT / "constraints.txt", source], check=True)
    return folder / "env/bin/recsys"


def check(recsys: Path) -> None:
    subprocess.run([recsys, "train"], check=True)
    picks = json.loads(subprocess.check_output([recsys, "recommend", "--user", "1", "--json"]))
    assert len({pick["title"] for pick in picks}) == 10, picks
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [str(recsys), "app", "--port", str(port), "--no-browser"]
    with (
        subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as app,
        sync_playwright() as play,
    ):
        try:
            assert any(str(port) in line for line in app.stderr or ()), "the app did not start"
            page = play.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(f"http://127.0.0.1:{port}")
            expect(page.get_by_text("Shawshank").first).to_be_visible(timeout=60_000)
        finally:
            app.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="recsys café ") as scratch:
        command = install(Path(scratch), sys.argv[1] if sys.argv[1:] else None)
        os.chdir(scratch)
        os.environ.update(RECSYS_HOME=scratch)
        check(command)
    print("The installed package trains, recommends and serves the app.")
