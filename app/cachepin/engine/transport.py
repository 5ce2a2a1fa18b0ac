"""The Messages API of the local model, as an upstream that the relay can use like any other."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

import httpx
import msgspec

from cachepin.engine.host import EngineHost, model_name
from cachepin.engine.protocol import Answer, Event
from cachepin.messages.api_error import ApiError

PING_SECONDS = 10.0


class EngineTransport(httpx.AsyncBaseTransport):
    def __init__(self, host: EngineHost) -> None:
        self._host = host

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            return await self._answer(request.method, request.url.path, await request.aread())
        except ApiError as error:
            return _plain(error.body, error.status, error.headers)

    async def _answer(self, method: str, path: str, body: bytes) -> httpx.Response:
        if method == "POST" and path == "/v1/messages":
            return await self._message(body)
        if method == "POST" and path == "/v1/messages/count_tokens":
            async with aclosing(self._host.ask("count", body)) as answers:
                return _json({"input_tokens": _checked(await anext(answers)).tokens})
        if method == "GET" and path.startswith("/v1/models"):
            name = model_name(self._host.settings().model)
            model: dict[str, object] = {"type": "model", "id": name, "display_name": name}
            model |= {"created_at": "1970-01-01T00:00:00Z", "max_input_tokens": self._host.state.window or None}
            listing = {"data": [model], "has_more": False, "first_id": name, "last_id": name}
            return _json(listing if path == "/v1/models" else model)
        if method == "HEAD":
            return _plain(b"")
        raise ApiError(404, "The local model serves /v1/messages, its count_tokens, and /v1/models.")

    async def _message(self, body: bytes) -> httpx.Response:
        answers = self._host.ask("message", body)
        try:
            if _checked(await anext(answers)).streamed:
                return httpx.Response(200, headers={"content-type": "text/event-stream"}, stream=_Stream(answers))
            return _json(assemble([event async for answer in answers for event in _checked(answer).events]))
        except BaseException:
            await answers.aclose()
            raise


class _Stream(httpx.AsyncByteStream):
    def __init__(self, answers: AsyncGenerator[Answer]) -> None:
        self._answers = answers
        self._next: asyncio.Future[Answer] | None = None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        done = False
        while not done:
            self._next = asyncio.ensure_future(anext(self._answers))
            while not (await asyncio.wait([self._next], timeout=PING_SECONDS))[0]:
                yield _encoded({"type": "ping"})
            done = (answer := self._next.result()).done
            failure = [msgspec.json.decode(ApiError(*answer.error).body)] if answer.error else []
            yield b"".join(map(_encoded, answer.events + failure))

    async def aclose(self) -> None:
        if self._next and self._next.cancel():
            await asyncio.wait([self._next])
        await self._answers.aclose()


def assemble(events: list[Event]) -> Event:
    """The message that a stream spells out."""
    message: Event = {}
    for event in events:
        match event:
            case {"type": "message_start"}:
                message = event["message"] | {"content": []}
            case {"type": "content_block_start"}:
                message["content"].append(dict(event["content_block"]))
            case {"type": "content_block_delta", "delta": {"partial_json": arguments}}:
                message["content"][-1]["input"] = msgspec.json.decode(arguments)
            case {"type": "content_block_delta", "delta": delta}:
                field = delta["type"].removesuffix("_delta")
                message["content"][-1][field] += delta[field]
            case {"type": "message_delta"}:
                message |= event["delta"] | {"usage": event["usage"]}
    return message


def _checked(answer: Answer) -> Answer:
    if answer.error:
        raise ApiError(*answer.error, retry=answer.error[0] >= 500)
    return answer


def _encoded(event: Event) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (event["type"].encode(), msgspec.json.encode(event))


def _plain(content: bytes, status: int = 200, headers: dict[str, str] | None = None) -> httpx.Response:
    headers = (headers or {"content-type": "application/json"}) | {"content-length": str(len(content))}
    return httpx.Response(status, headers=headers, stream=httpx.ByteStream(content))


def _json(value: object) -> httpx.Response:
    return _plain(msgspec.json.encode(value))
