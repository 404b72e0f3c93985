import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import pytest
from starlette.testclient import TestClient

from recsys import ModelStore, Recommender
from recsys.options.serving import ServingOptions
from recsys.server.routes import application
from recsys.server.service import Service
from tests import planted

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def shop_model():
    """Films with prices. Every third is sold out."""
    ratings, catalogue = planted.films(users=120, items=60)
    row = pl.int_range(pl.len())
    catalogue = catalogue.with_columns(price=row, in_stock=row % 3 > 0)
    return Recommender.fit(ratings, items=catalogue, rank=2)


@pytest.fixture
def model_path(shop_model, tmp_path):
    shop_model.save(tmp_path / "model.recsys")
    return tmp_path / "model.recsys"


@pytest.fixture
def store(model_path):
    with ModelStore(model_path) as store:
        yield store


@pytest.fixture
def journal(store):
    return store.journal


@pytest.fixture
def connect(model_path):
    """Starts a service in this process. The test does its upkeep, through `client.service`."""
    with ExitStack() as stack:

        def connect(model=model_path, **options):
            service = Service(stack.enter_context(ModelStore(model)), ServingOptions(**options))
            client = TestClient(application(service)[0], base_url="http://127.0.0.1:8000")
            client.service = service
            return stack.enter_context(client)

        yield connect


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def start(tmp_path):
    """Starts `recsys` in the test's folder, with the tests' own compiled kernels."""
    started = []
    environment = {name: value for name, value in os.environ.items() if name != "RECSYS_HOME"}

    def start(*words):
        process = subprocess.Popen(
            [sys.executable, "-m", "recsys", *map(str, words)],
            cwd=tmp_path,
            env=environment | {"PYTHONPATH": str(ROOT)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def serve(start):
    def serve(*words):
        server = start("serve", "--port", 0, *words)
        line = server.stderr.readline() + server.stderr.readline()
        found = re.search(r"at (http://\S+)", line)
        assert found, line + server.stderr.read()
        server.url = found[1]
        return server

    return serve


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in this process, in the test's folder."""
    from typer.testing import CliRunner

    from recsys.cli.main import app

    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
