"""The ways in which models write a value, and their translation into JSON, also of one that is half written."""

import json
import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, NoReturn

from cachepin.engine.decoding.scanning import safe_length
from cachepin.engine.tool_calls.escapes import escaped, unescaped, without_an_open_escape
from cachepin.engine.tool_calls.patterns import any_of, literal

BARE_KEY = r"[^\s{}\[\],:=<][^{}\[\],:=<]{0,200}"
_IN_JSON = {"(": "{", ")": "}", "=": ": ", ":": ": ", ",": ", ", "True": "true", "False": "false", "None": "null"}
_DEPTHS = {"{": 1, "[": 1, "}": -1, "]": -1}


class Read(NamedTuple):
    json: str
    """As far as it is certain. More text only adds to it."""
    end: int | None = None
    """None until the value is whole and valid."""


@dataclass(frozen=True, kw_only=True)
class Notation:
    quotes: tuple[str, ...] = ('"',)
    has_escapes: bool = True
    has_bare_keys: bool = False
    is_python: bool = False
    """Its words and escapes count beside JSON's."""
    is_a_keyword_call: bool = False
    """The outermost object is written as `(key=value)`."""

    def read(self, text: str, start: int) -> Read:
        """An object or an array."""
        parts = []
        depth = 0
        position = start
        while lexeme := self._lexeme.match(text, position):
            position = lexeme.end()
            parts.append(self._as_json(lexeme))
            depth += _DEPTHS.get(parts[-1], 0)
            if depth <= 0:
                whole = "".join(parts)
                return Read(whole, position) if is_valid(whole) else Read("".join(parts[:-1]))
            if lexeme["quote"] and not lexeme["closed"]:
                break
        return Read("".join(parts))

    @cached_property
    def _lexeme(self) -> re.Pattern[str]:
        quote = any_of(map(literal, self.quotes))
        plain = literal("".join(sorted({quote[0] for quote in self.quotes} | {"\\"})))
        other = r"\\.|(?!(?P=quote))[^\\]" if self.has_escapes else "(?!(?P=quote))."
        kinds = [f"(?P<quote>{quote})(?P<string>(?:[^{plain}]++|{other})*+)(?P<closed>(?P=quote))?"]
        if self.has_bare_keys:
            kinds.append(f"(?P<key>{BARE_KEY})(?=:)")
        if self.is_a_keyword_call:
            kinds.append(r"(?P<key>[^\s{}\[\](),:=]+)(?=\s*=)|[()=]")
        kinds += [r"[{}\[\],:]", r"[\w.+-]++(?=\s*[,}\])])"]
        return re.compile(rf"\s*+(?:{'|'.join(kinds)})", re.DOTALL)

    def _as_json(self, lexeme: re.Match[str]) -> str:
        if lexeme["closed"]:
            return quoted(unescaped(lexeme["string"]) if self.has_escapes else lexeme["string"])
        if lexeme["quote"]:
            return '"' + escaped(self._certain_part(lexeme["string"]))
        if lexeme.groupdict().get("key"):
            return quoted(lexeme["key"])
        word = lexeme.group().strip()
        return _IN_JSON.get(word, word)

    def _certain_part(self, written: str) -> str:
        if self.has_escapes:
            return unescaped(without_an_open_escape(written))
        return written[: safe_length(written, self.quotes)]


JSON = Notation()
PYTHON = Notation(quotes=('"', "'"), is_python=True)
"""Templates are rendered by Python, so models have learnt its spelling too."""
KEYWORDS = replace(PYTHON, is_a_keyword_call=True)
GEMMA = Notation(quotes=('<|"|>',), has_escapes=False, has_bare_keys=True, is_python=True)


def quoted(text: str) -> str:
    return f'"{escaped(text)}"'


def is_valid(text: str) -> bool:
    try:
        json.loads(text, parse_constant=_refuse, parse_float=_finite)
    except (ValueError, RecursionError):
        return False
    return True


def _refuse(text: str) -> NoReturn:
    raise ValueError(text)


def _finite(text: str) -> float:
    number = float(text)
    return number if math.isfinite(number) else _refuse(text)
