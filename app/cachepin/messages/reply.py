"""Reads the id, the model and the usage out of a reply, streamed or plain."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from cachepin.errors import BAD_JSON
from cachepin.messages.api_error import status_of
from cachepin.messages.usage import Refusal, ReportedUsage, Usage
from cachepin.messages.verdict import verdict_in

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_EVENTS_THAT_WE_READ = re.compile(rb'"(?:message_start|message_delta|message_stop|content_block_start|error)"')
# A server may keep a stream alive with empty text.
_CONTENT = re.compile(rb'"(?:text|thinking|partial_json|data)"\s*:\s*"[^"]|"type"\s*:\s*"\w*tool_use"')


class Reply(msgspec.Struct, frozen=True):
    id: str | None = None
    model: str | None = None
    usage: Usage = Usage()
    stop_reason: str | None = None
    tools: tuple[str, ...] = ()
    """Those that it calls."""
    verdict: str | None = None
    error_status: int | None = None
    """Of the error that it ends in. Such a call is not billed, and has no usage."""
    unfinished: bool = False


class _Message(msgspec.Struct):
    """A whole message, or an event that holds a part of one."""

    type: Any = None
    id: str | None = None
    model: str | None = None
    usage: ReportedUsage | None = None
    stop_reason: str | None = None
    stop_details: Any = None
    error: Any = None
    diagnostics: Any = None
    content: Any = None
    content_block: Any = None
    message: "_Message | None" = None
    delta: "_Message | None" = None

    @property
    def blocks(self) -> list[dict[str, Any]]:
        blocks = self.content if isinstance(self.content, list) else [self.content_block]
        return [block for block in blocks if isinstance(block, dict)]


_message_decoder = msgspec.json.Decoder(_Message)


def read_reply(content: bytes) -> Reply:
    """A cut or malformed reply gives whatever its sound events say."""
    message_id = None
    model = None
    stop_reason = None
    refusal = None
    verdict = None
    blocks = []
    has_ended = False
    usage = ReportedUsage()
    for event in _events(content):
        if event.type == "error" and not stop_reason:
            return Reply(message_id, model, error_status=status_of(_field(event.error, "type")))
        message = event.message or event
        ending = event.delta or message
        message_id = message.id or message_id
        model = message.model or model
        stop_reason = ending.stop_reason or stop_reason
        verdict = verdict_in(message.diagnostics) or verdict
        blocks += message.blocks
        has_ended = has_ended or event.type in (None, "message", "message_stop")
        if message.usage:
            usage.update(message.usage)
        if ending.stop_reason == "refusal":
            refusal = _refusal(ending.stop_details)
            if message.usage and message.usage.output_tokens == 0:  # a real zero, after the start's token or two
                usage.output_tokens = 0
    handovers = [block for block in blocks if block.get("type") == "fallback"]
    last_model = _field(handovers[-1].get("to"), "model") if handovers else None
    return Reply(
        id=message_id,
        model=usage.fallback_model or last_model or model,
        usage=usage.as_usage(refusal, [_refusal(block.get("trigger")) for block in handovers]),
        stop_reason=stop_reason,
        tools=tuple(str(block.get("name")) for block in blocks if block.get("type") == "tool_use"),
        verdict=verdict,
        unfinished=not (has_ended or stop_reason),
    )


def _field(holder: Any, name: str) -> str | None:
    value = holder.get(name) if isinstance(holder, dict) else None
    return value if isinstance(value, str) else None


def _refusal(details: Any) -> Refusal:
    return Refusal(_field(details, "category"))


def _events(content: bytes) -> Iterator[_Message]:
    for document in _documents(content):
        try:
            yield _message_decoder.decode(document)
        except BAD_JSON:
            continue


def first_content_at(content: bytes) -> int | None:
    """How many bytes of a stream it takes to see something that the model wrote."""
    first_block = content.find(b"content_block_")
    if first_block < 0:
        return None
    found = _CONTENT.search(content, first_block)
    return found.end() if found else None


def _documents(content: bytes) -> Iterator[bytes]:
    """A plain reply, or those events of a stream that hold more than content."""
    if content.lstrip().startswith(b"{"):
        yield content
        return
    for event in _EVENT_END.split(content.removeprefix(_BYTE_ORDER_MARK)):
        if _EVENTS_THAT_WE_READ.search(event):
            data = [line.removeprefix(b"data:") for line in event.splitlines() if line.startswith(b"data:")]
            yield b"\n".join(data)
