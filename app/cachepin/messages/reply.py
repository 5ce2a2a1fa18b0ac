"""Reads the id, the model and the usage out of a reply, streamed or plain."""

import re

import msgspec

from cachepin.messages.usage import ReportedUsage, Usage

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")


class Reply(msgspec.Struct, frozen=True):
    id: str | None = None
    model: str | None = None
    usage: Usage = Usage()


class _Message(msgspec.Struct):
    id: str | None = None
    model: str | None = None
    usage: ReportedUsage | None = None
    message: "_Message | None" = None


_message = msgspec.json.Decoder(_Message)


def read_reply(content: bytes) -> Reply:
    """A cut or malformed reply gives whatever its sound events say."""
    documents = [content] if content.lstrip()[:1] == b"{" else _event_data(content)
    message_id, model, usage = None, None, ReportedUsage()
    for document in documents:
        try:
            event = _message.decode(document)
        except (ValueError, RecursionError):
            continue
        message = event.message or event
        message_id, model = message.id or message_id, message.model or model
        if message.usage:
            usage.update(message.usage)
    return Reply(message_id, model, usage.as_usage())


def _event_data(stream: bytes) -> list[bytes]:
    return [
        b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:"))
        for event in _EVENT_END.split(stream.removeprefix(b"\xef\xbb\xbf"))
        if b'"message_start"' in event or b'"message_delta"' in event
    ]
