"""Rewords a server's error, whether it is the whole reply or an event in a stream."""

from collections.abc import AsyncIterator, Callable

import httpx

from cachepin.messages.api_error import ApiError
from cachepin.proxy.decompression import decompressed

Reword = Callable[[str], str | None]
_LARGEST_ERROR = 2**14
_ERROR_EVENT = b"event: error"


async def reworded_chunks(response: httpx.Response, reword: Reword) -> AsyncIterator[bytes]:
    """Nothing has been sent when this returns, so it raises ApiError for a whole reply that it rewords."""
    chunks = response.aiter_raw()
    encodings = response.headers.get("content-encoding", "")
    if response.status_code < 400:
        is_a_plain_stream = not encodings and "content-length" not in response.headers
        return _with_reworded_events(chunks, reword) if is_a_plain_stream else chunks

    start = b""
    try:
        async for chunk in chunks:
            start += chunk
            if len(start) > _LARGEST_ERROR:
                return _joined(start, chunks)
    except httpx.HTTPError as error:
        return _broken_off(start, error)
    words = reword(decompressed(start, encodings, _LARGEST_ERROR).decode(errors="replace"))
    if words:
        raise ApiError(400, words)
    return _joined(start, chunks)


async def _joined(start: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield start
    async for chunk in rest:
        yield chunk


async def _broken_off(start: bytes, error: httpx.HTTPError) -> AsyncIterator[bytes]:
    yield start
    raise error


async def _with_reworded_events(chunks: AsyncIterator[bytes], reword: Reword) -> AsyncIterator[bytes]:
    """Only an error event is held back, until it is whole."""
    held = b""
    last_passed = b"\n"
    async for chunk in chunks:
        ready, held = _split_before_an_error(held + chunk, last_passed)
        event, end, rest = held.replace(b"\r\n", b"\n").partition(b"\n\n")
        if end or len(held) > _LARGEST_ERROR:
            words = reword(event.decode(errors="replace")) if end else None
            ready += b"%s\ndata: %s\n\n%s" % (_ERROR_EVENT, ApiError(400, words).body, rest) if words else held
            held = b""
        if ready:
            last_passed = ready[-1:]
            yield ready
    if held:
        yield held


def _split_before_an_error(text: bytes, byte_before: bytes) -> tuple[bytes, bytes]:
    """Also before a last line that may become the start of one."""
    lines = byte_before + text
    start = lines.find(b"\n" + _ERROR_EVENT)
    if start < 0:
        last_line = lines.rfind(b"\n")
        may_become_one = last_line >= 0 and _ERROR_EVENT.startswith(text[last_line:])
        start = last_line if may_become_one else len(text)
    return text[:start], text[start:]
