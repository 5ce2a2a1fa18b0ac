"""A request's prefix as hashes, block by block: enough to say where two differ, and nothing of what they say."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any

import msgspec
import xxhash

from cachepin.messages.body import RequestBody, decode
from cachepin.messages.content import as_blocks, plain_message, split_system, unmarked

CONTENT_BYTES, MESSAGE_BYTES = 8, 12
NO_ORDER = bytes(MESSAGE_BYTES - CONTENT_BYTES)
_RUNS = ("tool_use", "tool_result")
_LONGEST_VALUE = 200


class Block(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A tool, or a block of the system prompt."""

    index: int
    name: str
    hash: int
    order: int | None
    """Of the keys in a tool's schema. Transcripts do not vouch for it."""
    size: int


class Shape(msgspec.Struct, frozen=True, array_like=True):
    tools: tuple[Block, ...] = ()
    system: tuple[Block, ...] = ()
    marked: int | None = None
    """Bytes up to the last cache marker among these, which is all that Claude shares between conversations."""


class Fingerprint(msgspec.Struct, frozen=True, kw_only=True):
    shape: Shape
    parameters: dict[str, str]
    """Those that are part of a cache's key. One that a source cannot see is absent."""
    messages: bytes
    """Twelve bytes each: eight of the content's SHA-256, as transcripts give it, and four for the order of keys."""
    positions: int
    """Places that a breakpoint has to look back over. Only the difference between two requests means anything."""
    stamp: int | None = None
    system_messages: int = 0
    size: int | None = None

    @property
    def message_count(self) -> int:
        return len(self.messages) // MESSAGE_BYTES


def _encode(value: Any, *, sort: bool = True) -> bytes:
    return msgspec.json.encode(value, order="sorted" if sort else None)


def message_hash(message: Any) -> bytes:
    return hashlib.sha256(_encode(plain_message(message))).digest()[:CONTENT_BYTES]


def shape_of(tools: Any, system: Sequence[Any], *, first_system: int, on_wire: bool) -> Shape:
    """Deferred tools lie outside the prefix."""

    def block(index: int, value: Any) -> Block:
        fields = value if isinstance(value, dict) else {}
        content = _encode(unmarked(value))
        order = xxhash.xxh32_intdigest(_encode(fields.get("input_schema"), sort=False)) if on_wire else None
        name = str(fields.get("name", ""))[:_LONGEST_VALUE]
        return Block(index, name, xxhash.xxh3_64_intdigest(content), order, len(content))

    loaded = [
        (index, tool)
        for index, tool in enumerate(tools if isinstance(tools, list) else ())
        if not (isinstance(tool, dict) and tool.get("defer_loading"))
    ]
    entries = [*loaded, *enumerate(system, first_system)]
    blocks = tuple(block(*entry) for entry in entries)
    ends = zip(accumulate(one.size for one in blocks), entries, strict=True)
    marked = max((end for end, (_, value) in ends if isinstance(value, dict) and "cache_control" in value), default=0)
    return Shape(blocks[: len(loaded)], blocks[len(loaded) :], marked if on_wire else None)


def parameters_of(fields: Mapping[str, Any]) -> dict[str, str]:
    output, thinking = fields.get("output_config"), fields.get("thinking")
    values = {
        "model": fields.get("model"),
        "speed": fields.get("speed") or "standard",
        "thinking": thinking or {"type": "disabled"},
        "effort": (output.get("effort") if isinstance(output, dict) else None) or "high",
        "tool_choice": fields.get("tool_choice") or {"type": "auto"},
    }
    return {
        name: (value if isinstance(value, str) else _encode(value).decode())[:_LONGEST_VALUE]
        for name, value in values.items()
    }


def stamp_hash(fields: dict[str, str] | None) -> int:
    return 0 if fields is None else xxhash.xxh32_intdigest(_encode(fields, sort=False))


def beta_set(tokens: Iterable[str]) -> str:
    return ",".join(sorted({token.strip()[:_LONGEST_VALUE] for token in tokens} - {""}))


def count_positions(types: Iterable[str | None]) -> int:
    """A run of tool calls, or of tool results, is one position."""
    return sum(not (kind in _RUNS and kind == last) for last, kind in pairwise((None, *types)))


class _Message(msgspec.Struct, frozen=True, gc=False):
    hashes: bytes
    positions: int
    has_image: bool
    is_system: bool


@lru_cache(maxsize=8192)
def _slot(key: int) -> list[_Message]:
    """Each turn repeats the whole history, so messages are remembered by a fast hash of their bytes."""
    return []


def _read_message(raw: memoryview) -> _Message:
    if not (slot := _slot(xxhash.xxh3_128_intdigest(raw))):
        message = decode(bytes(raw))
        fields = message if isinstance(message, dict) else {}
        blocks = [block for block in as_blocks(fields.get("content")) if isinstance(block, dict)]
        inner = [part for block in blocks for part in as_blocks(block.get("content")) if isinstance(part, dict)]
        order = xxhash.xxh32_digest(_encode([block.get("input") for block in blocks if "input" in block], sort=False))
        positions = count_positions(block.get("type") for block in blocks)
        has_image = any(block.get("type") == "image" for block in blocks + inner)
        slot.append(_Message(message_hash(message) + order, positions, has_image, fields.get("role") == "system"))
    return slot[0]


def fingerprint(body: RequestBody, extra: Mapping[str, str] = {}) -> Fingerprint:
    """`extra` holds the parameters that are not in the body."""
    raw, system = memoryview(body.raw), as_blocks(body.get("system"))
    stamp, blocks = split_system(system)
    messages = [_read_message(raw[slice(*body.span(index))]) for index in range(body.message_count)]
    fields = {name: body.get(name) for name in ("model", "speed", "thinking", "output_config", "tool_choice")}
    images = {"images": "present" if any(message.has_image for message in messages) else "absent"}
    return Fingerprint(
        shape=shape_of(body.get("tools"), blocks, first_system=len(system) - len(blocks), on_wire=True),
        parameters=parameters_of(fields) | images | dict(extra),
        messages=b"".join(message.hashes for message in messages),
        positions=sum(message.positions for message in messages),
        stamp=stamp_hash(stamp),
        system_messages=sum(message.is_system for message in messages),
        size=len(raw),
    )
