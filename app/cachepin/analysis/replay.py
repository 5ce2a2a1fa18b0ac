"""What the same calls would have cost under another cache lifetime."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

import msgspec

from cachepin.analysis.prices import Rates
from cachepin.messages.models import FIVE_MINUTES, ONE_HOUR

# With fewer requests or a smaller gain, the difference between the lifetimes may be one long break.
FEWEST_REQUESTS = 200
SMALLEST_GAIN = 0.03
DAYS = 30


class Lifetime(StrEnum):
    SHORT = "5m"
    LONG = "1h"

    @property
    def label(self) -> str:
        return "five minutes" if self is Lifetime.SHORT else "an hour"

    @property
    def seconds(self) -> int:
        return FIVE_MINUTES if self is Lifetime.SHORT else ONE_HOUR

    @property
    def other(self) -> "Lifetime":
        return Lifetime.LONG if self is Lifetime.SHORT else Lifetime.SHORT


class Turn(NamedTuple):
    cacheable: int
    shared: int
    """What an earlier request supplies, if its entry is still there."""
    idle: float
    """Seconds since that request began."""
    rates: Rates
    uncached: int = 0
    kept: int = 0
    """What other conversations kept alive through the gap."""


class Outcome(msgspec.Struct, frozen=True):
    hit_ratio: float | None
    input_cost_usd: float


def replay(turns: Iterable[Turn], lifetime: float) -> Outcome:
    total = 0
    total_read = 0
    cost = 0.0
    for turn in turns:
        read = turn.shared if turn.idle <= lifetime else turn.kept
        written = turn.cacheable - read
        cost += turn.rates.cost(turn.uncached, read, written, written if lifetime == ONE_HOUR else 0, 0)
        total += turn.cacheable + turn.uncached
        total_read += read
    return Outcome(total_read / total if total else None, cost)


class WhatIf(msgspec.Struct, frozen=True):
    requests: int
    current: Lifetime | None
    """The lifetime that the latest writes had."""
    outcomes: dict[Lifetime, Outcome]

    def gain_over(self, current: Lifetime) -> float:
        """The share of the input cost that the other lifetime would have saved; below zero where it costs more."""
        now = self.outcomes[current].input_cost_usd
        return 1 - self.outcomes[current.other].input_cost_usd / now if now else 0

    def better_than(self, current: Lifetime | None) -> Lifetime | None:
        if current and self.requests >= FEWEST_REQUESTS and self.gain_over(current) >= SMALLEST_GAIN:
            return current.other
        return None


def what_if(turns: list[Turn], current: Lifetime | None) -> WhatIf:
    return WhatIf(len(turns), current, {lifetime: replay(turns, lifetime.seconds) for lifetime in Lifetime})
