import socket
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
import streamlit as st

from recsys import RecsysError
from recsys.ui import guard, launch

HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.mark.parametrize("by_streamlit", [False, True])
def test_only_the_apps_own_pages_reach_it(serving, by_streamlit):
    def ask(path, headers):
        with closing(HTTPConnection(server.url.removeprefix("http://"), timeout=120)) as connection:
            connection.request("GET", path, headers=headers)
            return connection.getresponse()

    with serving(by_streamlit=by_streamlit) as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert "frame-ancestors 'none'" in ask("/", {}).headers["Content-Security-Policy"]
        assert ask("/_stcore/stream", HANDSHAKE | {"Origin": server.url}).status == 101
        for foreign in [
            {"Origin": "http://elsewhere.test"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Host": "rebound.test", "Origin": "http://rebound.test"},
        ]:
            assert ask("/", foreign).status == 403
            assert ask("/_stcore/stream", HANDSHAKE | foreign).status == 403


@pytest.mark.parametrize("address", ["127.0.0.1", "localhost", "::1"])
def test_loopback_is_private(monkeypatch, address):
    monkeypatch.setattr(st, "get_option", {"server.address": address}.get)
    assert guard.is_private()
    assert guard.admits("[::1]:8501", None)
    assert not guard.admits("films.test:8501", None)


@pytest.mark.parametrize("address", [None, "", "0.0.0.0", "::", "192.0.2.1", "films.test"])
def test_any_other_address_is_public_but_checks_the_origin(monkeypatch, address):
    monkeypatch.setattr(st, "get_option", {"server.address": address}.get)
    assert not guard.is_private()
    assert guard.admits("films.test:8501", "http://films.test:8501")
    assert not guard.admits("films.test:8501", "http://films.test:8502")


def test_a_port_in_use_is_named(model_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(RecsysError, match=f"port {port}.*Choose another port"):
            launch.serve(model_path, port=port, browser=False)


def test_streamlit_run_has_the_same_settings():
    checkout = Path(__file__).parents[2] / ".streamlit" / "config.toml"
    assert checkout.read_text() == launch.CONFIG.read_text()
    assert launch.settings()["browser.gatherUsageStats"] is False


def test_streamlit_run_trains_when_there_is_no_model(serving, visit, data, tmp_path):
    data.ratings.head(600).write_csv(tmp_path / "small.csv")
    setup = (
        "import recsys.ui.shell as s\ns.load_ratings = lambda f=s.load_ratings: f('small.csv')\n"
    )
    with serving(tmp_path / "model.recsys", by_streamlit=True, setup=setup) as server:
        visit(server).sees("Crowd favourites")
    assert (tmp_path / "model.recsys").exists()
