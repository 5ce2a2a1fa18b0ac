"""Stores fingerprints. Each turn repeats most of the last, so what repeats is stored once, under its hash."""

import sqlite3

import msgspec
import xxhash

from cachepin.messages.fingerprint import MESSAGE_BYTES, Fingerprint, Shape

_CHUNK_BYTES = 32 * MESSAGE_BYTES
_MOST_REMEMBERED = 512


class _Stored(msgspec.Struct, array_like=True, gc=False):
    shape: int
    parameters: int
    chunks: list[int]
    tail: bytes
    positions: int
    stamp: int | None
    system_messages: int
    size: int | None
    has_thinking: bool = False
    images: tuple[int, ...] = ()


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Stored).decode


def key_of(content: bytes) -> int:
    return xxhash.xxh3_64_intdigest(content) >> 1  # SQLite's integers are signed


class NewParts:
    def __init__(self) -> None:
        self._contents: dict[int, bytes] = {}
        self._last: Fingerprint | None = None
        self._last_stored = _Stored(0, 0, [], b"", 0, None, 0, None)

    def add(self, prefix: Fingerprint) -> bytes:
        """Gives what the call's own row holds."""
        last = self._last
        has_its_shape = last is not None and prefix.shape is last.shape
        has_its_parameters = last is not None and prefix.parameters is last.parameters
        chunks = []
        if last is not None and prefix.messages.startswith(last.messages):
            chunks += self._last_stored.chunks
        whole = len(prefix.messages) // _CHUNK_BYTES * _CHUNK_BYTES
        for start in range(len(chunks) * _CHUNK_BYTES, whole, _CHUNK_BYTES):
            chunks.append(self._put(prefix.messages[start : start + _CHUNK_BYTES]))
        stored = _Stored(
            shape=self._last_stored.shape if has_its_shape else self._put(_encode(prefix.shape)),
            parameters=self._last_stored.parameters if has_its_parameters else self._put(_encode(prefix.parameters)),
            chunks=chunks,
            tail=prefix.messages[whole:],
            positions=prefix.positions,
            stamp=prefix.stamp,
            system_messages=prefix.system_messages,
            size=prefix.size,
            has_thinking=prefix.has_thinking,
            images=prefix.images,
        )
        self._last = prefix
        self._last_stored = stored
        return _encode(stored)

    def _put(self, content: bytes) -> int:
        key = key_of(content)
        self._contents[key] = content
        return key

    def take(self) -> dict[int, bytes]:
        """Those that were added since the last time."""
        contents = self._contents
        self._contents = {}
        return contents

    def store(self, db: sqlite3.Connection) -> None:
        db.executemany("INSERT OR IGNORE INTO parts (id, content) VALUES (?, ?)", self._contents.items())


class StoredParts:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._contents: dict[int, bytes] = {}
        self._shapes: dict[int, Shape] = {}
        self._prefixes: dict[bytes, Fingerprint] = {}

    def load(self, stored: bytes) -> Fingerprint:
        if stored not in self._prefixes:
            if len(self._prefixes) > _MOST_REMEMBERED:
                self._prefixes.clear()
                self._shapes.clear()
                self._contents.clear()
            parts = _decode(stored)
            if parts.shape not in self._shapes:
                self._shapes[parts.shape] = msgspec.msgpack.decode(self._get(parts.shape), type=Shape)
            self._prefixes[stored] = Fingerprint(
                shape=self._shapes[parts.shape],
                parameters=msgspec.msgpack.decode(self._get(parts.parameters)),
                messages=b"".join([*map(self._get, parts.chunks), parts.tail]),
                positions=parts.positions,
                stamp=parts.stamp,
                system_messages=parts.system_messages,
                size=parts.size,
                has_thinking=parts.has_thinking,
                images=parts.images,
            )
        return self._prefixes[stored]

    def _get(self, key: int) -> bytes:
        if key not in self._contents:
            self._contents[key] = self._db.execute("SELECT content FROM parts WHERE id = ?", (key,)).fetchone()[0]
        return self._contents[key]
