"""Starting and stopping the service."""

import gc
import logging
import re
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from recsys import Journal, RecsysError
from recsys.server.following import Follower
from recsys.server.gate import Gate
from recsys.server.routes import api
from recsys.server.web import is_loopback, listener, url_of

SHORTEST_TOKEN = 16
_SWITCH_SECONDS = 0.0005
"""How long a busy thread keeps the interpreter. A list lets go of it dozens of times, and at
Python's 5 ms would wait that long each time."""
_log = logging.getLogger("recsys.server")


def serve(
    model: Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    ready: Callable[[FastAPI, int], None] = lambda api, port: None,
) -> None:
    """Serve until interrupted. Port 0 is any free one.

    `ready` is given the endpoints and the port, just before the first request is read.
    """
    if token is None and not is_loopback(host):
        raise RecsysError(
            f"Other machines could reach {host!r}, so it needs a token.", token_file="Give one"
        )
    if token is not None and not re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},}}", token):
        raise RecsysError(
            f"A token is one word of at least {SHORTEST_TOKEN} letters, digits or ASCII signs. "
            "`openssl rand -hex 32` makes one."
        )
    listener(host, port).close()  # a port in use is reported before the wait
    _log.info("Loading %s...", model)
    journal = Journal(model)
    follower = Follower(model, journal)
    with listener(host, port) as listening, journal, follower.watching():
        journal.create()
        # Connections inherit this. Without it, an answer's body waits 40 ms behind its headers.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        endpoints, port = api(follower, needs_token=token is not None), listening.getsockname()[1]
        config = uvicorn.Config(
            Gate(endpoints, token),
            ws="none",
            log_level="warning",
            access_log=False,  # addresses hold users' ids
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=10,
        )
        sys.setswitchinterval(_SWITCH_SECONDS)
        gc.collect()
        gc.freeze()  # a full collection would otherwise walk all of Numba in mid-request
        ready(endpoints, port)
        url = url_of(host, port)
        _log.info("Serving %s (%s) at %s (Ctrl-C stops it).", model, follower.size, url)
        with threadpool_limits(1), suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listening])
