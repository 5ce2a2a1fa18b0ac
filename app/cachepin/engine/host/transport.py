"""The local model's Messages API, as an httpx transport, so that the proxy can use it like any other server."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

import httpx
import msgspec

from cachepin.engine.events import assemble
from cachepin.engine.host.worker_process import EngineHost
from cachepin.engine.protocol import Event, OrderKind, WorkerAnswer
from cachepin.messages.api_error import ApiError


class EngineTransport(httpx.AsyncBaseTransport):
    def __init__(self, host: EngineHost) -> None:
        self._host = host

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        body = await request.aread()
        try:
            return await self._route(request.method, request.url.path, body)
        except ApiError as error:
            return _response(error.body, error.status, error.headers)

    async def _route(self, method: str, path: str, body: bytes) -> httpx.Response:
        if method == "POST" and path == "/v1/messages":
            return await self._message(body)
        if method == "POST" and path == "/v1/messages/count_tokens":
            return await self._count_tokens(body)
        if method == "GET" and path == "/v1/models":
            model = self._describe_model()
            return _json({"data": [model], "has_more": False, "first_id": model["id"], "last_id": model["id"]})
        if method == "GET" and path.startswith("/v1/models"):
            return _json(self._describe_model())
        if method == "HEAD":
            return _response(b"")
        raise ApiError(404, "The local model serves /v1/messages, its count_tokens, and /v1/models.")

    async def _message(self, body: bytes) -> httpx.Response:
        answers = self._host.ask(OrderKind.MESSAGE, body)
        try:
            first = await anext(answers)
            _raise_if_failed(first)
            if first.streamed:
                headers = {"content-type": "text/event-stream"}
                return httpx.Response(200, headers=headers, stream=_EventStream(answers))
            events = []
            async for answer in answers:
                _raise_if_failed(answer)
                events += answer.events
            return _json(assemble(events))
        except BaseException:  # also when the client leaves, which cancels this task
            await answers.aclose()
            raise

    async def _count_tokens(self, body: bytes) -> httpx.Response:
        async with aclosing(self._host.ask(OrderKind.COUNT, body)) as answers:
            answer = await anext(answers)
        _raise_if_failed(answer)
        return _json({"input_tokens": answer.tokens})

    def _describe_model(self) -> dict[str, object]:
        name = self._host.settings().model_name
        return {
            "type": "model",
            "id": name,
            "display_name": name,
            "created_at": "1970-01-01T00:00:00Z",
            "max_input_tokens": self._host.state.window or None,
        }


class _EventStream(httpx.AsyncByteStream):
    """The worker's answers as server-sent events."""

    def __init__(self, answers: AsyncGenerator[WorkerAnswer]) -> None:
        self._answers = answers

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for answer in self._answers:
            yield _encode_answer(answer)

    async def aclose(self) -> None:
        await self._answers.aclose()


def _raise_if_failed(answer: WorkerAnswer) -> None:
    if answer.failure:
        is_our_fault = answer.failure.status >= 500
        raise ApiError(answer.failure.status, answer.failure.message, retry=is_our_fault)


def _encode_answer(answer: WorkerAnswer) -> bytes:
    events = list(answer.events)
    if answer.failure:
        error = ApiError(answer.failure.status, answer.failure.message)
        events.append(msgspec.json.decode(error.body))
    return b"".join(_encode_event(event) for event in events)


def _encode_event(event: Event) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (event["type"].encode(), msgspec.json.encode(event))


def _json(value: object) -> httpx.Response:
    return _response(msgspec.json.encode(value))


def _response(content: bytes, status: int = 200, headers: dict[str, str] | None = None) -> httpx.Response:
    if headers is None:
        headers = {"content-type": "application/json"}
    headers = {**headers, "content-length": str(len(content))}
    # As a stream, because the proxy cannot relay a body that httpx counts as read.
    return httpx.Response(status, headers=headers, stream=httpx.ByteStream(content))
