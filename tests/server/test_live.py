"""The real service, in its own process."""

import json
import re
import signal
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from threading import Event

import httpx
import polars as pl
import psutil
import pytest

from recsys import Recommender, RecsysError
from recsys.server.running import serve as serve_here
from recsys.server.web import listener
from tests.waiting import until

TOKEN = "0123456789abcdef"


def test_no_event_is_lost_or_doubled_by_updates_a_new_model_and_a_kill(
    serve, start, run, shop_model, model_path
):
    server, killed = serve(), Event()
    acknowledged, unanswered = [], []

    def shopper(user):
        """Each event's weight is its serial number."""
        with httpx.Client(base_url=server.url, timeout=300, trust_env=False) as client:
            for serial in count(2):
                item = f"i{serial % 64}"  # the last four are unknown
                event = {"user": user, "item": item, "rating": 4, "weight": serial, "id": serial}
                try:
                    unanswered.append(event)
                    client.post("/events", json=[event]).raise_for_status()
                    acknowledged.append(event)
                    unanswered.remove(event)
                    picks = client.get("/recommend", params={"user": user, "n": 60})
                except httpx.TransportError:
                    assert killed.is_set()
                    return
                assert item not in [row["item"] for row in picks.raise_for_status().json()["items"]]
                time.sleep(0.1)

    def served():
        return httpx.get(f"{server.url}/health", timeout=300, trust_env=False).json()["events"]

    def more_arrive():
        before = len(acknowledged)
        until(lambda: len(acknowledged) > before + 8 or any(s.done() for s in shoppers))

    with ThreadPoolExecutor() as pool:
        shoppers = [pool.submit(shopper, user) for user in ("u1", "u2", "new", "newer")]
        try:
            more_arrive()
            run("update")
            until(lambda: served() > len(shop_model.events))
            shop_model.save(model_path)  # as a plain `train` would
            until(lambda: served() == len(shop_model.events))
            more_arrive()
            other = start("update", "--trim")
            while other.poll() is None and len(acknowledged) < 60:
                run("update", "--trim")
                more_arrive()
        finally:
            killed.set()
            server.kill()
    for done in shoppers:
        done.result()
    assert other.wait() == 0, other.stderr.read()

    # The clients cannot know what became of their last events, so they send them again.
    server = serve()
    httpx.post(f"{server.url}/events", json=unanswered, timeout=300, trust_env=False)
    sent = Counter((e["user"], e["item"], e["weight"]) for e in acknowledged + unanswered)
    assert json.loads(run("update", "--json").stdout)["events"] == len(shop_model.events) + len(
        sent
    )
    held = Recommender.load(model_path).events.frame().filter(pl.col("weight") > 1)
    assert Counter(held.select("user", "item", "weight").rows()) == sent
    assert "Nothing is new" in run("update").stdout


def test_an_address_too_long_for_one_read_is_told_to_be_a_post(serve, model_path):
    with closing(HTTPConnection("127.0.0.1", httpx.URL(serve().url).port, timeout=300)) as client:
        client.request("GET", f"/recommend?{'exclude=1234567&' * 40_000}")
        assert b"Use POST" in client.getresponse().read()


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads Linux's peak memory")
def test_a_nested_condition_does_not_double_with_each_level(serve, model_path):
    server = serve()

    def peak_megabytes_after(depth):
        where = "(" * depth + "in_stock" + " between true and true)" * depth
        with httpx.Client(base_url=server.url, timeout=300, trust_env=False) as client:
            client.get("/recommend", params={"user": "u1", "where": where}).raise_for_status()
        status = Path(f"/proc/{server.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024

    shallow = peak_megabytes_after(1)
    assert peak_megabytes_after(16) < shallow + 500


def test_workers_share_all_and_finish_their_requests_when_stopped(serve, model_path, tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    server = serve("--token-file", "token", "--workers", 2)
    assert server.url.startswith("http://127.0.0.1:")
    apart = httpx.Limits(max_keepalive_connections=0)  # so that either worker may answer
    with httpx.Client(base_url=server.url, timeout=300, trust_env=False, limits=apart) as client:
        assert client.get("/recommend").status_code == 401
        client.headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        assert client.post("/events", content=iter([b" " * 2**16] * 17)).status_code == 413
        for user in range(20):
            assert client.post("/events", json=[{"user": user, "item": "i1"}]).status_code == 200
            assert client.get(f"/recommend?user={user}").json()["known_user"]
        assert "recsys_users_total 20.0" in client.get("/metrics").text

    body = b'[{"user": "late", "item": "i1"}]'
    head = f"Host: x\r\nAuthorization: Bearer {TOKEN}\r\nContent-Type: application/json\r\n"
    head += f"Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), 300) as slow:
        slow.sendall(f"POST /events HTTP/1.1\r\n{head}".encode())
        assert b" 100 " in slow.recv(1000)
        workers = psutil.Process(server.pid).children()
        server.send_signal(signal.SIGTERM)
        until(
            lambda: (
                not all(worker.is_running() and worker.status() != "zombie" for worker in workers)
            )
        )
        slow.sendall(body)
        assert b" 200 " in slow.recv(1000)
    assert server.communicate() == ("", "")
    assert server.returncode == 0
    assert [file.name for file in tmp_path.glob("*.journal*")] == ["model.recsys.journal"]


def test_a_worker_that_cannot_be_replaced_yet_stops_no_other(serve, model_path):
    server, sound = serve("--workers", 2), model_path.read_bytes()

    def told(words):
        assert any(words in line for line in server.stderr)

    def replace_model(content):
        model_path.with_name("next").write_bytes(content)
        model_path.with_name("next").replace(model_path)

    replace_model(sound[:1000])
    children = psutil.Process(server.pid).children()
    next(child for child in children if "spawn_main" in " ".join(child.cmdline())).kill()
    told("the others go on")
    with httpx.Client(base_url=server.url, timeout=300, trust_env=False) as client:
        assert client.get("/recommend?user=u1").json()["known_user"]
        assert client.get("/health").json()["status"] == "stale"
    replace_model(sound)
    told("2 of 2 workers are serving")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "shop.test"])
def test_any_address_but_loopback_needs_a_token(tmp_path, host):
    with pytest.raises(RecsysError, match="needs a token"):
        serve_here(tmp_path / "none", host=host)


@pytest.mark.parametrize("token", ["", "short", f"{TOKEN}\nmore"])
def test_a_weak_token_is_refused(tmp_path, token):
    with pytest.raises(RecsysError, match="at least 16"):
        serve_here(tmp_path / "none", token=token)


def test_a_port_in_use_is_named(model_path):
    with listener("127.0.0.1", 0) as taken, pytest.raises(RecsysError, match="Choose another port"):
        serve_here(model_path, port=taken.getsockname()[1])
