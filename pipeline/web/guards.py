"""What a request must satisfy before any of its body is read."""

from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

MAX_REQUEST_BYTES = 100 * 10**6


class Guards:
    """Another site must not reach the model through a visitor's browser."""

    def __init__(self, app: ASGIApp, hosts: Collection[str]) -> None:
        self._app, self._hosts = app, {host.casefold().strip("[]") for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (
            refusal := self._refusal(scope["method"], Headers(scope=scope))
        ):
            status, reason = refusal
            await JSONResponse({"detail": reason}, status)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _refusal(self, method: str, headers: Headers) -> tuple[int, str] | None:
        host, origin, length = (
            headers.get(name, "") for name in ("host", "origin", "content-length")
        )
        if _name_in(f"//{host}") not in self._hosts:
            return 400, "This server does not answer to that host name. Add it with --name."
        if origin and origin.partition("//")[2].casefold() != host.casefold():
            return 403, "This server answers only its own page."
        if method == "POST" and (not length.isdecimal() or "transfer-encoding" in headers):
            return 411, "Send the request with its Content-Length."
        if method == "POST" and int(length) > MAX_REQUEST_BYTES:
            return 413, f"One request may hold {MAX_REQUEST_BYTES // 10**6} MB. Send fewer photos."
        return None


def _name_in(address: str) -> str:
    try:
        return urlsplit(address).hostname or ""
    except ValueError:
        return ""
