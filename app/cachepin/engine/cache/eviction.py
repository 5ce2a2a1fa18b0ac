"""Which saved state to give up first. Pure bookkeeping over keys."""

import itertools
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import NamedTuple

_LARGEST_SHARED_PART = 0.75
"""Of a budget. Without a limit, old system prompts would leave no room for a conversation."""


class Use(Enum):
    """Why a checkpoint was taken. The value is its label on disk."""

    ORDINARY = b""
    SPARE = b"spare"
    """It only limits the loss when a prompt changes in its middle."""
    REPLY = b"reply"
    """The next turn will go on from here, so those before it become spare."""
    SHARED = b"shared"
    """New sessions and subagents begin with it."""
    SYSTEM = b"system"
    """Shared too, and at the end of the system prompt."""

    @property
    def is_shared(self) -> bool:
        return self in (Use.SHARED, Use.SYSTEM)


class Checkpoint(NamedTuple):
    key: str
    position: int
    use: Use


class _Rank(NamedTuple):
    """Among shared state, the lowest goes first."""

    last_used: int
    importance: int


_IMPORTANCE = {Use.SHARED: 0, Use.SYSTEM: 1}
_IMPORTANCE_OF_A_BLOCK = 2
"""No checkpoint can be used without the blocks before it."""


class Worth:
    def __init__(self) -> None:
        self._clock = itertools.count(1)
        self._now = 0
        self._shared: dict[str, _Rank] = {}
        self._spare: dict[str, int] = {}
        """How many more tokens would have to be read without each."""

    def tick(self) -> None:
        self._now = next(self._clock)

    def note(self, checkpoints: Sequence[Checkpoint]) -> None:
        """Takes all those of a conversation that is in use, in their order."""
        replies = [index for index, one in enumerate(checkpoints) if one.use is Use.REPLY]
        # The one before the latest stays, since a side request may have branched off there.
        superseded = replies[-1] - 1 if replies else 0
        previous = 0
        for index, (key, position, use) in enumerate(checkpoints):
            if use.is_shared:
                self._shared[key] = _Rank(self._now, _IMPORTANCE[use])
                self._spare.pop(key, None)
            elif use is Use.SPARE or index < superseded:
                self._spare[key] = position - previous
            previous = position

    def share_block(self, key: str) -> None:
        self._shared[key] = _Rank(self._now, _IMPORTANCE_OF_A_BLOCK)

    def forget(self, key: str) -> None:
        self._shared.pop(key, None)
        self._spare.pop(key, None)

    def is_spare(self, key: str) -> bool:
        return key in self._spare

    def is_shared(self, key: str) -> bool:
        return key in self._shared

    def least(self, sizes: Mapping[str, int], budget: int) -> str:
        """`sizes` are in the order of last use."""
        spare = [key for key in sizes if key in self._spare]
        if spare:
            return min(spare, key=self._spare.__getitem__)
        shared = [key for key in sizes if key in self._shared]
        is_crowding = sum(sizes[key] for key in shared) > budget * _LARGEST_SHARED_PART
        if len(shared) == len(sizes) or (is_crowding and len(shared) > 1):
            return min(shared, key=self._shared.__getitem__)
        return next(key for key in sizes if key not in self._shared)
