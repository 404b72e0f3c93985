"""What the app and the service share: where they listen, and keeping other sites out."""

import socket
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.types import Message, Send

from recsys.errors import RecsysError


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ip_address(host or "").is_loopback
    return False


def is_own_site(host: str, origin: str | None, *, private: bool) -> bool:
    """Whether these Host and Origin headers come from no other site's page.

    A `private` server answers only to loopback's names, as any site can point its own name there.
    """
    with suppress(ValueError):
        same_site = origin is None or urlsplit(origin).netloc == host
        return same_site and (not private or is_loopback(urlsplit(f"//{host}").hostname))
    return False


def adding_headers(send: Send, headers: list[tuple[bytes, bytes]]) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], *headers]
        await send(message)

    return send_with_headers


def listener(host: str, port: int) -> socket.socket:
    """A listening socket. Port 0 is any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        raise RecsysError(
            f"Cannot listen on {host}{f', port {port}' if port else ''}: "
            f"{str(error).partition(' (while')[0]}.",
            port="Choose another port",
            host="Or choose another address",
        ) from error


def url_of(host: str | None, port: int) -> str:
    """Where this machine reaches a server that listens there."""
    name = "localhost" if not host or host in ("0.0.0.0", "::") else host
    return f"http://{f'[{name}]' if ':' in name else name}:{port}"
