"""The escapes in the strings of JSON and Python."""

import json
import re
import sys

from cachepin.engine.tool_calls.patterns import any_of, literal

_HEX = "[0-9a-fA-F]"
_SURROGATE_PAIR = rf"u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_NO_SURROGATE = rf"u([0-9a-cA-CeEfF]{_HEX}|[dD][0-7]){_HEX}{{2}}"
JSON_ESCAPE = rf"""\\(["\\/bfnrt]|{_SURROGATE_PAIR}|{_NO_SURROGATE})"""
PYTHON_ESCAPE = rf"\\([^u]|{_SURROGATE_PAIR}|{_NO_SURROGATE})"

_ESCAPE = re.compile(rf"\\({_SURROGATE_PAIR}|u{_HEX}{{4}}|U{_HEX}{{8}}|x{_HEX}{{2}}|[0-7]{{1,3}}|.)", re.DOTALL)
_LONGEST_ESCAPE = 12
_BY_LETTER = dict(zip("abfnrtv\"'\\/", "\a\b\f\n\r\t\v\"'\\/", strict=True))
_SURROGATES = range(0xD800, 0xE000)
_REPLACEMENT_CHARACTER = "\ufffd"


def escaped(text: str) -> str:
    """As it stands between JSON's quotes."""
    return json.dumps(text, ensure_ascii=False)[1:-1]


def unescaped(written: str) -> str:
    return _ESCAPE.sub(_meaning, written)


def without_an_open_escape(written: str) -> str:
    for escape in _ESCAPE.finditer(written):
        if len(written) - escape.start() < _LONGEST_ESCAPE:
            return written[: escape.start()]
    return written


def any_spelling(text: str) -> str:
    """A pattern for this text between quotes, with each character escaped or not."""
    return "".join(_any_spelling_of(character) for character in text)


def _any_spelling_of(character: str) -> str:
    if character.isascii() and (character.isalnum() or character == "_"):
        return character
    code = character.encode("utf-16-be").hex(" ", 2)
    spellings = [literal(escaped(character)), "".join(rf"\\u(?i:{unit})" for unit in code.split())]
    if character in "'/":
        spellings.append(rf"\\{character}")
    return any_of(spellings)


def _meaning(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    if len(code) == 1:
        return _BY_LETTER.get(code, escape[0])
    if "\\" in code:
        return str(json.loads(f'"{escape[0]}"'))
    number = int(code[1:], 16)
    return _REPLACEMENT_CHARACTER if number in _SURROGATES or number > sys.maxunicode else chr(number)
