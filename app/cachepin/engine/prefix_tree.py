"""Which prefixes have been saved. Pure bookkeeping over tokens: it touches neither the model nor a file.

Attention state is saved in blocks that begin at multiples of BLOCK, each the child of the one
before it. Recurrent and sliding-window state cannot be rolled back, so it is saved whole, as a
checkpoint at one position. A key is the hash of every token up to the block's or checkpoint's end.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import xxhash

from cachepin.engine.tokens import NO_TOKENS, Tokens, common_length

BLOCK = 1024
ROOT = "b" + "0" * 32
_LONGEST_WORD = 16
Compare = Callable[[Tokens, Tokens], tuple[int, int]]


@dataclass(frozen=True, eq=False)
class Block:
    key: str
    parent: str
    tokens: Tokens

    @property
    def label(self) -> bytes:
        return self.parent.encode() + self.tokens.tobytes()


def exactly(left: Tokens, right: Tokens) -> tuple[int, int]:
    return (length := common_length(left, right)), length


def checkpoint_key(prefix: Tokens) -> str:
    return f"c{len(prefix)}-{xxhash.xxh3_128_hexdigest(prefix.tobytes())}"


def _block_key(parent: str, tokens: Tokens) -> str:
    return f"b{xxhash.xxh3_128_hexdigest(parent.encode() + tokens.tobytes())}"


def blocks_of(tokens: Tokens) -> Iterator[Block]:
    parent = ROOT
    for start in range(0, len(tokens), BLOCK):
        part = tokens[start : start + BLOCK].copy()
        yield (block := Block(_block_key(parent, part), parent, part))
        parent = block.key


class PrefixTree:
    def __init__(self) -> None:
        self._children: dict[str, dict[str, Block]] = defaultdict(dict)
        self._parents: dict[str, str] = {}
        self._checkpoints: dict[str, int] = {}

    def add_block(self, block: Block) -> list[str]:
        """Gives the shorter blocks that it makes needless."""
        siblings = self._children[block.parent]
        outgrown = [key for key, one in siblings.items() if common_length(one.tokens, block.tokens) == len(one.tokens)]
        siblings[block.key], self._parents[block.key] = block, block.parent
        return outgrown

    def covers(self, block: Block) -> bool:
        siblings = self._children.get(block.parent, {}).values()
        return any(common_length(one.tokens, block.tokens) == len(block.tokens) for one in siblings)

    def add_checkpoint(self, key: str) -> None:
        self._checkpoints[key] = int(key[1:].partition("-")[0])

    def add_saved(self, key: str, label: bytes, vocabulary_size: int) -> bool:
        """From an earlier run. False for a label that makes no sense; the checksum judges the rest when it is used."""
        with suppress(ValueError):
            if key.startswith("c"):
                self.add_checkpoint(key)
                return True
            block = Block(key, label[: len(ROOT)].decode(), np.frombuffer(label[len(ROOT) :], np.int32))
            if 0 <= block.tokens.min() <= block.tokens.max() < vocabulary_size and key == _block_key(
                block.parent, block.tokens
            ):
                self.add_block(block)
                return True
        return False

    def remove(self, key: str) -> None:
        self._checkpoints.pop(key, None)
        if parent := self._parents.pop(key, None):
            del self._children[parent][key]
            if not self._children[parent]:
                del self._children[parent]

    def longest(self, tokens: Tokens, compare: Compare = exactly) -> tuple[list[Block], int, int]:
        """The path that matches most of `tokens`, how many of its tokens match, and how many of `tokens`."""
        best: tuple[list[Block], int, int] = ([], 0, 0)
        pending = [(best, NO_TOKENS)]
        while pending:
            (path, saved, given), carried = pending.pop()
            for block in self._children.get(path[-1].key if path else ROOT, {}).values():
                stretch = np.concatenate([carried, block.tokens])
                ours, theirs = compare(stretch, tokens[given:])
                reached = ([*path, block], saved + ours, given + theirs)
                best = max(best, reached, key=lambda match: match[2])
                if len(stretch) - ours < _LONGEST_WORD:  # a word in another spelling may reach into the next block
                    pending.append((reached, stretch[ours:]))
        return best

    def latest_checkpoint(self, tokens: Tokens) -> int:
        """The last position within `tokens` that has one, or 0."""
        positions = sorted(
            {position for position in self._checkpoints.values() if position <= len(tokens)}, reverse=True
        )
        return next((position for position in positions if checkpoint_key(tokens[:position]) in self._checkpoints), 0)
