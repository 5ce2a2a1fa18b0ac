"""Saved state by key. It stays in RAM while the budget allows; then what is worth least moves to disk."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from cachepin.engine.cache.disk import Disk, State
from cachepin.engine.cache.eviction import Worth


class _Entry(NamedTuple):
    label: bytes
    """A short note that says what the state is."""
    state: State


class Store:
    def __init__(self, root: Path, identity: str, ram_budget: int, disk_budget: int) -> None:
        self.on_loss: Callable[[str], object] = lambda key: None
        """Gets the key of any state that is now neither in RAM nor on disk."""
        self.ram_bytes = 0
        self._ram_budget = ram_budget
        self._ram: OrderedDict[str, _Entry] = OrderedDict()
        """In the order of last use."""
        self.worth = Worth()
        self._disk = Disk(root, identity, disk_budget, self.worth, self._evicted_from_disk)

    @property
    def disk_bytes(self) -> int:
        return self._disk.used_bytes

    def __contains__(self, key: str) -> bool:
        return key in self._ram or key in self._disk

    def labels_on_disk(self) -> Iterator[tuple[str, bytes]]:
        return self._disk.labels()

    def put(self, key: str, label: bytes, state: State) -> None:
        self._ram[key] = _Entry(label, state)
        self.ram_bytes += len(state)
        self._disk.mark_used(key)
        while self.ram_bytes > self._ram_budget:
            self._make_room()

    def is_on_disk(self, key: str) -> bool:
        return key in self._disk

    def copy_to_disk(self, key: str) -> None:
        if key in self._ram:
            self._disk.write(key, *self._ram[key])

    def get(self, key: str, label: bytes) -> State | None:
        if key in self._ram:
            return self._ram[key].state
        state = self._disk.read(key, label)
        if state is None:
            self.drop(key)
        return state

    def mark_used(self, key: str) -> None:
        if key in self._ram:
            self._ram.move_to_end(key)
        self._disk.mark_used(key)

    def drop(self, key: str) -> None:
        entry = self._ram.pop(key, None)
        if entry is not None:
            self.ram_bytes -= len(entry.state)
        self._disk.delete(key)
        self._lose(key)

    def persist(self, deadline: float) -> None:
        """Writes what is in RAM to disk, what is shared and then the latest first, while there is time and room."""
        room = self._disk.budget
        latest_first = list(reversed(self._ram))
        for key in sorted(latest_first, key=lambda key: self.worth.is_spare(key) - self.worth.is_shared(key)):
            entry = self._ram[key]
            room -= len(entry.state)
            if room <= 0 or time.monotonic() >= deadline:
                break
            self._disk.write(key, entry.label, entry.state)
        self._disk.record_order_of_use()

    def _make_room(self) -> None:
        key = self.worth.least({key: len(entry.state) for key, entry in self._ram.items()}, self._ram_budget)
        entry = self._ram.pop(key)
        self.ram_bytes -= len(entry.state)
        # Writing hundreds of megabytes on every turn would cost more than a spare checkpoint ever saves.
        if self.worth.is_spare(key) or not self._disk.write(key, entry.label, entry.state):
            self._lose(key)

    def _evicted_from_disk(self, key: str) -> None:
        if key not in self._ram:
            self._lose(key)

    def _lose(self, key: str) -> None:
        self.worth.forget(key)
        self._disk.forget_use(key)
        self.on_loss(key)
