"""What a request must be before any of it is read."""

import hmac
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from recsys.server.messages import MOST_ADDRESS, MOST_BYTES
from recsys.server.web import adding_headers, is_own_site

TOO_LARGE = f"A request's body may have up to {MOST_BYTES:,} bytes. Send it in parts."
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"content-security-policy", b"default-src 'none'; frame-ancestors 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


def refusal(status: int, cause: str) -> Response:
    # A cause may quote half of a surrogate pair, which JSON can spell and UTF-8 cannot.
    return JSONResponse({"detail": cause.encode(errors="backslashreplace").decode()}, status)


@dataclass(frozen=True)
class Gate:
    app: ASGIApp
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        early = self._answer(scope) if scope["type"] == "http" else None
        await (early or self.app)(scope, receive, adding_headers(send, _HEADERS))

    def _answer(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        # With a token any name will do, such as a proxy's: another site's page cannot send one.
        if not is_own_site(headers.get("host", ""), headers.get("origin"), private=not self.token):
            return refusal(
                403,
                "The Origin or Host header names another site. Call the service from your own "
                "backend, at the address that it printed.",
            )
        if not self._is_authorised(headers.get("authorization", "")):
            if (scope["method"], scope["path"]) == ("GET", "/health") and (
                "authorization" not in headers
            ):
                scope["anonymous"] = True  # a load balancer, which is told the status alone
                return None
            response = refusal(401, "Send the token, as the header `Authorization: Bearer TOKEN`.")
            response.headers["WWW-Authenticate"] = "Bearer"
            return response
        if len(scope["query_string"]) > MOST_ADDRESS:
            return refusal(
                414,
                f"An address may have up to {MOST_ADDRESS:,} bytes of parameters. Use POST, with "
                "the same fields as a JSON object.",
            )
        media = headers.get("content-type", "").partition(";")[0].strip().lower()
        if scope["method"] == "POST" and media != "application/json":
            return refusal(415, "Send JSON, with the header `Content-Type: application/json`.")
        if int(headers.get("content-length", 0)) > MOST_BYTES:
            return refusal(413, TOO_LARGE)
        return None

    def _is_authorised(self, header: str) -> bool:
        scheme, _, given = header.partition(" ")
        return not self.token or (
            scheme.lower() == "bearer"
            and hmac.compare_digest(given.strip().encode(), self.token.encode())
        )
