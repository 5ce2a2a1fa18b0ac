"""Regular expressions that Python and the grammar library read alike."""

import re

GAP = r"[ \t\r\n]{0,8}"
"""Bounded, or a weak model could write white space for ever."""
ANYTHING = "(?s:.*)"
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")


def literal(text: str) -> str:
    escaped = _SPECIAL.sub(r"\\\g<0>", text)
    return escaped.replace("\n", r"\n").replace("\r", r"\r")


def loosely(*parts: str) -> str:
    """These texts in turn, each perhaps after some white space."""
    return "".join(GAP + literal(part) for part in parts)
