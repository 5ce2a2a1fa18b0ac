"""A request's prefix as hashes, block by block: enough to say where two differ, and nothing of what they say."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
import xxhash

from cachepin.messages.body import RequestBody, decode
from cachepin.messages.content import as_blocks, plain_message, split_system, unmarked

CONTENT_BYTES = 8
MESSAGE_BYTES = 12
NO_ORDER = bytes(MESSAGE_BYTES - CONTENT_BYTES)
_LONGEST_VALUE = 200
_MOST_REMEMBERED_MESSAGES = 8192


class Block(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A tool, or a block of the system prompt."""

    index: int
    name: str
    hash: int
    order: int | None
    """A hash of the order of keys in a tool's schema. None from a transcript, which may have reordered them."""
    size: int


class Shape(msgspec.Struct, frozen=True, array_like=True):
    """What comes before the messages."""

    tools: tuple[Block, ...] = ()
    system: tuple[Block, ...] = ()
    marked: int | None = None
    """Bytes up to the last cache marker among these, which is all that Claude shares between conversations."""

    @property
    def tools_size(self) -> int:
        return sum(block.size for block in self.tools)

    @property
    def system_size(self) -> int:
        return sum(block.size for block in self.system)


class Fingerprint(msgspec.Struct, frozen=True, kw_only=True):
    shape: Shape
    parameters: dict[str, str]
    """Those that are part of a cache's key. One that a source cannot see is absent."""
    messages: bytes
    """Twelve bytes each: eight of the content's SHA-256, as transcripts give it, and four for the order of keys."""
    positions: int
    """Places that a breakpoint has to look back over. Only the difference between two requests means anything."""
    stamp: int | None = None
    """None where the request was not seen on the wire."""
    system_messages: int = 0
    size: int | None = None
    has_thinking: bool = False
    """Whether an earlier reply holds some."""
    images: tuple[int, ...] = ()
    """For each image, the index of its message."""

    @property
    def message_count(self) -> int:
        return len(self.messages) // MESSAGE_BYTES

    @property
    def on_wire(self) -> bool:
        return self.stamp is not None

    def content_of(self, index: int) -> bytes:
        start = index * MESSAGE_BYTES
        return self.messages[start : start + CONTENT_BYTES]

    def key_order_of(self, index: int) -> bytes:
        start = index * MESSAGE_BYTES
        return self.messages[start + CONTENT_BYTES : start + MESSAGE_BYTES]


def _sorted_json(value: Any) -> bytes:
    return msgspec.json.encode(value, order="sorted")


def message_hash(message: Any) -> bytes:
    return hashlib.sha256(_sorted_json(plain_message(message))).digest()[:CONTENT_BYTES]


