"""A request body, scanned once and never re-encoded."""

import json
import re
from itertools import accumulate
from typing import Any

import msgspec

from cachepin.errors import BAD_JSON
from cachepin.messages.json_spans import KEY, SEPARATOR, Span, key_name, skip, value_at

LARGEST_BODY = 64 * 2**20
_ABSENT = msgspec.Raw()
_LEADING_ROLE = re.compile(rb'\{\s*"role"\s*:\s*"(\w+)"')
_ORDINARY_TURNS = (b'{"role":"user"', b'{"role":"assistant"')
_LONE_SURROGATE = re.compile(
    rb"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)",  # a pair, a lone half, or any other escape
    re.IGNORECASE | re.DOTALL,
)


class _Outline(msgspec.Struct):
    """The large parts stay undecoded; their lengths let us step over them."""

    messages: list[msgspec.Raw]
    model: str = ""
    system: msgspec.Raw = _ABSENT
    tools: msgspec.Raw = _ABSENT


_outline_decoder = msgspec.json.Decoder(_Outline)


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


def _read_outline(raw: bytes) -> _Outline:
    try:
        return _outline_decoder.decode(raw)
    except msgspec.DecodeError:
        return _outline_decoder.decode(without_lone_surrogates(raw))


class RequestBody:
    def __init__(self, raw: bytes) -> None:
        try:
            self._outline = _read_outline(raw)
        except RecursionError:
            raise UnreadableBodyError("not a Messages request: it is nested too deeply") from None
        except BAD_JSON as error:
            raise UnreadableBodyError(f"not a Messages request: {error}") from None
        self.raw = raw
        self.model = self._outline.model
        self.fields: dict[str, Span] = {}
        self._starts: list[int] = []
        self._locate_fields()

    def _locate_fields(self) -> None:
        known_lengths = {"system": len(self._outline.system), "tools": len(self._outline.tools)}
        position = self.raw.index(b"{") + 1
        while key := KEY.match(self.raw, position):
            name = key_name(key[1])
            start = key.end()
            if name in self.fields:
                break
            if name == "messages":
                position = self._locate_messages(start)
            elif name in known_lengths:
                position = start + known_lengths[name]
            else:
                position = value_at(self.raw, start).end
            self.fields[name] = Span(start, position)
        if self.raw[position:].strip() != b"}":
            raise UnreadableBodyError("not a Messages request: a top-level field is given twice")

    def _locate_messages(self, start: int) -> int:
        """Notes where each message starts, and gives the end of their list."""
        messages = self._outline.messages
        # Clients put exactly one comma between messages, so try that before searching for each one.
        self._starts = list(accumulate((len(message) + 1 for message in messages), initial=start + 1))
        if messages and all(map(self.raw.startswith, messages, self._starts)):
            return skip(SEPARATOR, self.raw, self._starts[-1] - 1) + 1
        self._starts = []
        position = start + 1
        for message in messages:
            position = skip(SEPARATOR, self.raw, position)
            self._starts.append(position)
            position += len(message)
        return skip(SEPARATOR, self.raw, position) + 1

    @property
    def message_count(self) -> int:
        return len(self._outline.messages)

    def span(self, index: int) -> Span:
        start = self._starts[index]
        return Span(start, start + len(self._outline.messages[index]))

    def message(self, index: int) -> Any:
        return decode(self.span(index).of(self.raw))

    def role(self, index: int) -> bytes:
        leading = _LEADING_ROLE.match(self.raw, self._starts[index])
        if leading:
            return leading[1]
        message = self.message(index)
        if not isinstance(message, dict):
            return b""
        return str(message.get("role")).encode()

    def system_messages(self) -> list[int]:
        found = []
        for index in range(self.message_count):
            is_ordinary = self.raw.startswith(_ORDINARY_TURNS, self._starts[index])
            if not is_ordinary and self.role(index) == b"system":
                found.append(index)
        return found

    def get(self, name: str) -> Any:
        """One top-level field, decoded; None where it is absent."""
        if name not in self.fields:
            return None
        return decode(self.fields[name].of(self.raw))


def model_in(raw: bytes) -> str:
    """Empty for a body that cannot be read."""
    try:
        return _read_outline(raw).model
    except BAD_JSON:
        return ""
