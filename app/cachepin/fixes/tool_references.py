from collections.abc import Iterator

import msgspec

from cachepin.fixes.fix import Fix
from cachepin.messages.body import RequestBody, decode
from cachepin.messages.json_spans import Span, Splice, fields, items

_TYPE = b'"tool_reference"'


def spell_out(body: RequestBody) -> Iterator[Splice]:
    if _TYPE not in body.raw:
        return
    for index in range(body.message_count):
        span = body.span(index)
        if body.raw.find(_TYPE, span.start, span.end) >= 0 and body.role(index) == b"user":
            yield from _in_content(body.raw, fields(body.raw, span.start).get("content"))


def _in_content(raw: bytes, content: Span | None) -> Iterator[Splice]:
    if content is None or raw[content.start] not in b"[":
        return
    for span in items(raw, content.start):
        block = fields(raw, span.start)
        kind = block["type"].of(raw) if "type" in block else None
        if kind == b'"tool_result"':
            yield from _in_content(raw, block.get("content"))
        elif kind == _TYPE:
            reference = decode(span.of(raw))
            text = {"type": "text", "text": f"Tool loaded: {reference.get('tool_name')}\n"}
            marker = {"cache_control": reference["cache_control"]} if "cache_control" in reference else {}
            yield Splice(*span, msgspec.json.encode(text | marker))


FIX = Fix(
    name="tool_references",
    title="Spell out tool references",
    help="Turns the tool_reference blocks of tool search, which other servers refuse, into text.",
    default=True,
    edit_body=spell_out,
    built_into_the_local_model=True,
)
