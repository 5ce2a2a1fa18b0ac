"""Gives each request a sequence that already holds as much of its prompt as can be had."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cachepin.engine.prefix_tree import BLOCK, Block, PrefixTree, blocks_of, checkpoint_key
from cachepin.engine.store import Store
from cachepin.engine.tokens import NO_TOKENS, Tokens, common_length, common_spelling

State = bytes | bytearray
_CELLS_OF_NO_ACCOUNT = 64


class Memory(Protocol):
    """The model's live state, by sequence. Loading gives False where there is no room."""

    sequences: int
    rolls_back: bool

    def clear(self, sequence: int) -> None: ...
    def share(self, source: int, target: int, end: int) -> None: ...
    def save_range(self, sequence: int, start: int, end: int) -> State: ...
    def load_range(self, sequence: int, state: State, start: int, end: int) -> bool: ...
    def save_checkpoint(self, sequence: int) -> State: ...
    def load_checkpoint(self, sequence: int, state: State) -> bool: ...


@dataclass(eq=False)
class Slot:
    """A live sequence. It holds the state of exactly `tokens`."""

    id: int
    tokens: Tokens
    busy: bool = False
    used: int = 0


class _NoRoomError(Exception):
    pass


class PrefixCache:
    def __init__(self, memory: Memory, store: Store, spellings: Sequence[bytes], ram_tokens: int = 0) -> None:
        """`ram_tokens` is how many tokens' state the store holds in RAM."""
        self._ram_tokens = ram_tokens
        self.store = store
        self.needs_checkpoints = not memory.rolls_back
        self._memory, self._spellings = memory, spellings
        self._slots = [Slot(number, NO_TOKENS) for number in range(memory.sequences)]
        self._clock = itertools.count(1)
        self._tree = PrefixTree()
        store.on_loss = self._tree.remove
        for key, label in store.labels_on_disk():
            if not self._tree.add_saved(key, label, len(spellings)):
                store.drop(key)

    def respell(self, tokens: Tokens) -> Tokens:
        """The same text, in the tokens that the model wrote it in where it did."""

        def compare(known: Tokens, given: Tokens) -> tuple[int, int]:
            return common_spelling(known, given, self._spellings)

        path, *lengths = self._tree.longest(tokens, compare)
        matches = [(slot.tokens, *compare(slot.tokens, tokens)) for slot in self._slots]
        matches.append((np.concatenate([NO_TOKENS, *(block.tokens for block in path)]), lengths[0], lengths[1]))
        known, ours, theirs = max(matches, key=lambda match: match[2])
        return np.concatenate([known[:ours], tokens[theirs:]])

    def reach(self, tokens: Tokens) -> tuple[int, int]:
        """Up to where `tokens` have been seen, and from where work on them can go on."""
        live = [(common_length(slot.tokens, tokens), len(slot.tokens)) for slot in self._slots]
        seen = max(self._tree.longest(tokens)[1], *(shared for shared, _ in live))
        if self._memory.rolls_back:
            return seen, seen
        tips = (shared for shared, length in live if shared == length)
        return seen, max(self._tree.latest_checkpoint(tokens[:seen]), *tips, 0)

    def acquire(self, tokens: Tokens) -> Slot | None:
        """A slot that holds a prefix of `tokens`. None while running requests leave no room for it."""
        while True:
            prefix = tokens[: self.reach(tokens)[1]]
            source = max(self._slots, key=lambda slot: (common_length(slot.tokens, prefix), -len(slot.tokens)))
            if not source.busy and np.array_equal(source.tokens, prefix):
                source.busy = True
                self.clear_the_way(prefix, source)
                return self._taken(source, prefix)
            target = next((slot for slot in self._slots if not (slot.busy or len(slot.tokens))), None)
            if target is None:
                if not self.make_room(sparing=source):
                    return None
                continue
            try:
                if self._fill(target, source, prefix):
                    return self._taken(target, prefix)
            except _NoRoomError:
                self._memory.clear(target.id)
                if not self.make_room(sparing=source):
                    return None if any(slot.busy for slot in self._slots) else self._taken(target, NO_TOKENS)
            self._memory.clear(target.id)  # a saved piece was lost or damaged, so less can be had

    def _taken(self, slot: Slot, prefix: Tokens) -> Slot:
        slot.tokens, slot.busy = prefix, True
        self._touch(prefix)
        return slot

    def _fill(self, target: Slot, source: Slot, prefix: Tokens) -> bool:
        live = common_length(source.tokens, prefix)
        self._memory.share(source.id, target.id, live)
        self.clear_the_way(prefix, target)
        path, saved, _ = self._tree.longest(prefix)
        if live < len(prefix) > saved:
            return False
        for index, block in enumerate(path):
            start, end = max(index * BLOCK, live), min((index + 1) * BLOCK, len(prefix))
            if start < end:
                if (state := self.store.get(block.key, block.label)) is None:
                    return False
                if not self._memory.load_range(target.id, state, start, end):
                    raise _NoRoomError
        if self._memory.rolls_back or not len(prefix):
            return True
        # Sharing gave the target the source's latest recurrent or window state, which has to be replaced.
        tip = next((slot for slot in self._slots if np.array_equal(slot.tokens, prefix)), None)
        state = self._memory.save_checkpoint(tip.id) if tip else self.store.get(checkpoint_key(prefix), b"")
        if state is not None and not self._memory.load_checkpoint(target.id, state):
            raise _NoRoomError
        return state is not None

    def clear_the_way(self, prefix: Tokens, own: Slot) -> None:
        """Attention pays for every live cell, its own or not, so idle branches wait in RAM where they fit."""
        idle = [slot for slot in self._slots if len(slot.tokens) and not slot.busy and slot is not own]
        foreign = sum(len(slot.tokens) - common_length(slot.tokens, prefix) for slot in idle)
        if len(prefix) // 4 + _CELLS_OF_NO_ACCOUNT < foreign < self._ram_tokens // 2:
            for slot in idle:
                self.evict(slot)

    def checkpoint(self, slot: Slot) -> None:
        if not self._memory.rolls_back and (key := checkpoint_key(slot.tokens)) not in self.store:
            self._tree.add_checkpoint(key)
            self.store.put(key, b"", self._memory.save_checkpoint(slot.id))

    def release(self, slot: Slot) -> None:
        slot.busy, slot.used = False, next(self._clock)

    def make_room(self, sparing: Slot | None = None) -> bool:
        """Moves the branch that has been idle longest out of the live state. False where none is idle."""
        idle = [slot for slot in self._slots if len(slot.tokens) and not slot.busy]
        if idle:
            self.evict(min(idle, key=lambda slot: (slot is sparing, slot.used)))
        return bool(idle)

    def evict(self, slot: Slot) -> None:
        self.checkpoint(slot)
        blocks: list[Block] = list(blocks_of(slot.tokens))
        # From the tip down, so that what more branches need is the last to be dropped.
        for index, block in reversed(list(enumerate(blocks))):
            if not self._tree.covers(block):
                state = self._memory.save_range(slot.id, index * BLOCK, index * BLOCK + len(block.tokens))
                for outgrown in self._tree.add_block(block):
                    self.store.drop(outgrown)
                self.store.put(block.key, block.label, state)
            self.store.touch(block.key)
        self._memory.clear(slot.id)
        slot.tokens, slot.busy = NO_TOKENS, False

    def _touch(self, prefix: Tokens) -> None:
        self.store.touch(checkpoint_key(prefix))
        for block in reversed(self._tree.longest(prefix)[0]):
            self.store.touch(block.key)

    def persist(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for slot in self._slots:
            slot.busy = False
        while time.monotonic() < deadline - seconds / 2 and self.make_room():
            pass
        self.store.persist(deadline)
