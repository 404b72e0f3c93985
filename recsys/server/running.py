"""Starting and stopping the service, in one process or in several."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.context import SpawnProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from recsys import ModelStore, RecsysError
from recsys.options.serving import ServingOptions
from recsys.server.messages import MOST_BYTES
from recsys.server.routes import application
from recsys.server.service import Service, collect_garbage
from recsys.server.web import is_loopback, listener, url_of

_SWITCH_SECONDS = 0.0005
"""How long a busy thread keeps the interpreter. A list lets go of it dozens of times, and at
Python's 5 ms would wait that long each time."""
_GRACE_SECONDS = 30
"""How long the requests in flight may take once the service has been told to stop."""
_LONGEST_PAUSE_SECONDS = 30
_log = logging.getLogger("recsys.server")


def serve(
    model: Path,
    *,
    ready: Callable[[FastAPI | None, int], None] = lambda api, port: None,
    set_up: Callable[[], None] = logging.basicConfig,
    **given: Any,
) -> None:
    """Serve until interrupted. The other keywords are those of `ServingOptions`.

    `ready` is given the endpoints and the port, just before the first request is read. Several
    workers each have their own endpoints, so it is then given None, and each first calls `set_up`.
    """
    options = ServingOptions.of(given)
    if options.token is None and not is_loopback(options.host):
        raise RecsysError(
            f"Other machines could reach {options.host!r}, so it needs a token.",
            token_file="Give one",
        )
    with listener(options.host, options.port) as listening:
        # Connections inherit this. Without it, an answer's body waits 40 ms behind its headers.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listening.getsockname()[1]
        _log.info("Loading %s...", model)

        def announce(api: FastAPI | None, served: str) -> None:
            ready(api, port)
            _log.info("Serving %s at %s (Ctrl-C stops it).", served, url_of(options.host, port))

        if options.workers == 1:
            _work(model, options, listening, announce)
        else:
            worker = partial(_worker, partial(_work, model, options, listening), set_up)
            _supervise(worker, options.workers, partial(announce, None))


def _work(
    model: Path,
    options: ServingOptions,
    listening: socket.socket,
    ready: Callable[[FastAPI, str], None],
) -> None:
    with ModelStore(model) as store:
        service = Service(store, options)
        app, api = application(service)
        config = uvicorn.Config(
            app,
            workers=options.workers,  # on Windows, a shared socket needs another event loop
            ws="none",
            lifespan="off",
            log_level="warning",
            access_log=False,  # addresses hold users' ids
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
            h11_max_incomplete_event_size=MOST_BYTES,  # so that `Gate` can say what is too long
        )
        server = uvicorn.Server(config)
        for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises them again when it is done
            signal.signal(stop, server.handle_exit)
        sys.setswitchinterval(_SWITCH_SECONDS)
        collect_garbage()
        ready(api, str(service))
        with service.tended(), threadpool_limits(1):
            server.run([listening])


def _worker(
    work: Callable[..., None], set_up: Callable[[], None], parent: Connection, pause: float
) -> None:
    """Send the parent what is served or why nothing can be, and stop when its pipe closes."""

    def stop_with_parent() -> None:
        wait([parent])
        os.kill(os.getpid(), signal.SIGTERM)

    set_up()
    Thread(target=stop_with_parent, daemon=True).start()
    try:
        time.sleep(pause)
        work(lambda api, served: parent.send(served))
    except RecsysError as error:
        parent.send(error)
    except KeyboardInterrupt:
        pass


def _supervise(
    worker: Callable[[Connection, float], None], count: int, announce: Callable[[str], None]
) -> None:
    """Keep `count` workers running. One that cannot start is tried again while another serves.

    Uvicorn's own supervisor would restart such a worker without a pause, would not pass on its
    reason, and leaves the workers running if it is killed itself.
    """
    context = multiprocessing.get_context("spawn")
    workers: dict[Any, SpawnProcess] = {}
    serving: set[Any] = set()

    def start(pause: float = 0) -> Connection:
        ours, theirs = context.Pipe()
        workers[ours] = context.Process(target=worker, args=[theirs, pause])
        workers[ours].start()
        theirs.close()
        return ours

    def once_ready(pipe: Any) -> str:
        try:
            served = pipe.recv()
        except (EOFError, ConnectionError):
            served = RecsysError("A worker ended as it started. Check the free memory.")
        if not isinstance(served, str):
            raise served
        serving.add(pipe)
        return served

    def replace_the_dead() -> None:
        pause = 0
        while True:
            pipe: Any = wait([*workers])[0]
            if pipe in serving:
                serving.remove(pipe)
                _log.warning("A worker has ended. Starting another.")
            else:
                try:
                    once_ready(pipe)
                    _log.info("%d of %d workers are serving.", len(serving), count)
                    pause = 0
                    continue
                except RecsysError as error:
                    if not serving:
                        raise
                    if not pause:
                        _log.warning("It cannot start yet, and the others go on. %s", error.cause)
                    pause = min(2 * pause or 1, _LONGEST_PAUSE_SECONDS)
            pipe.close()
            workers.pop(pipe).join()
            start(pause)

    with TemporaryDirectory(prefix="recsys-metrics-") as counts:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = counts
        try:
            served, *_ = map(once_ready, [start() for _ in range(count)])
            announce(served)
            replace_the_dead()
        except KeyboardInterrupt:
            pass
        finally:
            for pipe in workers:
                pipe.close()
            for process in workers.values():
                process.join()
