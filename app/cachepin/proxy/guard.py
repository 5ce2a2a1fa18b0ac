"""Only programs on this machine get in, and no web page."""

from functools import lru_cache

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from cachepin.messages.api_error import ApiError
from cachepin.servers.addresses import is_loopback


def error_response(error: ApiError) -> Response:
    return Response(error.body, error.status, error.headers)


class LoopbackOnly:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = _refusal(scope["headers"])
        if refusal:
            await error_response(ApiError(403, f"cachepin refused this request: {refusal}."))(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _refusal(headers: list[tuple[bytes, bytes]]) -> str | None:
    hosts = [value for name, value in headers if name == b"host"]
    if len(hosts) != 1 or not _names_loopback(hosts[0]):
        return "its Host is not a loopback address"
    if any(name == b"origin" for name, _ in headers):
        return "it carries the Origin of a web page"
    return None


@lru_cache(maxsize=16)
def _names_loopback(header: bytes) -> bool:
    text = header.decode("latin-1")
    host, _, port = text.rpartition(":")
    has_port = host and port.isdigit()
    return is_loopback((host if has_port else text).strip("[]"))
