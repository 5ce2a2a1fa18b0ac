"""Passes one request to its upstream, and the reply back, chunk by chunk."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Protocol

import httpx
from starlette.types import Receive, Scope, Send

from cachepin.fixes.rewriter import Rewrite, Rewriter, Switches
from cachepin.messages.api_error import ApiError
from cachepin.messages.body import LARGEST_BODY
from cachepin.messages.upstream import Upstream, is_loopback
from cachepin.proxy.capture import Capture
from cachepin.proxy.connections import CONNECT_SECONDS, TIMEOUTS, Connections
from cachepin.proxy.guard import error_response

Headers = list[tuple[bytes, bytes]]
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)


class Host(Protocol):
    """What the relay needs from the service."""

    port: int

    @property
    def switches(self) -> Switches: ...

    def route(self, path: bytes) -> tuple[Upstream, bytes]:
        """The upstream for a path, and the path without our prefix. Raises ApiError."""

    def began(self, capture: Capture) -> None: ...

    def ended(self, capture: Capture) -> None: ...

    def fault(self, topic: str, text: str | None) -> None:
        """Shows a fault to the user, or with None takes it back."""


class ReplyCutError(Exception):
    """Leaves the relay so that the server drops the connection, which tells the client that the reply is cut."""


class Relay:
    def __init__(self, host: Host, connections: Connections) -> None:
        self._host = host
        self._connections = connections
        self._rewriter = Rewriter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = await _read_body(receive)
            if body is not None:
                await self._relay(scope, body, receive, send)
        except ApiError as error:
            await error_response(error)(scope, receive, send)

    async def _relay(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        upstream, path = self._host.route(scope["raw_path"])
        url = _target_url(upstream.url, path, scope["query_string"], self._host.port)
        headers = _header_values(scope["headers"])
        is_call = scope["method"] == "POST" and path.endswith(b"/v1/messages")
        if is_call or (scope["method"] == "POST" and path.endswith(b"/v1/messages/count_tokens")):
            rewrite = self._rewriter.rewrite(body, headers, upstream, self._host.switches, counting=not is_call)
        else:
            rewrite = Rewrite(body, headers.get("anthropic-beta", ""))
        if rewrite.fault:
            self._host.fault("fix", rewrite.fault)
        capture = Capture(upstream, headers, body, rewrite)
        if is_call:
            self._host.began(capture)
        # The server does not cancel a handler whose client has left, least of all before the reply starts.
        work = asyncio.current_task()
        assert work is not None
        watcher = asyncio.create_task(_cancel_on_disconnect(receive, work))
        response = None
        try:
            response = await self._ask(scope, url, capture)
            await self._stream(response, capture, send, copy=is_call)
        except asyncio.CancelledError:
            if not watcher.done():
                raise
            work.uncancel()
            return
        finally:
            watcher.cancel()
            capture.finish()
            if is_call:
                self._host.ended(capture)
            if response is not None:
                await response.aclose()
        await send({"type": "http.response.body"})

    async def _ask(self, scope: Scope, url: httpx.URL, capture: Capture) -> httpx.Response:
        response = await self._send(scope, url, capture)
        if choice := capture.rewrite.choice:
            if retry := choice.retry_after(response.status_code):
                await response.aclose()
                choice, capture.rewrite = retry, replace(capture.rewrite, betas=retry.header)
                response = await self._send(scope, url, capture)
            self._rewriter.stabilizer.answered(choice, response.status_code)
        return response

    async def _send(self, scope: Scope, url: httpx.URL, capture: Capture) -> httpx.Response:
        address = capture.upstream.address
        request = httpx.Request(
            scope["method"],
            url,
            headers=_request_headers(scope["headers"], url, capture),
            stream=httpx.ByteStream(capture.rewrite.body),
            extensions={"timeout": TIMEOUTS},
        )
        try:
            response = await self._connections.to(capture.upstream).handle_async_request(request)
        except httpx.ConnectTimeout:
            capture.status, cause = 504, f"no connection within {CONNECT_SECONDS:.0f} seconds"
        except (httpx.HTTPError, OSError, ValueError) as error:
            capture.status, cause = 502, _cause(error)
        else:
            self._host.fault(address, None)
            return response
        message = f"cachepin could not reach {address}: {cause}. Check that this server is running."
        self._host.fault(address, message)
        raise ApiError(capture.status, message, retry=True)

    async def _stream(self, response: httpx.Response, capture: Capture, send: Send, *, copy: bool) -> None:
        capture.status, capture.reply_headers = response.status_code, _end_to_end(response.headers.raw)
        await send({"type": "http.response.start", "status": capture.status, "headers": capture.reply_headers})
        try:
            async for chunk in response.aiter_raw():
                if copy:
                    capture.add(chunk)
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except httpx.HTTPError as error:
            address = capture.upstream.address
            self._host.fault(address, f"{address} broke off a reply: {_cause(error)}.")
            raise ReplyCutError from None


async def _read_body(receive: Receive) -> bytes | None:
    """None where the client left. An oversized body is read to its end, or the client would miss our answer."""
    chunks, size = [], 0
    while (message := await receive())["type"] == "http.request":
        size += len(message.get("body", b""))
        if size <= LARGEST_BODY:
            chunks.append(message.get("body", b""))
        if not message.get("more_body"):
            if size > LARGEST_BODY:
                raise ApiError(413, f"cachepin relays bodies of up to 64 MB, and this one has {size:,} bytes.")
            return b"".join(chunks)
    return None


async def _cancel_on_disconnect(receive: Receive, work: asyncio.Task[object]) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    work.cancel()


@lru_cache(maxsize=64)
def _target_url(upstream: str, path: bytes, query: bytes, own_port: int) -> httpx.URL:
    base = httpx.URL(upstream)
    if base.port == own_port and (is_loopback(base.host) or base.host in ("0.0.0.0", "::")):
        raise ApiError(508, f"The upstream {base.host}:{own_port} is cachepin itself. Name the real server instead.")
    target = (base.raw_path.rstrip(b"/") + path or b"/") + (b"?" + query if query else b"")
    try:
        return base.copy_with(raw_path=target)
    except (httpx.InvalidURL, ValueError):
        raise ApiError(400, "cachepin cannot relay this request, as its path is no valid URL.") from None


def _header_values(headers: Headers) -> dict[str, str]:
    values: dict[str, str] = {}
    for raw_name, raw_value in headers:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        values[name] = f"{values[name]},{value}" if name in values else value
    return values


def _end_to_end(headers: Iterable[tuple[bytes, bytes]], also: Iterable[bytes] = ()) -> Headers:
    lowered = [(name.lower(), value) for name, value in headers]
    named = (token.strip().lower() for name, value in lowered if name == b"connection" for token in value.split(b","))
    dropped = _HOP_BY_HOP.union(named, also)
    return [header for header in lowered if header[0] not in dropped]


def _request_headers(incoming: Headers, url: httpx.URL, capture: Capture) -> Headers:
    body, betas = capture.rewrite.body, capture.rewrite.betas
    headers = [(b"host", url.netloc), *_end_to_end(incoming, also=(b"host", b"content-length", b"expect"))]
    if betas != capture.headers.get("anthropic-beta", ""):
        headers = [header for header in headers if header[0] != b"anthropic-beta"]
        if betas:
            headers.append((b"anthropic-beta", betas.encode("latin-1")))
    if body or "content-length" in capture.headers:
        headers.append((b"content-length", b"%d" % len(body)))
    return headers


def _cause(error: BaseException) -> str:
    """The innermost words. A protocol error may quote a header or a reply, so it is only named."""
    if isinstance(error, httpx.ProtocolError):
        return "the connection closed early, or did not speak HTTP"
    words = str(error) or type(error).__name__
    while inner := error.__cause__ or error.__context__:
        error, words = inner, str(inner) or words
    if "CERTIFICATE_VERIFY_FAILED" in words:
        return f"its certificate is not trusted; name your CA's file in NODE_EXTRA_CA_CERTS ({words})"
    return words
