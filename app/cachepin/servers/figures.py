"""What a server's usage figures have been seen to mean."""

from collections.abc import Iterable
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import msgspec

_WHOLE_PROMPT = 0.85
"""A server that caches in blocks reads a little less than the whole prompt before."""
_TURNS_THAT_SHOW_IT = 2
"""Once may be chance."""


class Meaning(IntEnum):
    """How one call's figures are read. The values are stored in the ledger, whose columns follow them."""

    AS_SAID = 0
    CACHE_NOT_REPORTED = 1
    ABSENT_READ_IS_ZERO = 2
    CACHED_INSIDE_INPUT = 3


class Said(msgspec.Struct, gc=False):
    """One call's figures, as the server gave them."""

    input: int
    read: int
    output: int


class Figures(NamedTuple):
    """For one model at one server. Each can only become true, so the order of the calls does not matter."""

    has_reported_a_read: bool = False
    has_read_more_than_its_input: bool = False
    has_read_its_last_input: bool = False

    def and_also(self, other: "Figures") -> "Figures":
        return Figures(*(bool(own or more) for own, more in zip(self, other, strict=True)))

    @property
    def meaning(self) -> Meaning:
        if not self.has_reported_a_read:
            return Meaning.CACHE_NOT_REPORTED
        if self.has_read_its_last_input and not self.has_read_more_than_its_input:
            return Meaning.CACHED_INSIDE_INPUT
        return Meaning.ABSENT_READ_IS_ZERO


def reads_its_last_input(conversation: Iterable[Said]) -> bool:
    """Whether turn after turn reads about what the turn before gave as `input`, which is then the whole prompt."""
    turns = 0
    for before, after in pairwise(conversation):
        has_grown = after.input >= before.input and after.read > before.read
        if has_grown and before.input * _WHOLE_PROMPT <= after.read <= before.input + before.output:
            turns += 1
    return turns >= _TURNS_THAT_SHOW_IT
