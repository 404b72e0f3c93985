"""What we assume of other libraries, on their oldest versions and on Windows."""

import gc
import signal
import sys
import tomllib
from pathlib import Path

import pytest
import uvicorn
from packaging.requirements import Requirement

from recsys.cli import main
from recsys.options.serving import ServingOptions
from recsys.server import running


@pytest.mark.parametrize(("name", "too_old"), [("chardet", "7.1"), ("anyio", "4.1")])
def test_versions_that_lack_what_we_call_are_refused(name, too_old):
    """`include_encodings` came in chardet 7.2, and a limiter made outside a loop in anyio 4.2."""
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    lists = [project["dependencies"], *project["optional-dependencies"].values()]
    wanted = [Requirement(line) for lines in lists for line in lines if line.startswith(name)]
    assert wanted
    assert not any(too_old in requirement.specifier for requirement in wanted)


@pytest.fixture
def process_untouched(monkeypatch):
    for module, name in [(signal, "signal"), (gc, "freeze"), (gc, "set_threshold")]:
        monkeypatch.setattr(module, name, lambda *given: None)
    monkeypatch.setattr(sys, "setswitchinterval", lambda seconds: None)


def test_a_quoted_glob_is_left_to_the_reader_on_windows(monkeypatch, process_untouched):
    given = {}
    monkeypatch.setattr(main, "app", lambda **named: given.update(named))
    main.main()
    assert given["windows_expand_args"] is False


def test_uvicorn_is_told_of_workers_as_it_picks_its_loop_on_windows_by_that(
    model_path, monkeypatch, process_untouched
):
    configs = []
    monkeypatch.setattr(
        uvicorn.Server, "run", lambda server, sockets: configs.append(server.config)
    )
    running._work(model_path, ServingOptions(workers=2), None, lambda api, served: None)
    assert configs[0].use_subprocess
