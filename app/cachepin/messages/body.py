"""A request body, scanned once and never re-encoded."""

import json
import re
from itertools import accumulate, compress, count, repeat
from operator import add
from typing import Any

import msgspec

from cachepin.messages.json_spans import KEY, SEPARATOR, Span, key_name, skip, value_at

LARGEST_BODY = 64 * 2**20
_ABSENT = msgspec.Raw()
_LEADING_ROLE = re.compile(rb'\{\s*"role"\s*:\s*"(\w+)"')
_NO_ORDINARY_TURN = re.compile(rb'(?!\{"role":"(?:user|assistant)")')


class _Outline(msgspec.Struct):
    """The large parts stay undecoded; their lengths let us step over them."""

    messages: list[msgspec.Raw]
    model: str = ""
    system: msgspec.Raw = _ABSENT
    tools: msgspec.Raw = _ABSENT


_outline = msgspec.json.Decoder(_Outline)
_LONE_SURROGATE = re.compile(
    rb"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)",  # a pair, a lone half, or any other escape
    re.IGNORECASE | re.DOTALL,
)


class UnreadableBodyError(ValueError):
    pass


def without_lone_surrogates(text: bytes) -> bytes:
    """JavaScript writes half an emoji where it cuts a string. The stand-in has the same length."""
    return _LONE_SURROGATE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], text)


def decode(text: bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        return json.loads(without_lone_surrogates(text))


class RequestBody:
    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        try:
            try:
                outline = _outline.decode(raw)
            except msgspec.DecodeError:
                outline = _outline.decode(without_lone_surrogates(raw))
        except (ValueError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
            raise UnreadableBodyError(f"not a Messages request: {cause}") from None
        self._outline = outline
        self.model = outline.model
        self.fields: dict[str, Span] = {}
        self._starts: list[int] = []
        self._locate()

    def _locate(self) -> None:
        raw, outline = self.raw, self._outline
        lengths = {"system": len(outline.system), "tools": len(outline.tools)}
        position = raw.index(b"{") + 1
        while key := KEY.match(raw, position):
            name, start = key_name(key[1]), key.end()
            if name in self.fields:
                break
            if name == "messages":
                position = self._locate_messages(start)
            else:
                position = start + lengths[name] if name in lengths else value_at(raw, start).end
            self.fields[name] = Span(start, position)
        if raw[position:].strip() != b"}":
            raise UnreadableBodyError("not a Messages request: a top-level field is given twice")

    def _locate_messages(self, start: int) -> int:
        raw, messages = self.raw, self._outline.messages
        # Clients put one comma between messages, which takes no loop in Python. Any other spacing does.
        self._starts = list(accumulate(map(add, map(len, messages), repeat(1)), initial=start + 1))
        if messages and all(map(raw.startswith, messages, self._starts)):
            return skip(SEPARATOR, raw, self._starts[-1] - 1) + 1
        self._starts, position = [], start + 1
        for length in map(len, messages):
            self._starts.append(skip(SEPARATOR, raw, position))
            position = self._starts[-1] + length
        return skip(SEPARATOR, raw, position) + 1

    @property
    def message_count(self) -> int:
        return len(self._outline.messages)

    def span(self, index: int) -> Span:
        start = self._starts[index]
        return Span(start, start + len(self._outline.messages[index]))

    def message(self, index: int) -> Any:
        return decode(self.span(index).of(self.raw))

    def role(self, index: int) -> bytes:
        if leading := _LEADING_ROLE.match(self.raw, self._starts[index]):
            return leading[1]
        message = self.message(index)
        return str(message.get("role")).encode() if isinstance(message, dict) else b""

    def system_messages(self) -> list[int]:
        unusual = compress(count(), map(_NO_ORDINARY_TURN.match, self._outline.messages))
        return [index for index in unusual if self.role(index) == b"system"]

    def get(self, name: str) -> Any:
        """One top-level field, decoded; None where it is absent."""
        return decode(self.fields[name].of(self.raw)) if name in self.fields else None
