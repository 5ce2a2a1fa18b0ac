"""Keeps the client waiting while a local model reads a long prompt. A retry might have to read it all again.

Claude Code gives up after five minutes without a byte, and after ten with nothing but pings. So we add pings, and
now and then an event that says nothing. The server's own bytes all pass unchanged.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from typing import Any

import httpx
import msgspec

from cachepin.errors import BAD_JSON
from cachepin.messages.api_error import ApiError
from cachepin.messages.body import RequestBody

SECONDS_FOR_THE_HEADERS = 30.0
"""Until then, an error keeps its own status. A later one becomes an event."""
PING_SECONDS = 10.0
EMPTY_EVENT_SECONDS = 240.0
LONGEST_SILENCE_SECONDS = 2 * 3600.0
"""After this the server is taken to hang, and the client may give up."""
_EVENT_STREAM = "text/event-stream"
_ENDS_OF_AN_EVENT = (b"\n\n", b"\r\n\r\n")
_LARGEST_ERROR = 2000
_KEPT_BYTES = 32
"""Of the stream's end, since a chunk may end inside a word."""


async def kept_alive(asking: Awaitable[httpx.Response], body: bytes) -> httpx.Response:
    answer = asyncio.ensure_future(asking)
    try:
        if await _is_done_within(answer, SECONDS_FOR_THE_HEADERS) or not _is_streamed(body):
            response = await answer
            if _takes_more_events(response):
                stream = _Stream(answer, body, is_late=False)
                return httpx.Response(response.status_code, headers=response.headers, stream=stream)
            return response
    except BaseException:
        await _abandon(answer)
        raise
    return httpx.Response(200, headers={"content-type": _EVENT_STREAM}, stream=_Stream(answer, body, is_late=True))


class _Stream(httpx.AsyncByteStream):
    def __init__(self, answer: asyncio.Future[httpx.Response], body: bytes, *, is_late: bool) -> None:
        self._answer = answer
        self._body = body
        self._is_late = is_late
        self._next_chunk: asyncio.Future[bytes | None] | None = None
        self._end = _ENDS_OF_AN_EVENT[0]
        self._has_started = False
        self._last_real_event = self._last_event = time.monotonic()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = self._chunks()
        while True:
            # A task of its own, because a timeout on `anext` itself would end the request.
            self._next_chunk = asyncio.ensure_future(anext(chunks, None))
            while not await _is_done_within(self._next_chunk, PING_SECONDS):
                if self._may_add_an_event():
                    yield self._empty_event_if_due() or _event("ping")
            chunk = self._next_chunk.result()
            if chunk is None:
                return
            self._see(chunk)
            yield chunk + (self._empty_event_if_due() if self._may_add_an_event() else b"")

    async def aclose(self) -> None:
        if self._next_chunk and not self._next_chunk.done():
            self._next_chunk.cancel()
            await asyncio.wait([self._next_chunk])
        await _abandon(self._answer)

    async def _chunks(self) -> AsyncIterator[bytes]:
        try:
            response = await self._answer
        except ApiError as error:
            yield _error_event(error)
            return
        if not response.is_success:
            yield _error_event(ApiError(response.status_code, await _words_of(response)))
            return
        async for chunk in response.aiter_bytes() if self._is_late else response.aiter_raw():
            yield chunk

    def _see(self, chunk: bytes) -> None:
        text = self._end + chunk
        self._has_started |= b"message_start" in text
        if b"message_" in chunk or b"content_block_" in chunk:  # and so no ping of the server's own
            self._last_real_event = self._last_event = time.monotonic()
        self._end = text[-_KEPT_BYTES:]

    def _may_add_an_event(self) -> bool:
        hangs = time.monotonic() - self._last_real_event > LONGEST_SILENCE_SECONDS
        return self._end.endswith(_ENDS_OF_AN_EVENT) and not hangs

    def _empty_event_if_due(self) -> bytes:
        """The server's own start, when it comes, replaces ours."""
        if time.monotonic() - self._last_event < EMPTY_EVENT_SECONDS:
            return b""
        self._last_event = time.monotonic()
        ending = {"stop_reason": None, "stop_sequence": None}
        if self._has_started:
            return _event("message_delta", delta=ending, usage={"output_tokens": 0})
        self._has_started = True
        model = RequestBody(self._body).model
        message = {"id": f"msg_{time.time_ns()}", "type": "message", "role": "assistant", "model": model, "content": []}
        return _event("message_start", message=message | ending | {"usage": {"input_tokens": 0, "output_tokens": 0}})


def _is_streamed(body: bytes) -> bool:
    with suppress(*BAD_JSON):
        return RequestBody(body).get("stream") is True
    return False


def _takes_more_events(response: httpx.Response) -> bool:
    headers = response.headers
    is_sealed = "content-encoding" in headers or "content-length" in headers
    return response.is_success and headers.get("content-type", "").startswith(_EVENT_STREAM) and not is_sealed


async def _is_done_within(future: asyncio.Future[Any], seconds: float) -> bool:
    await asyncio.wait([future], timeout=seconds)
    return future.done()


async def _abandon(answer: asyncio.Future[httpx.Response]) -> None:
    answer.cancel()
    await asyncio.wait([answer])
    if not answer.cancelled() and answer.exception() is None:
        await answer.result().aclose()


async def _words_of(error: httpx.Response) -> str:
    content = await anext(error.aiter_bytes(_LARGEST_ERROR), b"")
    return content.decode(errors="replace")


def _event(kind: str, **fields: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), msgspec.json.encode({"type": kind, **fields}))


def _error_event(error: ApiError) -> bytes:
    return b"event: error\ndata: %s\n\n" % error.body
