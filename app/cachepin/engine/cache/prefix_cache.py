"""Gives each request a slot that already holds as much of its prompt as can be reused.

State is either live or saved. Live state is in the model's memory, in one of a few slots. Saved state
is in the store, as blocks and checkpoints, and the prefix tree knows which tokens they stand for.
"""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np

from cachepin.engine.cache.disk import State
from cachepin.engine.cache.eviction import Use
from cachepin.engine.cache.prefix_tree import BLOCK, PrefixTree, blocks_of, checkpoint_key
from cachepin.engine.cache.store import Store
from cachepin.engine.tokens import NO_TOKENS, Match, Tokens, common_length, is_prefix, match_spelling, outside_an_image

# Other slots' tokens slow a request down, but evicting them takes time too. So a few are left in place:
# this share of the request's own tokens, and this many more.
_TOLERATED_SHARE = 0.25
_TOLERATED_TOKENS = 64
_LARGEST_SHARE_OF_RAM = 0.5
"""Evicting more than this only for speed would push other state out to disk, which is slower still."""


class Memory(Protocol):
    """The model's live state, by sequence. Loading returns False if there is no room."""

    sequences: int
    rolls_back: bool
    """Whether a sequence can go on from any earlier token. If not, it needs a checkpoint there."""

    def clear(self, sequence: int) -> None: ...
    def share(self, source: int, target: int, end: int) -> None: ...
    def save_range(self, sequence: int, start: int, end: int) -> State: ...
    def load_range(self, sequence: int, state: State, start: int, end: int) -> bool: ...
    def save_checkpoint(self, sequence: int) -> State: ...
    def load_checkpoint(self, sequence: int, state: State) -> bool: ...


@dataclass(eq=False)
class Slot:
    """One of the model's sequences. It holds the state of exactly `tokens`."""

    sequence: int
    tokens: Tokens
    busy: bool = False
    last_used: int = 0

    @property
    def is_empty(self) -> bool:
        return not self.busy and len(self.tokens) == 0

    @property
    def is_idle(self) -> bool:
        """It holds state that no request is using."""
        return not self.busy and len(self.tokens) > 0


class Reach(NamedTuple):
    """How far the cache gets into a list of tokens."""

    seen: int
    """So many of them have been seen before."""
    reusable: int
    """So many need no prefill. That is fewer if the model cannot roll back and has no checkpoint there."""


class _Outcome(Enum):
    """Of loading saved state into a slot."""

    LOADED = auto()
    LOST = auto()
    NO_ROOM = auto()


