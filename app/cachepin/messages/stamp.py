"""The billing stamp with which Claude Code begins its system prompt."""

import re
from collections.abc import Iterator

PREFIX = "x-anthropic-billing-header:"
_FIELD = re.compile(r" *([A-Za-z_][\w.-]*)=([^;\s\"\\]*);?", re.ASCII)


def field_matches(text: str) -> Iterator[re.Match[str]]:
    """Each `name=value` of a stamp at the very start of `text`. The first other text ends it."""
    if text.startswith(PREFIX):
        position = len(PREFIX)
        while field := _FIELD.match(text, position):
            yield field
            position = field.end()


def split_stamp(text: str) -> tuple[dict[str, str] | None, str]:
    """The stamp's fields, or None without one, and the text after it."""
    if not text.startswith(PREFIX):
        return None, text
    matches = list(field_matches(text))
    end = matches[-1].end() if matches else len(PREFIX)
    return {field[1]: field[2] for field in matches}, text[end:]
