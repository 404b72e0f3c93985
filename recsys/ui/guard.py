"""Keeping other sites out of the app, and the app away from other sites."""

from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_POLICY = b"default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ip_address(host or "").is_loopback
    return False


def is_private() -> bool:
    """Whether only this machine can reach the server."""
    return is_loopback(st.get_option("server.address"))


def admits(host: str, origin: str | None) -> bool:
    """Streamlit alone trusts every localhost port, and goes online to judge any other origin."""
    with suppress(ValueError):
        same_site = origin is None or urlsplit(origin).netloc == host
        return same_site and (not is_private() or is_loopback(urlsplit(f"//{host}").hostname))
    return False


@dataclass
class Guard:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"content-security-policy", _POLICY)]
            await send(message)

        headers, app = Headers(raw=list(scope.get("headers", []))), self.app
        if scope["type"] != "lifespan" and not admits(
            headers.get("host", ""), headers.get("origin")
        ):
            refusal = PlainTextResponse("Open the app at the address that it printed.", 403)
            app = refusal if scope["type"] == "http" else WebSocketClose()
        await app(scope, receive, send_with_policy)


MIDDLEWARE = [Middleware(Guard)]