class PrefixCache:
    def __init__(self, memory: Memory, store: Store, spellings: Sequence[bytes], ram_tokens: int = 0) -> None:
        """`ram_tokens` is how many tokens' state fits the store's RAM."""
        self.store = store
        self.needs_checkpoints = not memory.rolls_back
        self._memory = memory
        self._spellings = spellings
        self._ram_tokens = ram_tokens
        self._slots = [Slot(sequence, NO_TOKENS) for sequence in range(memory.sequences)]
        self._clock = itertools.count(1)
        self._tree = PrefixTree()

        self._latest_system: str | None = None

        store.on_loss = self._tree.remove
        for key, label in store.labels_on_disk():
            if not self._tree.add_from_disk(key, label, vocabulary_size=len(spellings)):
                store.drop(key)
            elif self._tree.use_of(key) is Use.SYSTEM:
                self._latest_system = key

    def restore_the_latest_system_prompt(self) -> int:
        """So that the first request need not wait for the disk. Returns how many tokens are live."""
        tokens = self._tree.tokens_of(self._latest_system) if self._latest_system else None
        slot = None if tokens is None else self.acquire(tokens)
        if slot is None:
            return 0
        self.release(slot)
        return len(slot.tokens)

    def respell(self, tokens: Tokens) -> Tokens:
        """The same text, but with the model's earlier replies in the very tokens that it wrote them in."""

        def compare(known: Tokens, given: Tokens) -> Match:
            return match_spelling(known, given, self._spellings)

        candidates = [(slot.tokens, compare(slot.tokens, tokens)) for slot in self._slots]
        saved = self._tree.longest(tokens, compare)
        candidates.append((saved.tokens(), saved.match))

        respelled = tokens
        longest = 0
        for known, match in candidates:
            if match.given > longest:
                longest = match.given
                respelled = np.concatenate([known[: match.known], tokens[match.given :]])
        return respelled

    def reach(self, tokens: Tokens) -> Reach:
        live = max(common_length(slot.tokens, tokens) for slot in self._slots)
        saved = self._tree.longest(tokens).match.known
        seen = max(live, saved)
        if not self.needs_checkpoints:
            return Reach(seen, reusable=outside_an_image(tokens, seen))

        checkpoints = self._tree.checkpoints_within(tokens[:seen])
        reusable = checkpoints[-1].position if checkpoints else 0
        for slot in self._slots:
            if is_prefix(slot.tokens, tokens):  # a slot's end is as good as a checkpoint
                reusable = max(reusable, len(slot.tokens))
        return Reach(seen, reusable)

    def acquire(self, tokens: Tokens) -> Slot | None:
        """A slot that holds a prefix of `tokens`. None while running requests leave no room for it."""
        # A round that fails has either evicted a slot or dropped lost state, so the loop ends.
        while True:
            prefix = tokens[: self.reach(tokens).reusable]
            source = self._closest_slot(prefix)
            if not source.busy and np.array_equal(source.tokens, prefix):
                self.evict_unrelated(prefix, keep=source)
                return self._occupy(source, prefix)

            target = self._empty_slot()
            if target is None:
                if not self.make_room(evict_last=source):
                    return None
                continue

            outcome = self._fill(target, source, prefix)
            if outcome is _Outcome.LOADED:
                return self._occupy(target, prefix)
            self._memory.clear(target.sequence)
            if outcome is _Outcome.LOST:
                continue
            if self.make_room(evict_last=source):
                continue
            if any(slot.busy for slot in self._slots):
                return None
            # Nothing will free more room, so the request starts from its first token.
            return self._occupy(target, NO_TOKENS)

    def release(self, slot: Slot) -> None:
        slot.busy = False
        slot.last_used = next(self._clock)

    def checkpoint(self, slot: Slot, use: Use = Use.ORDINARY) -> None:
        """Where the model can roll back, an empty one marks what is shared."""
        if not self.needs_checkpoints and not use.is_shared:
            return
        key = checkpoint_key(slot.tokens)
        known = self._tree.use_of(key)
        if known is not None and (known.is_shared or not use.is_shared):
            return
        self.store.drop(key)  # its label changes
        self._tree.add_checkpoint(key, use)
        self._note_use(slot.tokens)
        self.store.put(key, use.value, self._memory.save_checkpoint(slot.sequence) if self.needs_checkpoints else b"")
        if use.is_shared:  # it took longest to read, so no crash may lose it
            self._save_blocks(slot)
            for block in self._tree.longest(slot.tokens).blocks:
                self.store.copy_to_disk(block.key)
            self.store.copy_to_disk(key)

    def _note_use(self, tokens: Tokens) -> int:
        """Returns how many of them are shared."""
        checkpoints = self._tree.checkpoints_within(tokens)
        self.store.worth.note(checkpoints)
        shared = 0
        for checkpoint in checkpoints:
            if checkpoint.use.is_shared:
                self.store.mark_used(checkpoint.key)
                shared = checkpoint.position
        for block in self._tree.longest(tokens[:shared]).blocks:
            self.store.worth.share_block(block.key)
        return shared

    def evict(self, slot: Slot) -> None:
        """Saves the slot's state, and empties the slot."""
        self.checkpoint(slot)
        self._save_blocks(slot)
        self._memory.clear(slot.sequence)
        slot.tokens = NO_TOKENS
        slot.busy = False

    def _save_blocks(self, slot: Slot) -> None:
        shared = self._note_use(slot.tokens)
        blocks = blocks_of(slot.tokens)
        # Last block first. The early ones, which more prompts share, then stay in the store the longest.
        for index in reversed(range(len(blocks))):
            block = blocks[index]
            if not self._tree.covers(block):
                start = index * BLOCK
                state = self._memory.save_range(slot.sequence, start, start + len(block.tokens))
                replaced = self._tree.add_block(block)
                was_on_disk = any(self.store.is_on_disk(shorter) for shorter in replaced)
                for shorter in replaced:
                    self.store.drop(shorter)
                if start < shared:
                    self.store.worth.share_block(block.key)
                self.store.put(block.key, block.label, state)
                if was_on_disk:
                    self.store.copy_to_disk(block.key)
            self.store.mark_used(block.key)

    def make_room(self, evict_last: Slot | None = None) -> bool:
        """Evicts the slot that has been idle longest. False if none is idle."""
        idle = [slot for slot in self._slots if slot.is_idle]
        if not idle:
            return False
        others = [slot for slot in idle if slot is not evict_last]
        self.evict(min(others or idle, key=lambda slot: slot.last_used))
        return True

    def evict_unrelated(self, prefix: Tokens, keep: Slot) -> None:
        """Moves idle slots to RAM if they hold much that is not in `prefix`.

        Attention costs time for every live token, even one that belongs to another request.
        """
        idle = [slot for slot in self._slots if slot.is_idle and slot is not keep]
        unrelated = sum(len(slot.tokens) - common_length(slot.tokens, prefix) for slot in idle)
        is_worth_it = unrelated > int(len(prefix) * _TOLERATED_SHARE) + _TOLERATED_TOKENS
        fits_in_ram = unrelated < int(self._ram_tokens * _LARGEST_SHARE_OF_RAM)
        if is_worth_it and fits_in_ram:
            for slot in idle:
                self.evict(slot)

    def persist(self, seconds: float) -> None:
        """Saves all that it can for the next run. Half of the time is kept for writing to disk."""
        start = time.monotonic()
        for slot in self._slots:
            slot.busy = False
        while time.monotonic() < start + seconds / 2:
            if not self.make_room():
                break
        self.store.persist(deadline=start + seconds)

    def _closest_slot(self, prefix: Tokens) -> Slot:
        """The slot that holds most of `prefix`. Among equals, the one that holds least else."""
        return max(self._slots, key=lambda slot: (common_length(slot.tokens, prefix), -len(slot.tokens)))

    def _empty_slot(self) -> Slot | None:
        for slot in self._slots:
            if slot.is_empty:
                return slot
        return None

    def _occupy(self, slot: Slot, prefix: Tokens) -> Slot:
        slot.tokens = prefix
        slot.busy = True
        self.store.worth.tick()
        self._note_use(prefix)
        self.store.mark_used(checkpoint_key(prefix))
        for block in reversed(self._tree.longest(prefix).blocks):
            self.store.mark_used(block.key)
        return slot

    def _fill(self, target: Slot, source: Slot, prefix: Tokens) -> _Outcome:
        """Gives `target` the state of `prefix`: from `source` as far as that matches, and the rest from the store."""
        live = common_length(source.tokens, prefix)
        self._memory.share(source.sequence, target.sequence, live)
        self.evict_unrelated(prefix, keep=target)
        outcome = self._load_blocks(target, prefix, live)
        if outcome is _Outcome.LOADED and self.needs_checkpoints and len(prefix) > 0:
            return self._load_checkpoint(target, prefix)
        return outcome

    def _load_blocks(self, target: Slot, prefix: Tokens, live: int) -> _Outcome:
        saved = self._tree.longest(prefix)
        if max(live, saved.match.known) < len(prefix):
            return _Outcome.LOST
        for index, block in enumerate(saved.blocks):
            start = max(index * BLOCK, live)
            end = min((index + 1) * BLOCK, len(prefix))
            if start >= end:
                continue
            state = self.store.get(block.key, block.label)
            if state is None:
                return _Outcome.LOST
            if not self._memory.load_range(target.sequence, state, start, end):
                return _Outcome.NO_ROOM
        return _Outcome.LOADED

    def _load_checkpoint(self, target: Slot, prefix: Tokens) -> _Outcome:
        """Sharing gave `target` the recurrent or window state at the source's end. It needs that at the prefix's."""
        state = self._checkpoint_at(prefix)
        if state is None:
            return _Outcome.LOST
        if not self._memory.load_checkpoint(target.sequence, state):
            return _Outcome.NO_ROOM
        return _Outcome.LOADED

    def _checkpoint_at(self, prefix: Tokens) -> State | None:
        for slot in self._slots:
            if np.array_equal(slot.tokens, prefix):
                return self._memory.save_checkpoint(slot.sequence)
        key = checkpoint_key(prefix)
        use = self._tree.use_of(key)
        return None if use is None else self.store.get(key, use.value)
