"""The simulator's routes."""

import asyncio
import json
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from cachepin.simulator.breakpoints import BreakpointCache
from cachepin.simulator.longest_prefix import PrefixCache
from cachepin.simulator.prompt import Json, RefusalError, count_tokens, parts_of

Script = Callable[[Json], list[Json]]
"""Gives the reply's content blocks for a request body."""


def say(text: str) -> Json:
    return {"type": "text", "text": text}


def think(text: str) -> Json:
    return {"type": "thinking", "thinking": text, "signature": "simulated"}


def use_tool(name: str, /, **arguments: object) -> Json:
    return {"type": "tool_use", "id": f"toolu_{secrets.token_hex(12)}", "name": name, "input": arguments}


@dataclass(frozen=True)
class Call:
    raw: bytes
    headers: Mapping[str, str]
    usage: Json
    message_id: str

    @property
    def body(self) -> Json:
        return dict(json.loads(self.raw))


@dataclass
class Simulator:
    cache: BreakpointCache | PrefixCache = field(default_factory=BreakpointCache)
    script: Script = lambda body: [say("Done.")]
    clock: Callable[[], float] = time.time
    seconds_per_token: float = 0
    """Delays the reply for each token that was not read from the cache."""
    unreported: tuple[str, ...] = ()
    """Usage fields to leave out, as some servers do."""
    calls: deque[Call] = field(default_factory=lambda: deque(maxlen=500))

    def app(self) -> Starlette:
        return Starlette(
            routes=[
                Route("/v1/messages", self._messages, methods=["POST"]),
                Route("/v1/messages/count_tokens", self._count_tokens, methods=["POST"]),
                Route("/{path:path}", lambda request: Response(), methods=["HEAD"]),
            ],
            exception_handlers=dict.fromkeys((RefusalError, ValueError, LookupError, TypeError), _refuse),
        )

    async def _count_tokens(self, request: Request) -> Response:
        parts = parts_of(await request.json(), strip_stamp=True)
        return JSONResponse({"input_tokens": sum(count_tokens(len(part.text)) for part in parts)})

    async def _messages(self, request: Request) -> Response:
        raw = await request.body()
        body = json.loads(raw)
        warming = body.get("max_tokens") == 0
        if warming and body.get("stream"):
            raise RefusalError("max_tokens cannot be 0 on a streamed request")
        betas = [token.strip() for token in request.headers.get("anthropic-beta", "").split(",")]
        usage, make_readable = self.cache.look_up(body, betas, self.clock())
        if delay := self.seconds_per_token * (usage["input_tokens"] + usage["cache_creation_input_tokens"]):
            await asyncio.sleep(delay)  # even sleep(0) would let a parallel request miss by chance
        make_readable()
        content = [] if warming else await asyncio.to_thread(self.script, body)
        usage["output_tokens"] = sum(count_tokens(len(json.dumps(block))) for block in content)
        calls_tool = any(block["type"] == "tool_use" for block in content)
        message: Json = {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "max_tokens" if warming else "tool_use" if calls_tool else "end_turn",
            "stop_sequence": None,
            "usage": {name: value for name, value in usage.items() if name not in self.unreported},
        }
        self.calls.append(Call(raw, request.headers, usage, message["id"]))
        headers = {"request-id": f"req_{secrets.token_hex(12)}"}
        if not body.get("stream"):
            return JSONResponse(message, headers=headers)
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in stream_events(message))
        return Response(stream, headers=headers, media_type="text/event-stream")


def _refuse(request: Request, error: Exception) -> Response:
    details = {"type": "invalid_request_error", "message": f"{type(error).__name__}: {error}"}
    return JSONResponse({"type": "error", "error": details}, 400)


def stream_events(message: Json) -> Iterator[Json]:
    opening: Json = message | {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            empty: Json = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            empty = {name: "" for name in block if name != "type"}
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in empty]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    totals = {name: value for name, value in message["usage"].items() if name != "cache_creation"}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": totals}
    yield {"type": "message_stop"}
