"""Saved state in files, within a budget. What is worth least is deleted first.

A file holds a checksum, its label's length, the label, and the state. The checksum also covers the
model's identity and the key. So neither a damaged file nor one from another model, build or KV type
is ever used, although llama.cpp would load it without complaint.
"""

import os
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import xxhash

from cachepin.engine.cache.eviction import Worth

State = bytes | bytearray
"""A part of the model's memory, as llama.cpp saves it."""

_CHECKSUM_BYTES = 16
_LENGTH_BYTES = 4
_HEADER_BYTES = _CHECKSUM_BYTES + _LENGTH_BYTES
_LARGEST_LABEL = 2**16
"""Far above any real label. A damaged length must not make us read a whole file."""


class Disk:
    """Each model identity has a folder of its own under `root`, and all of them share the budget."""

    def __init__(
        self, root: Path, identity: str, budget: int, worth: Worth, on_eviction: Callable[[str], object]
    ) -> None:
        """`on_eviction` gets the key of each of this model's files that is deleted to make room."""
        self.budget = budget
        self.used_bytes = 0
        self._identity = identity.encode()
        self._folder = root / xxhash.xxh3_64_hexdigest(self._identity)
        self._worth = worth
        self._on_eviction = on_eviction
        self._sizes: OrderedDict[Path, int] = OrderedDict()
        """Every model's files, in the order of their last use."""
        self._last_uses: dict[str, int] = {}
        """By key, in nanoseconds. They become the files' times, by which prompts that are too old are deleted."""

        with suppress(OSError):
            # One at a time, because `mkdir` gives its mode only to the last folder.
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(mode=0o700, exist_ok=True)
        stats = {}
        for path in root.glob("*/*.kv"):
            with suppress(FileNotFoundError):
                stats[path] = path.stat()
        for path in sorted(stats, key=lambda path: stats[path].st_mtime_ns):
            self._count(path, stats[path].st_size)
        self._make_room({})

    def __contains__(self, key: str) -> bool:
        return self._path(key) in self._sizes

    def labels(self) -> Iterator[tuple[str, bytes]]:
        """The key and label of each of this model's files. Only `read` checks them against the checksum."""
        for path in self._own_files():
            yield path.stem, _read_label(path)

    def read(self, key: str, label: bytes) -> State | None:
        """None if the file is missing or damaged."""
        try:
            with self._path(key).open("rb") as file:
                checksum = file.read(_CHECKSUM_BYTES)
                file.seek(_HEADER_BYTES + len(label))
                state = file.read()
        except OSError:
            return None
        if checksum != self._checksum(key, label, state):
            return None
        return state

    def write(self, key: str, label: bytes, state: State) -> bool:
        """Whether the state is on disk afterwards. Once the user has had the folder deleted, nothing is."""
        if key in self and self._path(key).exists():
            return True
        self._delete(self._path(key))
        size = _HEADER_BYTES + len(label) + len(state)
        if size > self.budget or not self._make_room({key: size}):
            return False
        path = self._path(key)
        try:
            path.touch(mode=0o600)
            with path.open("wb") as file:
                file.write(self._checksum(key, label, state))
                file.write(len(label).to_bytes(_LENGTH_BYTES, "little"))
                file.write(label)
                file.write(state)
        except OSError:  # a full disk only costs a later prefill
            self._delete(path)
            return False
        self._count(path, size)
        self._date(path)
        return True

    def mark_used(self, key: str) -> None:
        self._last_uses[key] = time.time_ns()
        path = self._path(key)
        if path in self._sizes:
            self._sizes.move_to_end(path)

    def delete(self, key: str) -> None:
        self._delete(self._path(key))

    def record_order_of_use(self) -> None:
        """The next run takes the order from the files' times."""
        for path in self._own_files():
            self._date(path)

    def forget_use(self, key: str) -> None:
        self._last_uses.pop(key, None)

    def _date(self, path: Path) -> None:
        used = self._last_uses.get(path.stem)
        if used is not None:
            with suppress(OSError):
                os.utime(path, ns=(used, used))

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.kv"

    def _own_files(self) -> list[Path]:
        return [path for path in self._sizes if path.parent == self._folder]

    def _checksum(self, key: str, label: bytes, state: State) -> bytes:
        digest = xxhash.xxh3_128(self._identity + key.encode() + label)
        digest.update(state)
        return digest.digest()

    def _count(self, path: Path, size: int) -> None:
        self._sizes[path] = size
        self.used_bytes += size

    def _make_room(self, coming: dict[str, int]) -> bool:
        """False if what is coming is itself worth least."""
        while self.used_bytes + sum(coming.values()) > self.budget:
            oldest = next(iter(self._sizes))
            if oldest.parent != self._folder:
                self._delete(oldest)
                continue
            sizes = {path.stem: self._sizes[path] for path in self._own_files()}
            key = self._worth.least(sizes | coming, self.budget)
            if key in coming:
                return False
            self.delete(key)
            self._on_eviction(key)
        return True

    def _delete(self, path: Path) -> None:
        self.used_bytes -= self._sizes.pop(path, 0)
        with suppress(OSError):
            path.unlink()


def _read_label(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            file.seek(_CHECKSUM_BYTES)
            length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
            return file.read(min(length, _LARGEST_LABEL))
    except OSError:
        return b""
