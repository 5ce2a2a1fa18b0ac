"""The tag by which Claude Code sets its own notes apart from a user's words and a tool's output."""

import re

OPENING = "<system-reminder>"
CLOSING = "</system-reminder>"
_START_OF_A_TAG = re.compile(r"<(?=[\s/]*+system-reminder)", re.IGNORECASE)


def is_reminder(text: str) -> bool:
    return text.startswith(OPENING) and text.rstrip().endswith(CLOSING)


def as_reminder(text: str) -> str:
    """Marked once. Any such tag inside it is escaped, so that the text cannot end its own mark."""
    if is_reminder(text) and len(_START_OF_A_TAG.findall(text)) == 2:
        return text
    return f"{OPENING}\n{_START_OF_A_TAG.sub('&lt;', text)}\n{CLOSING}"
