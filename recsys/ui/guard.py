"""Keeping other sites out of the app, and the app away from other sites."""

from dataclasses import dataclass

import streamlit as st
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.requests import cookie_parser
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from recsys.server.web import adding_headers, is_loopback, is_own_site
from recsys.ui import pictures

_POLICY = b"default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
_REMOTE_PICTURES = b"; img-src 'self' data: blob: http: https:"


def is_private() -> bool:
    """Whether only this machine can reach the server."""
    return is_loopback(st.get_option("server.address"))


def admits(host: str, origin: str | None) -> bool:
    """Streamlit alone trusts every localhost port, and goes online to judge any other origin."""
    return is_own_site(host, origin, private=is_private())


@dataclass
class Guard:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, app = Headers(raw=list(scope.get("headers", []))), self.app
        if scope["type"] != "lifespan" and not admits(
            headers.get("host", ""), headers.get("origin")
        ):
            refusal = PlainTextResponse("Open the app at the address that it printed.", 403)
            app = refusal if scope["type"] == "http" else WebSocketClose()
        agreed = pictures.COOKIE in cookie_parser(headers.get("cookie", ""))
        policy = _POLICY + _REMOTE_PICTURES * agreed
        await app(scope, receive, adding_headers(send, [(b"content-security-policy", policy)]))


MIDDLEWARE = [Middleware(Guard)]
