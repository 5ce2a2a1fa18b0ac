"""Reads the id, the model and the usage out of a reply, streamed or plain."""

import re
from collections.abc import Iterator

import msgspec

from cachepin.errors import BAD_JSON
from cachepin.messages.usage import ReportedUsage, Usage

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Reply(msgspec.Struct, frozen=True):
    id: str | None = None
    model: str | None = None
    usage: Usage = Usage()
    stop_reason: str | None = None


class _Message(msgspec.Struct):
    """A whole message, or an event that holds a part of one."""

    id: str | None = None
    model: str | None = None
    usage: ReportedUsage | None = None
    stop_reason: str | None = None
    message: "_Message | None" = None
    delta: "_Message | None" = None


_message_decoder = msgspec.json.Decoder(_Message)


def read_reply(content: bytes) -> Reply:
    """A cut or malformed reply gives whatever its sound events say."""
    message_id = None
    model = None
    stop_reason = None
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
        if message.usage:
            usage.update(message.usage)
    return Reply(message_id, model, usage.as_usage(), stop_reason)


def _documents(content: bytes) -> Iterator[bytes]:
    """A plain reply, or those events of a stream that can hold usage."""
    if content.lstrip().startswith(b"{"):
        yield content
        return
    for event in _EVENT_END.split(content.removeprefix(_BYTE_ORDER_MARK)):
        if b'"message_start"' in event or b'"message_delta"' in event:
            data = [line.removeprefix(b"data:") for line in event.splitlines() if line.startswith(b"data:")]
            yield b"\n".join(data)
