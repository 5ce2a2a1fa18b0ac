"""Servers move a mid-conversation system message to the front, or refuse it.

Its text joins the user message before it, marked as a reminder. A user message of its own would make
chat templates drop earlier thinking, and the cache with it.
"""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from cachepin.fixes.fix import Fix
from cachepin.messages.body import RequestBody
from cachepin.messages.content import as_blocks
from cachepin.messages.json_spans import Span, Splice, fields, items
from cachepin.messages.reminders import as_reminder

GAP = "\n\n"
_TOOL_CHANGES = {"tool_addition": "Tool added", "tool_removal": "Tool removed"}
_encode = msgspec.json.encode


def keep_in_place(body: RequestBody) -> Iterator[Splice]:
    for first, last in _runs(body.system_messages()):
        start = body.span(first).start
        end = body.span(last).end
        text, marker = _text_and_marker([body.message(index) for index in range(first, last + 1)])
        if first > 0 and body.role(first - 1) == b"user":
            yield from _append(body.raw, body.span(first - 1), text, marker)
            yield Splice(body.span(first - 1).end, end, b"")
        elif text:
            yield Splice(start, end, _encode({"role": "user", "content": [_text_block(text, marker)]}))
        elif first > 0:
            yield Splice(body.span(first - 1).end, end, b"")
        elif last + 1 < body.message_count:
            yield Splice(start, body.span(last + 1).start, b"")
        else:
            yield Splice(start, end, b"")


def _runs(indices: list[int]) -> list[tuple[int, int]]:
    """The first and the last index of each unbroken run."""
    present = set(indices)
    firsts = [index for index in indices if index - 1 not in present]
    lasts = [index for index in indices if index + 1 not in present]
    return list(zip(firsts, lasts, strict=True))


def _text_and_marker(messages: list[Any]) -> tuple[str, Any]:
    blocks = [block for message in messages for block in as_blocks(message.get("content"))]
    markers = [block["cache_control"] for block in blocks if block.get("cache_control")]
    texts = [as_reminder(text) for text in map(_block_text, blocks) if text.strip()]
    last_marker = markers[-1] if markers else None
    return GAP.join(texts), last_marker


def _block_text(block: dict[str, Any]) -> str:
    if block["type"] == "text":
        return str(block["text"])
    if block["type"] in _TOOL_CHANGES and block.get("tool", {}).get("name"):
        return f"{_TOOL_CHANGES[block['type']]}: {block['tool']['name']}"
    return json.dumps({name: value for name, value in block.items() if name != "cache_control"})


def _text_block(text: str, marker: Any = None) -> dict[str, Any]:
    return {"type": "text", "text": text} | ({"cache_control": marker} if marker else {})


def _append(raw: bytes, message: Span, text: str, marker: Any) -> Iterator[Splice]:
    """The marker moves with the text: servers with breakpoints cache only up to one."""
    content = fields(raw, message.start)["content"]
    if raw[content.start] in b'"':
        # The list form gets a block of its own, so this form must too, or a flip of form would change the prompt.
        if text:
            yield _insert(content.start, b'[{"type":"text","text":')
            yield _insert(content.end, b"}," + _encode(_text_block(GAP + text, marker)) + b"]")
        return
    blocks = list(items(raw, content.start))
    last = fields(raw, blocks[-1].start) if blocks else {}
    if text and not ("type" in last and last["type"].of(raw) == b'"tool_result"'):
        yield _add_item(raw, content, _text_block(GAP + text, marker))
        return
    if text:
        yield _append_to_result(raw, blocks[-1], last.get("content"), text)
    if marker and last and "cache_control" not in last:
        yield _insert(blocks[-1].end - 1, b',"cache_control":' + _encode(marker))


def _append_to_result(raw: bytes, result: Span, content: Span | None, text: str) -> Splice:
    if content is None:
        return _insert(result.end - 1, b',"content":' + _encode(text))
    if raw[content.start] in b'"':
        return _insert(content.end - 1, _encode(GAP + text)[1:-1])
    if raw[content.start] in b"[":
        return _add_item(raw, content, _text_block(GAP + text))
    return Splice(content.start, content.end, _encode(text))


def _add_item(raw: bytes, array: Span, block: dict[str, Any]) -> Splice:
    comma = b"," if raw[array.start + 1 : array.end - 1].strip() else b""
    return _insert(array.end - 1, comma + _encode(block))


def _insert(position: int, text: bytes) -> Splice:
    return Splice(position, position, text)


FIX = Fix(
    name="system_in_place",
    title="Keep system messages in place",
    help="Adds each system message in mid-conversation to the user message before it, where servers leave it be.",
    default=True,
    edit_body=keep_in_place,
    built_into_the_local_model=True,
)
