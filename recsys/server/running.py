"""Starting and stopping the service, in one process or in several."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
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
from recsys.server.messages import MOST_BYTES
from recsys.server.options import Options
from recsys.server.routes import application
from recsys.server.service import Service
from recsys.server.web import listener, url_of

_SWITCH_SECONDS = 0.0005
"""How long a busy thread keeps the interpreter. A list lets go of it dozens of times, and at
Python's 5 ms would wait that long each time."""
_GRACE_SECONDS = 30
"""How long the requests in flight may take once the service has been told to stop."""
_log = logging.getLogger("recsys.server")


def serve(
    model: Path,
    *,
    ready: Callable[[FastAPI | None, int], None] = lambda api, port: None,
    set_up: Callable[[], None] = logging.basicConfig,
    **given: Any,
) -> None:
    """Serve until interrupted. The other keywords are those of `Options`.

    `ready` is given the endpoints and the port, just before the first request is read. Several
    workers each have their own endpoints, so it is then given None, and each first calls `set_up`.
    """
    options = Options(model, **given)
    with listener(options.host, options.port) as listening:
        # Connections inherit this. Without it, an answer's body waits 40 ms behind its headers.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listening.getsockname()[1]
        _log.info("Loading %s...", model)

        def announce(api: FastAPI | None, served: str) -> None:
            ready(api, port)
            _log.info("Serving %s at %s (Ctrl-C stops it).", served, url_of(options.host, port))

        if options.workers == 1:
            _work(options, listening, announce)
        else:
            worker = partial(_worker, options, listening, set_up)
            _supervise(worker, options.workers, partial(announce, None))


def _work(
    options: Options, listening: socket.socket, ready: Callable[[FastAPI, str], None]
) -> None:
    with ModelStore(options.model) as store:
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
        gc.collect()
        gc.freeze()  # a full collection would otherwise walk all of Numba in mid-request
        ready(api, str(service.main))
        with service.tended(), threadpool_limits(1):
            server.run([listening])


def _worker(
    options: Options, listening: socket.socket, set_up: Callable[[], None], parent: Connection
) -> None:
    """It sends its parent what it serves or why it cannot, and stops when the pipe closes."""

    def stop_with_parent() -> None:
        wait([parent])
        os.kill(os.getpid(), signal.SIGTERM)

    set_up()
    Thread(target=stop_with_parent, daemon=True).start()
    try:
        _work(options, listening, lambda api, served: parent.send(served))
    except RecsysError as error:
        parent.send(error)
    except KeyboardInterrupt:
        pass


def _supervise(
    worker: Callable[[Connection], None], count: int, announce: Callable[[str], None]
) -> None:
    """Keep `count` workers running, as long as those that replace the dead can start."""
    context = multiprocessing.get_context("spawn")
    workers: dict[Any, SpawnProcess] = {}

    def start() -> Connection:
        ours, theirs = context.Pipe()
        workers[ours] = context.Process(target=worker, args=[theirs])
        workers[ours].start()
        theirs.close()
        return ours

    def once_ready(pipe: Connection) -> str:
        with suppress(EOFError):
            if isinstance(served := pipe.recv(), str):
                return served
            raise served
        raise RecsysError("A worker ended as it started. Check the free memory.")

    with TemporaryDirectory(prefix="recsys-metrics-") as counts:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = counts
        try:
            served, *_ = map(once_ready, [start() for _ in range(count)])
            announce(served)
            while True:
                for ended in wait([*workers]):
                    workers.pop(ended).join()
                    _log.warning("A worker has ended. Starting another.")
                    once_ready(start())
        except KeyboardInterrupt:
            pass
        finally:
            for pipe in workers:
                pipe.close()
            for process in workers.values():
                process.join()