def _field(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def _block_of(index: int, value: Any, on_wire: bool) -> Block:
    content = _sorted_json(unmarked(value))
    name = str(_field(value, "name") or "")[:_LONGEST_VALUE]
    order = None
    if on_wire:
        order = xxhash.xxh32_intdigest(msgspec.json.encode(_field(value, "input_schema")))
    return Block(index, name, xxhash.xxh3_64_intdigest(content), order, len(content))


def shape_of(tools: Any, system: Sequence[Any], *, first_system: int, on_wire: bool) -> Shape:
    """Deferred tools lie outside the prefix."""
    if not isinstance(tools, list):
        tools = []
    loaded = [(index, tool) for index, tool in enumerate(tools) if not _field(tool, "defer_loading")]
    blocks = []
    size = 0
    marked = 0
    for index, value in (*loaded, *enumerate(system, first_system)):
        blocks.append(_block_of(index, value, on_wire))
        size += blocks[-1].size
        if isinstance(value, dict) and "cache_control" in value:
            marked = size
    return Shape(tuple(blocks[: len(loaded)]), tuple(blocks[len(loaded) :]), marked if on_wire else None)


def parameters_of(fields: Mapping[str, Any]) -> dict[str, str]:
    """Stating a default is the same as leaving it out."""
    values = {
        "model": fields.get("model"),
        "speed": fields.get("speed") or "standard",
        "thinking": fields.get("thinking") or {"type": "disabled"},
        "effort": _field(fields.get("output_config"), "effort") or "high",
        "tool_choice": fields.get("tool_choice") or {"type": "auto"},
    }
    return {name: _as_text(value)[:_LONGEST_VALUE] for name, value in values.items()}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else _sorted_json(value).decode()


def stamp_hash(fields: dict[str, str] | None) -> int:
    return 0 if fields is None else xxhash.xxh32_intdigest(msgspec.json.encode(fields))


def beta_set(tokens: Iterable[str]) -> str:
    return ",".join(sorted({token.strip()[:_LONGEST_VALUE] for token in tokens} - {""}))


def is_new_position(block_type: str | None, type_before: str | None) -> bool:
    """A run of tool calls, or of tool results, is one position."""
    return block_type != type_before or block_type not in ("tool_use", "tool_result")


class _Message(msgspec.Struct, frozen=True, gc=False):
    hashes: bytes
    positions: int
    images: int
    has_thinking: bool
    is_system: bool


# Each turn repeats the whole history, so messages are remembered by a fast hash of their bytes.
_remembered_messages: dict[int, _Message] = {}


def _remembered_message(raw: memoryview) -> _Message:
    key = xxhash.xxh3_128_intdigest(raw)
    message = _remembered_messages.get(key)
    if message is None:
        if len(_remembered_messages) >= _MOST_REMEMBERED_MESSAGES:
            _remembered_messages.clear()
        message = _read_message(decode(bytes(raw)))
        _remembered_messages[key] = message
    return message


def _blocks_in(value: Any) -> list[dict[str, Any]]:
    return [block for block in as_blocks(_field(value, "content")) if isinstance(block, dict)]


def _read_message(message: Any) -> _Message:
    positions = 0
    type_before = None
    images = 0
    has_thinking = False
    inputs = []
    for block in _blocks_in(message):
        if is_new_position(block.get("type"), type_before):
            positions += 1
        type_before = block.get("type")
        images += sum(part.get("type") == "image" for part in (block, *_blocks_in(block)))
        if block.get("type") == "thinking":
            has_thinking = True
        if "input" in block:
            inputs.append(block["input"])
    key_order = xxhash.xxh32_digest(msgspec.json.encode(inputs))
    is_system = _field(message, "role") == "system"
    return _Message(message_hash(message) + key_order, positions, images, has_thinking, is_system)


def _lifetime_of(system: Sequence[Any]) -> dict[str, str]:
    """As the last marker in the system prompt has it. Without one, it is not known."""
    markers = [block["cache_control"] for block in system if _field(block, "cache_control")]
    return {"lifetime": _as_text(_field(markers[-1], "ttl") or "5m")[:_LONGEST_VALUE]} if markers else {}


def fingerprint(body: RequestBody, extra: Mapping[str, str] = {}) -> Fingerprint:
    """`extra` holds the parameters that are not in the body."""
    raw = memoryview(body.raw)
    spans = map(body.span, range(body.message_count))
    messages = [_remembered_message(raw[span.start : span.end]) for span in spans]
    system = as_blocks(body.get("system"))
    stamp, blocks = split_system(system)
    fields = {name: body.get(name) for name in ("model", "speed", "thinking", "output_config", "tool_choice")}
    images = [index for index, message in enumerate(messages) for _ in range(message.images)]
    parameters = parameters_of(fields) | _lifetime_of(blocks) | {"images": "present" if images else "absent"}
    return Fingerprint(
        shape=shape_of(body.get("tools"), blocks, first_system=len(system) - len(blocks), on_wire=True),
        parameters={**parameters, **extra},
        messages=b"".join(message.hashes for message in messages),
        positions=sum(message.positions for message in messages),
        stamp=stamp_hash(stamp),
        system_messages=sum(message.is_system for message in messages),
        size=len(raw),
        has_thinking=any(message.has_thinking for message in messages),
        images=tuple(images),
    )
