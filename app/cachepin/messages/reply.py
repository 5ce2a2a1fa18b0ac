"""Reads the id, the model and the usage out of a reply, streamed or plain."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from cachepin.errors import BAD_JSON
from cachepin.messages.usage import ReportedUsage, Usage
from cachepin.messages.verdict import verdict_in

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_EVENTS_THAT_WE_READ = re.compile(rb'"(?:message_start|message_delta|content_block_start|error)"')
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
    failed: bool = False
    """It holds an error, and no message."""


class _Message(msgspec.Struct):
    """A whole message, or an event that holds a part of one."""

    type: Any = None
    id: str | None = None
    model: str | None = None
    usage: ReportedUsage | None = None
    stop_reason: str | None = None
    diagnostics: Any = None
    content: Any = None
    content_block: Any = None
    message: "_Message | None" = None
    delta: "_Message | None" = None

    @property
    def tools(self) -> list[str]:
        blocks = self.content if isinstance(self.content, list) else [self.content_block]
        calls = [block for block in blocks if isinstance(block, dict) and block.get("type") == "tool_use"]
        return [str(call.get("name")) for call in calls]


_message_decoder = msgspec.json.Decoder(_Message)


def read_reply(content: bytes) -> Reply:
    """A cut or malformed reply gives whatever its sound events say."""
    message_id = None
    model = None
    stop_reason = None
    verdict = None
    tools = []
    has_an_error = False
    usage = ReportedUsage()
    for document in _documents(content):
        try:
            event = _message_decoder.decode(document)
        except BAD_JSON:
            continue
        message = event.message or event
        message_id = message.id or message_id
        model = message.model or model
        stop_reason = (event.delta or message).stop_reason or stop_reason
        verdict = verdict_in(message.diagnostics) or verdict
        tools += message.tools
        has_an_error = has_an_error or event.type == "error"
        if message.usage:
            usage.update(message.usage)
    failed = has_an_error and not usage.prompt and first_content_at(content) is None
    if failed:
        return Reply(failed=True)
    return Reply(message_id, model, usage.as_usage(), stop_reason, tuple(tools), verdict)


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
