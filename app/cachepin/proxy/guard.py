"""Only programs on this machine get in, and no web page. Only the user's own get to a server or the local model."""

import asyncio
from functools import lru_cache

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from cachepin.messages.api_error import ApiError
from cachepin.proxy.peers import End, kernel_says_own, own_process_holds
from cachepin.servers.addresses import is_loopback

_MOST_REMEMBERED = 1000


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


class OwnUserOnly:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._admitted: dict[End, End] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if await self._is_own(scope["client"], scope["server"]):
            await self._app(scope, receive, send)
        else:
            refusal = "cachepin refused this request: it does not come from a program of the user who runs cachepin."
            await error_response(ApiError(403, refusal))(scope, receive, send)

    async def _is_own(self, client: End, server: End) -> bool:
        # The requests of one connection share this very object. An equal one may be a later, foreign connection's.
        if self._admitted.get(client) is client:
            return True
        if not (kernel_says_own(client, server) or await asyncio.to_thread(own_process_holds, client, server)):
            return False
        if len(self._admitted) >= _MOST_REMEMBERED:
            self._admitted.clear()
        self._admitted[client] = client
        return True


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
