"""Regular expressions that Python and the grammar library read alike."""

import re
from collections.abc import Iterable

GAP = r"[ \t\r\n]{0,24}"
"""Bounded, or a weak model could write white space for ever."""
ANYTHING = "(?s:.*)"
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")


def literal(text: str) -> str:
    escaped = _SPECIAL.sub(r"\\\g<0>", text)
    return escaped.replace("\n", r"\n").replace("\r", r"\r")


def loosely(*parts: str) -> str:
    """These texts in turn, each perhaps after some white space."""
    return "".join(GAP + literal(part) for part in parts)


def any_of(patterns: Iterable[str]) -> str:
    return f"({'|'.join(patterns)})"
