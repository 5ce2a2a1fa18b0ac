"""Where values lie in JSON text, so that one can change while every other byte stays.

The text must be valid JSON: callers decode it first.
"""

import json
import re
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

STRING = rb'"(?:[^"\\]++|\\.)*+"'
KEY = re.compile(rb"[\s,]*+(" + STRING + rb")\s*+:\s*+", re.DOTALL)
SEPARATOR = re.compile(rb"[\s,]*+")
_SCALAR = re.compile(STRING + rb"|[^\s,\]}]++", re.DOTALL)
_UP_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|' + STRING + rb")*+.", re.DOTALL)


class Span(NamedTuple):
    start: int
    end: int

    def of(self, text: bytes) -> bytes:
        return text[self.start : self.end]


class Member(NamedTuple):
    name: str
    start: int
    value: Span


class Splice(NamedTuple):
    start: int
    end: int
    replacement: bytes


def skip(pattern: re.Pattern[bytes], text: bytes, position: int) -> int:
    match = pattern.match(text, position)
    if match is None:
        raise ValueError(f"unexpected JSON at byte {position}")
    return match.end()


def value_at(text: bytes, start: int) -> Span:
    if text[start] not in b"[{":
        return Span(start, skip(_SCALAR, text, start))
    depth = 1
    position = start + 1
    while depth:
        position = skip(_UP_TO_BRACKET, text, position)
        depth += 1 if text[position - 1] in b"[{" else -1
    return Span(start, position)


def key_name(quoted: bytes) -> str:
    return str(json.loads(quoted)) if b"\\" in quoted else quoted[1:-1].decode()


def members(text: bytes, start: int) -> Iterator[Member]:
    """The members of the object that opens at `start`."""
    position = start + 1
    while key := KEY.match(text, position):
        value = value_at(text, key.end())
        yield Member(key_name(key[1]), key.start(1), value)
        position = value.end


def fields(text: bytes, start: int) -> dict[str, Span]:
    """Values by name; of two equal names the last counts, as in JSON parsers. Empty for a non-object."""
    if text[start] not in b"{":
        return {}
    return {member.name: member.value for member in members(text, start)}


def items(text: bytes, start: int) -> Iterator[Span]:
    """The items of the array that opens at `start`."""
    position = skip(SEPARATOR, text, start + 1)
    while text[position] not in b"]":
        item = value_at(text, position)
        yield item
        position = skip(SEPARATOR, text, item.end)


def spliced(text: bytes, splices: Iterable[Splice]) -> bytes:
    """Insertions at one place keep the order in which they were given."""
    view = memoryview(text)
    position = 0
    pieces: list[bytes | memoryview] = []
    for start, end, replacement in sorted(splices, key=attrgetter("start", "end")):
        if start < position:
            raise ValueError(f"two edits overlap at byte {start}")
        pieces += (view[position:start], replacement)
        position = end
    return b"".join((*pieces, view[position:])) if pieces else text
