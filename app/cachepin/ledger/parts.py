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


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Stored).decode


class NewParts:
    def __init__(self) -> None:
        self._contents: dict[int, bytes] = {}
        self._last_shape: Shape | None = None
        self._last_shape_key = 0

    def add(self, prefix: Fingerprint) -> bytes:
        """Gives what the call's own row holds."""
        if prefix.shape is not self._last_shape:
            self._last_shape = prefix.shape
            self._last_shape_key = self._put(_encode(prefix.shape))
        whole = len(prefix.messages) // _CHUNK_BYTES * _CHUNK_BYTES
        stored = _Stored(
            shape=self._last_shape_key,
            parameters=self._put(_encode(prefix.parameters)),
            chunks=[
                self._put(prefix.messages[start : start + _CHUNK_BYTES]) for start in range(0, whole, _CHUNK_BYTES)
            ],
            tail=prefix.messages[whole:],
            positions=prefix.positions,
            stamp=prefix.stamp,
            system_messages=prefix.system_messages,
            size=prefix.size,
        )
        return _encode(stored)

    def _put(self, content: bytes) -> int:
        key = xxhash.xxh3_64_intdigest(content) >> 1  # SQLite's integers are signed
        self._contents[key] = content
        return key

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
            )
        return self._prefixes[stored]

    def _get(self, key: int) -> bytes:
        if key not in self._contents:
            self._contents[key] = self._db.execute("SELECT content FROM parts WHERE id = ?", (key,)).fetchone()[0]
        return self._contents[key]
