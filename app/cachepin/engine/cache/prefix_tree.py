"""Which prefixes have been saved. Pure bookkeeping over tokens: it touches neither the model nor a file.

Attention state is saved in blocks that begin at multiples of BLOCK, each the child of the one
before it. Recurrent and sliding-window state cannot be rolled back, so it is saved whole, as a
checkpoint at one position. A key is the hash of every token up to the block's or checkpoint's end.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xxhash

from cachepin.engine.cache.eviction import Checkpoint, Use
from cachepin.engine.tokens import NO_MATCH, NO_TOKENS, Match, Tokens, is_prefix, match_tokens

BLOCK = 1024
"""Tokens in a full block."""
ROOT = "b" + "0" * 32
"""The parent of every first block."""
_LONGEST_WORD = 16
"""In tokens. A word that is split differently may begin in one block and end in the next."""

Compare = Callable[[Tokens, Tokens], Match]


@dataclass(frozen=True, eq=False)
class Block:
    key: str
    parent: str
    tokens: Tokens

    @classmethod
    def after(cls, parent: str, tokens: Tokens) -> "Block":
        digest = xxhash.xxh3_128_hexdigest(parent.encode() + tokens.tobytes())
        return cls(f"b{digest}", parent, tokens)

    @classmethod
    def from_label(cls, label: bytes) -> "Block":
        """Raises ValueError."""
        parent = label[: len(ROOT)].decode()
        tokens = np.frombuffer(label[len(ROOT) :], np.int32)
        return cls.after(parent, tokens)

    @property
    def label(self) -> bytes:
        """Saved with the block's state, so that a later run can build the tree again."""
        return self.parent.encode() + self.tokens.tobytes()


class Branch(NamedTuple):
    """Blocks from the root onwards, and how far they match the tokens that were looked up."""

    blocks: list[Block]
    match: Match

    @property
    def last_key(self) -> str:
        return self.blocks[-1].key if self.blocks else ROOT

    def tokens(self) -> Tokens:
        parts = [block.tokens for block in self.blocks]
        return np.concatenate([NO_TOKENS, *parts])


def blocks_of(tokens: Tokens) -> list[Block]:
    blocks = []
    parent = ROOT
    for start in range(0, len(tokens), BLOCK):
        # A copy, because a slice would keep the whole prompt in memory.
        block = Block.after(parent, tokens[start : start + BLOCK].copy())
        blocks.append(block)
        parent = block.key
    return blocks


def checkpoint_key(prefix: Tokens) -> str:
    return f"c{len(prefix)}-{xxhash.xxh3_128_hexdigest(prefix.tobytes())}"


def _is_checkpoint(key: str) -> bool:
    return key.startswith("c")


def _checkpoint_position(key: str) -> int:
    position, _, _ = key.removeprefix("c").partition("-")
    return int(position)


class PrefixTree:
    def __init__(self) -> None:
        self._children: dict[str, dict[str, Block]] = defaultdict(dict)
        self._parents: dict[str, str] = {}
        self._checkpoints: dict[str, Checkpoint] = {}

    def add_block(self, block: Block) -> list[str]:
        """Returns the keys of shorter blocks that the new one contains, which are no longer needed."""
        siblings = self._children[block.parent]
        contained = [key for key, sibling in siblings.items() if is_prefix(sibling.tokens, block.tokens)]
        siblings[block.key] = block
        self._parents[block.key] = block.parent
        return contained

    def covers(self, block: Block) -> bool:
        """Whether this block is saved already, by itself or as the start of a longer one."""
        return any(is_prefix(block.tokens, sibling.tokens) for sibling in self._children_of(block.parent))

    def add_checkpoint(self, key: str, use: Use) -> None:
        self._checkpoints[key] = Checkpoint(key, _checkpoint_position(key), use)

    def use_of(self, key: str) -> Use | None:
        return self._checkpoints[key].use if key in self._checkpoints else None

    def add_from_disk(self, key: str, label: bytes, vocabulary_size: int) -> bool:
        """Adds what an earlier run saved. False if its key or label is damaged. Its state is checked on first use."""
        try:
            if _is_checkpoint(key):
                self.add_checkpoint(key, Use(label))
                return True
            block = Block.from_label(label)
        except ValueError:
            return False
        if block.key != key or len(block.tokens) == 0:
            return False
        if block.tokens.max() >= vocabulary_size:
            return False
        self.add_block(block)
        return True

    def remove(self, key: str) -> None:
        self._checkpoints.pop(key, None)
        parent = self._parents.pop(key, None)
        if parent:
            del self._children[parent][key]
            if not self._children[parent]:
                del self._children[parent]

    def longest(self, tokens: Tokens, compare: Compare = match_tokens) -> Branch:
        """The branch that matches most of `tokens`."""
        best = Branch([], NO_MATCH)
        # Branches that may go on, each with the tokens at its end that have not been matched yet.
        pending = [(best, NO_TOKENS)]
        while pending:
            branch, leftover = pending.pop()
            for block in self._children_of(branch.last_key):
                known = np.concatenate([leftover, block.tokens])
                match = compare(known, tokens[branch.match.given :])
                longer = Branch([*branch.blocks, block], branch.match.plus(match))
                if longer.match.given > best.match.given:
                    best = longer
                unmatched = known[match.known :]
                if len(unmatched) < _LONGEST_WORD:
                    pending.append((longer, unmatched))
        return best

    def checkpoints_within(self, tokens: Tokens) -> list[Checkpoint]:
        positions = {one.position for one in self._checkpoints.values() if one.position <= len(tokens)}
        keys = [checkpoint_key(tokens[:position]) for position in sorted(positions)]
        return [self._checkpoints[key] for key in keys if key in self._checkpoints]

    def tokens_of(self, key: str) -> Tokens | None:
        """Those before a checkpoint, if their blocks are saved."""
        position = _checkpoint_position(key)
        pending = [(ROOT, NO_TOKENS)]
        while pending:
            parent, tokens = pending.pop()
            if len(tokens) < position:
                pending += [(one.key, np.concatenate([tokens, one.tokens])) for one in self._children_of(parent)]
            elif checkpoint_key(tokens[:position]) == key:
                return tokens[:position]
        return None

    def _children_of(self, key: str) -> list[Block]:
        return list(self._children.get(key, {}).values())
