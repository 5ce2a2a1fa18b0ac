"""The text that changed between two requests. It is shown, and never stored."""

import difflib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from cachepin.messages.body import RequestBody
from cachepin.messages.content import as_blocks, plain_message, unmarked

Fields = Callable[[str], Any]
"""Gives a request's top-level field by its name."""
_LOCATION = re.compile(r"(tools|system|messages)\[(\d+)\]")
_UNESCAPED = {"n": "\n", '"': '"', "\\": "\\"}
_MOST_LINES = 120
_LINE_WIDTH = 160
_CONTEXT_LINES = 2
_MOST_COMPARED = 4000
"""Lines. difflib takes quadratic time."""


def changed_text(old: Fields, new: Fields, location: str) -> str:
    before = _lines(_at(old, location))
    after = _lines(_at(new, location))
    start = max(0, _shared_lines(before, after) - _CONTEXT_LINES)
    window = slice(start, start + _MOST_COMPARED)
    diff = difflib.unified_diff(before[window], after[window], lineterm="", n=_CONTEXT_LINES)
    lines = list(diff)[2:]  # past the names of the two files
    shown = ["…" if line.startswith("@@") else line for line in lines[1:_MOST_LINES]]
    if len(lines) > _MOST_LINES:
        shown.append("…")
    return "\n".join(shown)


def _shared_lines(before: list[str], after: list[str]) -> int:
    for index, (old, new) in enumerate(zip(before, after, strict=False)):
        if old != new:
            return index
    return min(len(before), len(after))


def _at(fields: Fields, location: str) -> Any:
    if location == "messages":
        return None
    match = _LOCATION.fullmatch(location)
    if match is None:
        return fields(location.partition(".")[0])
    entries = as_blocks(fields(match[1]))
    index = int(match[2])
    if index >= len(entries):
        return None
    return plain_message(entries[index]) if match[1] == "messages" else unmarked(entries[index])


def _lines(value: Any) -> list[str]:
    """Line breaks inside strings become real ones, and long lines are cut up, so that a small change looks small."""
    if value is None:
        return []
    text = json.dumps(value, indent=1, ensure_ascii=False)
    text = re.sub(r"\\(.)", lambda escape: _UNESCAPED.get(escape[1], escape[0]), text)
    lines = []
    for line in text.splitlines():
        lines += [line[start : start + _LINE_WIDTH] for start in range(0, len(line), _LINE_WIDTH)]
    return lines


def notes_on(old: RequestBody, new: RequestBody) -> Iterator[str]:
    """Changes that no cache should see, but that reports have tied to a miss."""
    for index in old.system_messages():
        if index >= new.message_count:
            return
        before = old.message(index)
        after = new.message(index)
        if plain_message(before) != plain_message(after) or not isinstance(after.get("content"), str):
            continue
        if any(isinstance(block, dict) and "cache_control" in block for block in as_blocks(before.get("content"))):
            yield (
                f"The system message at messages[{index}] had a cache marker, and changed its form from a list to a "
                "string. That should not matter, but two public reports tie it to a miss."
            )
