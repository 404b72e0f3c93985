"""The service against an empty endpoint of its own, and `update` against training again."""

import json
import random
import selectors
import shutil
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import numpy as np
import polars as pl
import psutil

from benchmarks.measure import RECSYS, Split, command, in_turns, print_markdown, timer
from recsys import Events, Recommender, evaluate

CLIENTS, ROUNDS = 8, 5
LOOPBACK = "127.0.0.1"
KEPT_BACK, KEPT_WHOLE = 0.05, 0.01
"""The shares of the events, and of the users and items, that `update` is given."""
A_NIGHT = 0.01
"""The share of the events that the `update` command is given."""
_TIMEOUT_SECONDS = 300


def run(split: Split, requests: int, repeats: int) -> None:
    events, test = split.load()
    model = Recommender.fit(events)
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.recsys"))
        with _served(path) as (port, process):
            _measure_service(model, port, process, requests)
        _measure_options(model, path, requests)
        if repeats:
            _measure_update(model, events, test, repeats)
            _measure_commands(events, Path(folder), repeats)


def changes(path: Path, count: int) -> None:
    """Time `POST /items` with one row, and the lists that follow it, for one client."""
    model, chance = Recommender.load(path), random.Random(0)
    items, listing = model.items["item"].to_list(), f"/recommend?user={quote(model.users[0])}"
    priced = model.events.catalogue.patched([{"item": item, "price": 1.5} for item in items])
    rows: dict[str, Callable[[int], dict[str, Any]]] = {
        "A price": lambda turn: {"item": chance.choice(items), "price": 2.5 + turn},
        "A new item": lambda turn: {"item": f"new {turn}", "title": "Spelt bread", "price": 3.5},
    }

    def medians(port: int, row: Callable[[int], dict[str, Any]]) -> list[str]:
        seconds = []
        for posted in map(row, range(count)):
            naming = _request(f"{listing}&pin={quote(posted['item'])}")
            requests = _request("/items", [posted]), _request(listing), naming
            seconds.append([_load(port, [request])[0] for request in requests])
        return [f"{1000 * median:.0f} ms" for median in np.median(seconds, axis=0)]

    with TemporaryDirectory() as folder:
        model.with_items(priced).save(copy := Path(folder, "model.recsys"))
        with _served(copy) as (port, _):
            found = [(name, *medians(port, row)) for name, row in rows.items()]
    header = [f"One of {len(items):,} items", "`POST /items`", "The next list", "One that pins it"]
    print_markdown(header, found)


