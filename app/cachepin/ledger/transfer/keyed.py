"""Makes a fingerprint fit to leave the machine.

Anyone can hash a guess at a prompt and look for it among plain hashes. Keyed ones still say which parts are equal,
and that is all that causes need.
"""

from functools import lru_cache
from hashlib import blake2b

from msgspec.structs import replace

from cachepin.messages.fingerprint import CONTENT_BYTES, MESSAGE_BYTES, NO_ORDER, Block, Fingerprint, Shape

# An exact size would give away the length of a short secret. These steps hardly move an estimate of tokens.
_BLOCK_STEP = 64
_REQUEST_STEP = 512
_NO_STAMP = 0
_MARK = {"hashes": "keyed"}
"""Among a fingerprint's parameters. One that was imported is passed on as it is, and still matches its like."""


class KeyedHashes:
    def __init__(self, key: bytes) -> None:
        self._key = blake2b(key).digest()
        self._shape = lru_cache(64)(self._keyed_shape)
        self._plain_messages = b""
        self._keyed_messages = b""

    def of_name(self, name: str) -> str:
        return self._hash(b"name", name.encode(errors="replace"), 6).hex()

    def fingerprint(self, prefix: Fingerprint) -> Fingerprint:
        if _MARK.items() <= prefix.parameters.items():
            return prefix
        has_a_stamp = prefix.stamp not in (None, _NO_STAMP)
        return replace(
            prefix,
            shape=self._shape(prefix.shape),
            parameters=prefix.parameters | _MARK,
            messages=self._messages(prefix.messages),
            stamp=self._number(b"stamp", prefix.stamp) if has_a_stamp else prefix.stamp,
            size=prefix.size and _rounded(prefix.size, _REQUEST_STEP),
        )

    def _keyed_shape(self, shape: Shape) -> Shape:
        marked = shape.marked and _rounded(shape.marked, _BLOCK_STEP)
        return Shape(tuple(map(self._block, shape.tools)), tuple(map(self._block, shape.system)), marked)

    def _block(self, block: Block) -> Block:
        order = None if block.order is None else self._number(b"schema", block.order)
        size = _rounded(block.size, _BLOCK_STEP)
        return Block(block.index, block.name, self._number(b"block", block.hash), order, size)

    def _messages(self, messages: bytes) -> bytes:
        """Most requests go on from the one before."""
        known = self._keyed_messages if messages.startswith(self._plain_messages) else b""
        starts = range(len(known), len(messages), MESSAGE_BYTES)
        added = b"".join(self._message(messages[start : start + MESSAGE_BYTES]) for start in starts)
        self._plain_messages = messages
        self._keyed_messages = known + added
        return self._keyed_messages

    def _message(self, hashes: bytes) -> bytes:
        content = self._hash(b"message", hashes[:CONTENT_BYTES], CONTENT_BYTES)
        if hashes[CONTENT_BYTES:] == NO_ORDER:
            return content + NO_ORDER
        return content + self._hash(b"inputs", hashes, len(NO_ORDER))

    def _number(self, purpose: bytes, number: int | None) -> int:
        return int.from_bytes(self._hash(purpose, str(number).encode(), 7))

    def _hash(self, purpose: bytes, content: bytes, size: int) -> bytes:
        return blake2b(content, digest_size=size, key=self._key, person=purpose).digest()


def _rounded(size: int, step: int) -> int:
    return max(1, round(size / step)) * step
