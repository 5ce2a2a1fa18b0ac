"""The simulator's routes."""

import asyncio
import json
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from cachepin.simulator.breakpoints import BreakpointCache
from cachepin.simulator.longest_prefix import PrefixCache
from cachepin.simulator.prompt import Json, RefusalError, count_tokens, parts_of
from cachepin.simulator.replies import new_id, say, stream_events, think, use_tool

__all__ = ["Script", "ServedCall", "Simulator", "say", "stream_events", "think", "use_tool"]

Script = Callable[[Json], list[Json]]
"""Gives the reply's content blocks for a request body."""

_CALLS_KEPT = 500
# A malformed body raises one of the last three while it is read.
_BAD_REQUEST_ERRORS = (RefusalError, ValueError, LookupError, TypeError)


@dataclass(frozen=True)
class ServedCall:
    raw: bytes
    headers: Mapping[str, str]
    usage: Json
    message_id: str

    @property
    def body(self) -> Json:
        return dict(json.loads(self.raw))


def _say_done(body: Json) -> list[Json]:
    return [say("Done.")]


@dataclass
class Simulator:
    cache: BreakpointCache | PrefixCache = field(default_factory=BreakpointCache)
    script: Script = _say_done
    clock: Callable[[], float] = time.time
    seconds_per_token: float = 0
    """Delays the reply for each token that was not read from the cache."""
    unreported: tuple[str, ...] = ()
    """Usage fields to leave out, as some servers do."""
    calls: deque[ServedCall] = field(default_factory=lambda: deque(maxlen=_CALLS_KEPT))

    def app(self) -> Starlette:
        return Starlette(
            routes=[
                Route("/v1/messages", self._messages, methods=["POST"]),
                Route("/v1/messages/count_tokens", self._count_tokens, methods=["POST"]),
                Route("/{path:path}", lambda request: Response(), methods=["HEAD"]),
            ],
            exception_handlers=dict.fromkeys(_BAD_REQUEST_ERRORS, _refuse),
        )

    async def _count_tokens(self, request: Request) -> Response:
        parts = parts_of(await request.json(), strip_stamp=True)
        return JSONResponse({"input_tokens": sum(count_tokens(part.text) for part in parts)})

    async def _messages(self, request: Request) -> Response:
        raw = await request.body()
        body = json.loads(raw)
        if _only_warms_the_cache(body) and body.get("stream"):
            raise RefusalError("max_tokens cannot be 0 on a streamed request")
        budget = (body.get("thinking") or {}).get("budget_tokens")
        if budget is not None and body["max_tokens"] <= budget:
            raise RefusalError("max_tokens must be above thinking.budget_tokens")

        usage = await self._read_prompt(body, request.headers.get("anthropic-beta", ""))
        content: list[Json] = []
        if not _only_warms_the_cache(body):
            content = await asyncio.to_thread(self.script, body)
        usage["output_tokens"] = sum(count_tokens(json.dumps(block)) for block in content)

        message: Json = {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": _stop_reason(body, content),
            "stop_sequence": None,
            "usage": {name: value for name, value in usage.items() if name not in self.unreported},
        }
        self.calls.append(ServedCall(raw, request.headers, usage, message["id"]))

        headers = {"request-id": new_id("req")}
        if body.get("stream"):
            return Response(_as_stream(message), headers=headers, media_type="text/event-stream")
        return JSONResponse(message, headers=headers)

    async def _read_prompt(self, body: Json, beta_header: str) -> Json:
        """Gives the usage. What the request writes to the cache is readable only after the delay."""
        betas = [token.strip() for token in beta_header.split(",")]
        usage, make_readable = self.cache.look_up(body, betas, self.clock())
        tokens_not_read = usage["input_tokens"] + usage["cache_creation_input_tokens"]
        delay = self.seconds_per_token * tokens_not_read
        if delay:  # even sleep(0) would let a parallel request rebuild by chance
            await asyncio.sleep(delay)
        make_readable()
        return usage


def _only_warms_the_cache(body: Json) -> bool:
    return body.get("max_tokens") == 0


def _stop_reason(body: Json, content: list[Json]) -> str:
    if _only_warms_the_cache(body):
        return "max_tokens"
    if any(block["type"] == "tool_use" for block in content):
        return "tool_use"
    return "end_turn"


def _as_stream(message: Json) -> str:
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in stream_events(message))


def _refuse(request: Request, error: Exception) -> Response:
    details = {"type": "invalid_request_error", "message": f"{type(error).__name__}: {error}"}
    return JSONResponse({"type": "error", "error": details}, 400)
