"""Edits a JSON document in its own style. `remove` takes back exactly the bytes that `add` wrote."""

import json
import re
from typing import Any

from cachepin.messages.json_spans import Member, Span, Splice, items, members, spliced, value_at

Key = tuple[str | int, ...]
_INDENT = re.compile(rb"(\r\n|\n|\r)([ \t]*)$")


def locate(text: bytes, key: Key) -> Span | None:
    span = value_at(text, text.index(b"{"))
    for step in key:
        entries = _entries(text, span)
        matches = [entry.value for entry in entries if entry.name == str(step)]
        if not matches:
            return None
        span = matches[-1]
    return span


def raw_value(text: bytes, key: Key) -> str | None:
    span = locate(text, key)
    return span.of(text).decode() if span else None


def replace(text: bytes, key: Key, raw: str) -> bytes:
    return spliced(text, [Splice(*_existing(text, key), raw.encode())])


def add(text: bytes, container: Key, name: str | None, value: Any) -> bytes:
    """Adds a last member to an object, or with no name a last item to an array."""
    span = _existing(text, container)
    line_end, unit = _style(text)
    entries = _entries(text, span)
    outer = line_end + unit * len(container)
    lead = outer + unit
    if entries:  # the new entry is indented like the last one
        gap_start = entries[-2].value.end if len(entries) > 1 else span.start
        indent = _INDENT.search(text, gap_start, entries[-1].start)
        lead = indent[0].decode() if indent else ""
    body = json.dumps(value, ensure_ascii=False, indent=unit if lead else None).replace("\n", lead)
    if name is not None:
        body = f"{json.dumps(name)}: {body}"
    entry = lead + body
    if entries:
        return spliced(text, [Splice(entries[-1].value.end, entries[-1].value.end, f",{entry}".encode())])
    return spliced(text, [Splice(span.start + 1, span.end - 1, (entry + outer).encode())])


def remove(text: bytes, key: Key) -> bytes:
    span = _existing(text, key[:-1])
    entries = _entries(text, span)
    index = max(index for index, entry in enumerate(entries) if entry.name == str(key[-1]))
    if index > 0:
        cut = Span(entries[index - 1].value.end, entries[index].value.end)
    elif len(entries) > 1:
        cut = Span(entries[0].start, entries[1].start)
    else:
        cut = Span(span.start + 1, span.end - 1)
    return spliced(text, [Splice(cut.start, cut.end, b"")])


def _existing(text: bytes, key: Key) -> Span:
    span = locate(text, key)
    if span is None:
        raise KeyError(key)
    return span


def _entries(text: bytes, span: Span) -> list[Member]:
    if text[span.start] in b"[":
        return [Member(str(index), item.start, item) for index, item in enumerate(items(text, span.start))]
    return list(members(text, span.start)) if text[span.start] in b"{" else []


def _style(text: bytes) -> tuple[str, str]:
    """The line end and one step of indentation. Both are empty in a document on one line."""
    start = text.index(b"{")
    first = next(members(text, start), None)
    if first is None:
        return "\r\n" if b"\r\n" in text else "\n", "  "
    indent = _INDENT.search(text, start, first.start)
    return (indent[1].decode(), indent[2].decode()) if indent else ("", "")
