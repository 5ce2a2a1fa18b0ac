"""Passes one request to its server, and the reply back, chunk by chunk."""

import asyncio
from dataclasses import replace
from functools import lru_cache
from typing import Protocol

import httpx
from starlette.types import Receive, Scope, Send

from cachepin.fixes.rewriter import Rewrite, Rewriter
from cachepin.messages.api_error import ApiError
from cachepin.messages.body import LARGEST_BODY
from cachepin.proxy.capture import Capture
from cachepin.proxy.connections import CONNECT_SECONDS, Connections
from cachepin.proxy.delivery import Delivery
from cachepin.proxy.guard import error_response
from cachepin.proxy.headers import Headers, by_name, end_to_end, with_betas, with_only, without
from cachepin.proxy.keep_alive import kept_alive
from cachepin.proxy.loops import LoopGuard
from cachepin.proxy.redirects import MOST_REDIRECTS, next_request
from cachepin.proxy.rewording import reworded_chunks


class Host(Protocol):
    """What the relay needs from the service."""

    async def delivery(self, scope: Scope, headers: dict[str, str]) -> Delivery:
        """Raises ApiError."""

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
        self._loops = LoopGuard()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = await _read_body(receive)
            if body is not None:
                await self._relay(scope, body, receive, send)
        except ApiError as error:
            await error_response(error)(scope, receive, send)

    async def _relay(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        headers = by_name(scope["headers"])
        delivery = await self._host.delivery(scope, headers)
        is_call = scope["method"] == "POST" and delivery.path.endswith(b"/v1/messages")
        is_count = scope["method"] == "POST" and delivery.path.endswith(b"/v1/messages/count_tokens")
        rewrite = Rewrite(body, headers.get("anthropic-beta", ""))
        if is_call or is_count:
            rewrite = self._rewriter.rewrite(body, headers, delivery.server, delivery.switches, counting=is_count)
        if rewrite.fault:
            self._host.fault("fix", rewrite.fault)
        capture = Capture(delivery.server, headers, body, rewrite)
        if is_call:
            self._host.began(capture)
        # The server does not cancel a handler whose client has left, least of all before the reply starts.
        work = asyncio.current_task()
        assert work is not None
        watcher = asyncio.create_task(_cancel_on_disconnect(receive, work))
        response = None
        try:
            asking = self._ask(scope, delivery, capture)
            may_be_slow = is_call and (rewrite.keeps_alive or delivery.server.is_local_model)
            response = await (kept_alive(asking, body) if may_be_slow else asking)
            await self._stream(response, capture, send, copy=is_call)
        except ApiError as error:
            capture.status = error.status
            raise
        except asyncio.CancelledError:
            if not watcher.done():
                raise
            capture.client_left = True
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

    async def _ask(self, scope: Scope, delivery: Delivery, capture: Capture) -> httpx.Response:
        response = await self._send(scope, delivery, capture)
        choice = capture.rewrite.choice
        if choice is None:
            return response
        retry = choice.retry_after(response.status_code)
        if retry is not None:
            await response.aclose()
            choice = retry
            capture.rewrite = replace(capture.rewrite, betas=retry.header)
            response = await self._send(scope, delivery, capture)
        self._rewriter.stabilizer.answered(choice, response.status_code)
        return response

    async def _send(self, scope: Scope, delivery: Delivery, capture: Capture) -> httpx.Response:
        url = _target_url(delivery.server.url, delivery.path, scope["query_string"])
        body = capture.rewrite.body
        headers = _request_headers(scope["headers"], url, delivery, capture)
        with self._loops.passing(headers, len(capture.body), len(body)) as marked:
            request = httpx.Request(scope["method"], url, headers=marked, stream=httpx.ByteStream(body))
            return await self._follow_redirects(request, delivery)

    async def _follow_redirects(self, request: httpx.Request, delivery: Delivery) -> httpx.Response:
        for _ in range(MOST_REDIRECTS + 1):
            response = await self._reach(request, delivery)
            try:
                redirected = next_request(request, response, delivery.credentials)
            except ApiError:
                await response.aclose()
                raise
            if redirected is None:
                return response
            await response.aclose()
            request = redirected
        raise ApiError(502, f"{delivery.server.address} redirects more than {MOST_REDIRECTS} times.")

    async def _reach(self, request: httpx.Request, delivery: Delivery) -> httpx.Response:
        address = delivery.server.address
        try:
            response = await self._connections.send(request, delivery.server, delivery.network)
        except httpx.ConnectTimeout:
            raise self._unreachable(504, address, f"no connection within {CONNECT_SECONDS:.0f} seconds") from None
        except (httpx.HTTPError, OSError, ValueError) as error:
            raise self._unreachable(502, address, _cause(error)) from None
        self._host.fault(address, None)
        return response

    def _unreachable(self, status: int, address: str, cause: str) -> ApiError:
        message = f"cachepin could not reach {address}: {cause}. Check that this server is running."
        self._host.fault(address, message)
        return ApiError(status, message, retry=True)

    async def _stream(self, response: httpx.Response, capture: Capture, send: Send, *, copy: bool) -> None:
        reword = capture.rewrite.reword_error
        chunks = await reworded_chunks(response, reword) if reword else response.aiter_raw()
        capture.status = response.status_code
        capture.reply_headers = end_to_end(response.headers.raw)
        await send({"type": "http.response.start", "status": capture.status, "headers": capture.reply_headers})
        try:
            async for chunk in chunks:
                if copy:
                    capture.add(chunk)
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except httpx.HTTPError as error:
            address = capture.server.address
            self._host.fault(address, f"{address} broke off a reply: {_cause(error)}.")
            raise ReplyCutError from None


async def _read_body(receive: Receive) -> bytes | None:
    """None where the client left. An oversized body is read to its end, or the client would miss our answer."""
    chunks = []
    size = 0
    while True:
        message = await receive()
        if message["type"] != "http.request":
            return None
        size += len(message.get("body", b""))
        if size <= LARGEST_BODY:
            chunks.append(message.get("body", b""))
        if not message.get("more_body"):
            break
    if size > LARGEST_BODY:
        raise ApiError(413, f"cachepin relays bodies of up to 64 MB, and this one has {size:,} bytes.")
    return b"".join(chunks)


async def _cancel_on_disconnect(receive: Receive, work: asyncio.Task[object]) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    work.cancel()


@lru_cache(maxsize=64)
def _target_url(server_url: str, path: bytes, query: bytes) -> httpx.URL:
    try:
        base = httpx.URL(server_url)
        target = base.raw_path.rstrip(b"/") + path or b"/"
        if query:
            target += b"?" + query
        return base.copy_with(raw_path=target)
    except (httpx.InvalidURL, ValueError):
        raise ApiError(400, "cachepin cannot relay this request, as its path is no valid URL.") from None


def _request_headers(incoming: Headers, url: httpx.URL, delivery: Delivery, capture: Capture) -> Headers:
    headers = without(end_to_end(incoming), b"host", b"content-length", b"expect")
    headers = with_betas(headers, capture.rewrite.betas)
    headers = with_only(headers, delivery.credentials)
    headers += [(name.encode(), value.encode()) for name, value in capture.rewrite.added_headers.items()]
    body = capture.rewrite.body
    if body or "content-length" in capture.headers:
        headers.append((b"content-length", b"%d" % len(body)))
    return [(b"host", url.netloc), *headers]


def _cause(error: BaseException) -> str:
    """The innermost words. A protocol error may quote a header or a reply, so it is only named."""
    if isinstance(error, httpx.ProtocolError):
        return "the connection closed early, or did not speak HTTP"
    words = type(error).__name__
    inner: BaseException | None = error
    while inner is not None:
        words = str(inner) or words
        inner = inner.__cause__ or inner.__context__
    if "CERTIFICATE_VERIFY_FAILED" in words:
        return f"its certificate is not trusted; name your CA's file in NODE_EXTRA_CA_CERTS ({words})"
    return words
