"""The text that changed between two requests. It is shown, and never stored."""

import difflib
import json
import re
from collections.abc import Callable
from typing import Any

from cachepin.messages.content import as_blocks, plain_message, unmarked

_LOCATION = re.compile(r"(tools|system|messages)\[(\d+)\]")
_MOST_LINES, _LINE_WIDTH, _MOST_COMPARED = 120, 160, 4000


def changed_text(old: Callable[[str], Any], new: Callable[[str], Any], location: str) -> str:
    """`old` and `new` give a top-level field of their request by its name."""
    before, after = _lines(_at(old, location)), _lines(_at(new, location))
    start = next((index for index, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1]), None)
    start = max(0, (min(len(before), len(after)) if start is None else start) - 2)
    window = slice(start, start + _MOST_COMPARED)
    lines = list(difflib.unified_diff(before[window], after[window], lineterm="", n=2))[2:]
    shown = ["…" if line.startswith("@@") else line for line in lines[1:_MOST_LINES]]
    return "\n".join(shown + ["…"] * (len(lines) > _MOST_LINES))


def _at(field: Callable[[str], Any], location: str) -> Any:
    if not (match := _LOCATION.fullmatch(location)):
        return None if location == "messages" else field(location.partition(".")[0])
    entries, index = as_blocks(field(match[1])), int(match[2])
    entry = entries[index] if index < len(entries) else None
    return plain_message(entry) if match[1] == "messages" else unmarked(entry)


def _lines(value: Any) -> list[str]:
    """Line breaks inside strings become real ones, and long lines are cut up, so that a small change looks small."""
    text = "" if value is None else json.dumps(value, indent=1, ensure_ascii=False)
    text = re.sub(r"\\(.)", lambda escape: {"n": "\n", '"': '"', "\\": "\\"}.get(escape[1], escape[0]), text)
    return [
        line[start : start + _LINE_WIDTH] for line in text.splitlines() for start in range(0, len(line), _LINE_WIDTH)
    ]