def _measure_service(model: Recommender, port: int, server: psutil.Process, count: int) -> None:
    chance, items = random.Random(0), model.items["item"].to_list()
    users = model.users.shuffle(0).to_list()
    active, others = users[: len(users) // 10], users[len(users) // 10 :]

    def event() -> bytes:
        return _request("/events", [{"user": chance.choice(active), "item": chance.choice(items)}])

    def listing(people: list[str]) -> bytes:
        return _request(f"/recommend?user={quote(chance.choice(people))}")

    work = {
        "An empty endpoint": lambda: _request("/empty"),
        "`GET /recommend`": lambda: listing(others),
        "`POST /events`": event,
        "`GET /recommend`, with events in the journal": lambda: listing(active),
        "`POST /recommend`, a basket of 3": lambda: _request(
            "/recommend", {"basket": chance.sample(items, 3)}
        ),
        "`GET /similar`": lambda: _request(f"/similar?item={quote(chance.choice(items))}"),
    }
    seconds: dict[str, float] = dict.fromkeys(work, 0)
    waits: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(ROUNDS):  # in turns, so that a busy spell slows all alike
        for name, make in work.items():
            taken, each = _load(port, [make() for _ in range(max(CLIENTS, count // 20 // ROUNDS))])
            seconds[name] += taken
            waits[name] += each
    rates = {name: len(waits[name]) / seconds[name] for name in work}
    rows = []
    for name, rate in rates.items():
        median, tail = np.percentile(waits[name], [50, 99]) * 1000
        share = rate / rates["An empty endpoint"]
        times = f"{median:.1f} ms", f"{tail:.1f} ms", f"{tail / median:.1f}×"
        rows.append((name, f"{rate:,.0f}", f"{share:.2f}", *times))
    header = ["Requests a second", "Of the empty rate", "Median", "99th percentile", "Ratio"]
    print_markdown([f"{CLIENTS} clients", *header], rows)

    _print_memory("Further lists served", port, server, lambda: listing(users), count)


def _measure_options(model: Recommender, path: Path, count: int) -> None:
    """Every user is asked for many times over, which is the dearest case for measuring."""
    chance, users = random.Random(0), model.users.to_list()

    def listing() -> bytes:
        return _request(f"/recommend?user={quote(chance.choice(users))}")

    kinds: dict[str, dict[str, Any]] = {"Plain": {}, "`--measure`": {"measure": True}}
    kinds["`--workers 2`"] = {"workers": 2}
    with ExitStack() as stack:
        served = {name: stack.enter_context(_served(path, **kinds[name])) for name in kinds}
        seconds, each = dict.fromkeys(kinds, 0.0), max(CLIENTS, count // 10 // ROUNDS)
        for _ in range(ROUNDS):
            for name, (port, _) in served.items():
                seconds[name] += _load(port, [listing() for _ in range(each)])[0]
        rows = [
            (name, f"{each * ROUNDS / taken:,.0f}", f"{seconds['Plain'] / taken:.2f}")
            for name, taken in seconds.items()
        ]
        print_markdown(["`GET /recommend`", "Requests a second", "Of the plain rate"], rows)
        _print_memory("Further lists measured", *served["`--measure`"], listing, count)


def _print_memory(
    title: str, port: int, server: psutil.Process, request: Callable[[], bytes], count: int
) -> None:
    def memory() -> Iterator[tuple[str, str]]:
        for part in range(ROUNDS + 1):
            if part:
                _load(port, [request() for _ in range(count // ROUNDS)])
            yield f"{part * (count // ROUNDS):,}", f"{server.memory_info().rss / 1e6:.1f} MB"

    print_markdown([title, "The service's memory"], memory())


def _measure_commands(events: Events, folder: Path, repeats: int) -> None:
    """Whole processes, where the update is given the latest events, as a night's would be."""
    rows, items = events.frame(), folder / "items.parquet"
    rows = (
        rows.sort("time")
        if "time" in rows.columns
        else rows.sample(fraction=1, shuffle=True, seed=0)
    )
    older, newer, whole = (folder / f"{name}.parquet" for name in ("older", "newer", "whole"))
    cut = len(rows) - round(A_NIGHT * len(rows))
    for part, file in ((rows[:cut], older), (rows[cut:], newer), (rows, whole)):
        part.write_parquet(file)
    listed = events.items.filter("listed").drop("listed")
    listed.select(c for c in listed if c.explode().count()).write_parquet(items)
    model, first = folder / "timed.recsys", folder / "first.recsys"
    train = *RECSYS, "train", *(["--items", items] if len(listed) else [])
    command(*train, older, "--model", first)

    def update() -> float:
        shutil.copy(first, model)
        return timer(command, *RECSYS, "update", newer, "--model", model)()

    seconds = in_turns(timer(command, *train, whole, "--model", model), update, repeats)
    row = f"{A_NIGHT:.0%}", *(f"{s:.2f} s" for s in seconds), f"{seconds[1] / seconds[0]:.2f}"
    print_markdown(["New events", "`recsys train`", "`recsys update`", "Ratio"], [row])


def _measure_update(model: Recommender, events: Events, test: pl.DataFrame, repeats: int) -> None:
    rng = np.random.default_rng(0)
    users, items = (rng.random(size) < KEPT_WHOLE for size in events.shape)
    kept = rng.random(len(events)) < KEPT_BACK
    kept |= users[events.histories.owners] | items[events.rows.items]
    older, newer = Recommender.fit(events.take(~kept)), events.take(kept)
    seconds = in_turns(timer(Recommender.fit, events), timer(older.update, newer), repeats)
    rows = []
    for name, fitted, taken in (
        ("Training again", model, f"{seconds[0]:.2f} s"),
        (f"`update` with {kept.mean():.1%} of them", older.update(newer), f"{seconds[1]:.2f} s"),
        ("Neither", older, ""),
    ):
        scores = evaluate(fitted, test, implicit=False)
        rmse = "" if scores["rmse"] is None else f"{scores['rmse']:.4f}"
        rows.append((name, rmse, f"{scores['ndcg10']:.4f}", taken))
    print_markdown([f"{len(events):,} events", "RMSE", "NDCG@10", "Time"], rows)


def _request(target: str, body: Any = None) -> bytes:
    content = "" if body is None else json.dumps(body)
    return (
        f"{'POST' if content else 'GET'} {target} HTTP/1.1\r\nHost: {LOOPBACK}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n{content}"
    ).encode()


def _load(port: int, requests: list[bytes]) -> tuple[float, list[float]]:
    """The seconds for all, and for each. Bare sockets, as an HTTP library would be the limit."""
    waits: list[float] = []
    with selectors.DefaultSelector() as selector, ExitStack() as connections:

        def ask(client: Any) -> None:
            selector.register(client, selectors.EVENT_READ, (time.perf_counter(), bytearray()))
            client.sendall(requests.pop())

        began = time.perf_counter()
        for _ in range(min(CLIENTS, len(requests))):
            ask(
                connections.enter_context(
                    socket.create_connection((LOOPBACK, port), _TIMEOUT_SECONDS)
                )
            )
        while selector.get_map():
            if not (ready := selector.select(_TIMEOUT_SECONDS)):
                raise TimeoutError("The service does not answer.")
            for key, _ in ready:
                client: Any = key.fileobj
                asked, answer = key.data
                answer += (received := client.recv(1 << 16))
                if not received or not answer.startswith(b"HTTP/1.1 200"):
                    raise RuntimeError(f"The service answered {bytes(answer)!r}.")
                head, _, body = answer.partition(b"\r\n\r\n")
                if b"content-length: %d\r\n" % len(body) in head + b"\r\n":
                    waits.append(time.perf_counter() - asked)
                    selector.unregister(client)
                    if requests:
                        ask(client)
        return time.perf_counter() - began, waits


@contextmanager
def _served(model: Path, **options: Any) -> Iterator[tuple[int, psutil.Process]]:
    ours, theirs = get_context("spawn").Pipe()
    process = get_context("spawn").Process(target=_serve, args=(model, theirs, options))
    process.start()
    theirs.close()
    try:
        yield ours.recv(), psutil.Process(process.pid)
    finally:
        process.terminate()
        process.join()


def _serve(model: Path, pipe: Any, options: dict[str, Any]) -> None:
    from fastapi import FastAPI, Response

    from recsys.server.running import serve

    async def empty() -> Response:
        return Response()

    def ready(api: FastAPI | None, port: int) -> None:
        if api:
            api.get("/empty")(empty)
            api.router.routes.insert(0, api.router.routes.pop())  # so that it is found soonest
        pipe.send(port)

    serve(model, host=LOOPBACK, port=0, ready=ready, **options)
