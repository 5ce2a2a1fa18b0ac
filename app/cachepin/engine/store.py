"""Saved state by key: in RAM, then on disk, each within its budget. What was used longest ago goes first."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import xxhash

_CHECKSUM, _LENGTH = 16, 4
_LARGEST_LABEL = 2**16


class Store:
    """A file holds a checksum, a short label that says what it is, and the state.

    The checksum covers `identity` and the key, so that neither a damaged file nor one from another
    model, build or KV type is ever used: llama.cpp would restore it without complaint.
    """

    def __init__(self, root: Path, identity: str, ram_budget: int, disk_budget: int) -> None:
        self.on_loss: Callable[[str], object] = lambda key: None
        self.ram_bytes = self.disk_bytes = 0
        self._identity, self._budgets = identity.encode(), (ram_budget, disk_budget)
        self._folder = root / xxhash.xxh3_64_hexdigest(self._identity)
        self._ram: OrderedDict[str, tuple[bytes, bytes | bytearray]] = OrderedDict()
        self._disk: OrderedDict[Path, int] = OrderedDict()  # other models' files too, since they share the budget
        for stat, path in sorted(
            ((path.stat(), path) for path in root.glob("*/*.kv")), key=lambda one: one[0].st_mtime_ns
        ):
            self._disk[path], self.disk_bytes = stat.st_size, self.disk_bytes + stat.st_size
        self._make_disk_room(0)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.kv"

    def __contains__(self, key: str) -> bool:
        return key in self._ram or self._path(key) in self._disk

    def labels_on_disk(self) -> Iterator[tuple[str, bytes]]:
        """Unchecked until `get`."""
        for path in [path for path in self._disk if path.parent == self._folder]:
            label = b""
            with suppress(OSError), path.open("rb") as file:
                length = int.from_bytes(file.read(_CHECKSUM + _LENGTH)[_CHECKSUM:], "little")
                label = file.read(min(length, _LARGEST_LABEL))
            yield path.stem, label

    def put(self, key: str, label: bytes, state: bytes | bytearray) -> None:
        self._ram[key] = (label, state)
        self.ram_bytes += len(state)
        while self.ram_bytes > self._budgets[0]:
            oldest, entry = self._ram.popitem(last=False)
            self.ram_bytes -= len(entry[1])
            if not self._write(oldest, *entry):
                self.on_loss(oldest)

    def get(self, key: str, label: bytes) -> bytes | bytearray | None:
        if key in self._ram:
            return self._ram[key][1]
        with suppress(OSError), self._path(key).open("rb") as file:
            checksum, state = file.read(_CHECKSUM + _LENGTH + len(label))[:_CHECKSUM], file.read()
            if checksum == self._checksum(key, label, state):
                return state
        self.drop(key)
        return None

    def touch(self, key: str) -> None:
        if key in self._ram:
            self._ram.move_to_end(key)
        if (path := self._path(key)) in self._disk:
            self._disk.move_to_end(path)

    def drop(self, key: str) -> None:
        self.ram_bytes -= len(self._ram.pop(key, (b"", b""))[1])
        self._delete(self._path(key))
        self.on_loss(key)

    def persist(self, deadline: float) -> None:
        """The latest first, for as long as there is time and room. File times keep the order of use."""
        room, written = self._budgets[1], []
        for key, entry in reversed(self._ram.copy().items()):
            if (room := room - len(entry[1])) > 0 and time.monotonic() < deadline and self._write(key, *entry):
                written.append(key)
        for key in reversed(written):
            self.touch(key)
        for path in self._disk:
            if path.parent == self._folder and path.exists():
                path.touch()

    def _checksum(self, key: str, label: bytes, state: bytes | bytearray) -> bytes:
        digest = xxhash.xxh3_128(self._identity + key.encode() + label)
        digest.update(state)
        return digest.digest()

    def _write(self, key: str, label: bytes, state: bytes | bytearray) -> bool:
        path, size = self._path(key), _CHECKSUM + _LENGTH + len(label) + len(state)
        if path in self._disk or size > self._budgets[1]:
            return path in self._disk
        self._make_disk_room(size)
        try:
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            with path.open("wb") as file:
                file.writelines(
                    (self._checksum(key, label, state), len(label).to_bytes(_LENGTH, "little"), label, state)
                )
        except OSError:  # a full disk only costs a later prefill
            self._delete(path)
            return False
        self._disk[path], self.disk_bytes = size, self.disk_bytes + size
        return True

    def _make_disk_room(self, size: int) -> None:
        while self.disk_bytes + size > self._budgets[1]:
            self._delete(oldest := next(iter(self._disk)))
            if oldest.parent == self._folder and oldest.stem not in self._ram:
                self.on_loss(oldest.stem)

    def _delete(self, path: Path) -> None:
        self.disk_bytes -= self._disk.pop(path, 0)
        with suppress(OSError):
            path.unlink()
