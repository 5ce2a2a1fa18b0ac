"""Memory for the architectures in which llama.cpp aborts on copying a part of a sequence."""

from typing import Protocol

from cachepin.engine.cache.disk import State

ARCHITECTURES = frozenset({"deepseek4", "deepseek41", "glm5-next", "kimi-k31", "qwen4exp"})


class _Copying(Protocol):
    sequences: int

    def clear(self, sequence: int) -> None: ...
    def save_everything(self, sequence: int) -> State: ...
    def load_everything(self, sequence: int, state: State) -> bool: ...


class WholeSequences:
    """A checkpoint holds all of a sequence, so blocks hold nothing, and only tell the tree their tokens."""

    rolls_back = False

    def __init__(self, context: _Copying) -> None:
        self.sequences = context.sequences
        self._context = context

    def clear(self, sequence: int) -> None:
        self._context.clear(sequence)

    def share(self, source: int, target: int, end: int) -> None:
        pass

    def save_range(self, sequence: int, start: int, end: int) -> State:
        return b""

    def load_range(self, sequence: int, state: State, start: int, end: int) -> bool:
        return True

    def save_checkpoint(self, sequence: int) -> State:
        return self._context.save_everything(sequence)

    def load_checkpoint(self, sequence: int, state: State) -> bool:
        return self._context.load_everything(sequence, state)
