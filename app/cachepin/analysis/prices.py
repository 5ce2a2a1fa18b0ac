"""Turns tokens into dollars, at given rates."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

TIERS = (100_000, 128_000, 200_000, 256_000, 272_000)
"""Prompt sizes above which some model costs more."""
_MILLION = 1e6


class Tariff(NamedTuple):
    """All that decides a call's rates."""

    model: str
    day: str
    tier: int
    fast: bool
    us_only: bool
    kind: str | None
    server: str | None
    local: bool


class Rates(msgspec.Struct, frozen=True, gc=False):
    """Dollars per million tokens."""

    input: float
    read: float
    write_5m: float
    write_1h: float
    output: float

    def times(self, factor: float) -> "Rates":
        return Rates(*(rate * factor for rate in msgspec.structs.astuple(self)))

    def _writing(self, creation: int, hour: int) -> float:
        return (creation - hour) * self.write_5m + hour * self.write_1h

    def cost(self, uncached: int, read: int, creation: int, hour: int, output: int) -> float:
        return (
            uncached * self.input + read * self.read + self._writing(creation, hour) + output * self.output
        ) / _MILLION

    def saved(self, read: int, creation: int, hour: int) -> float:
        """Against the same calls with no cache. Writes cost extra, so it can be below zero."""
        return ((read + creation) * self.input - read * self.read - self._writing(creation, hour)) / _MILLION

    def lost(self, tokens: int, creation: int, hour: int) -> float:
        """What was not read was written, as far as the call wrote, and beyond that paid as input."""
        written = min(tokens, creation)
        paid = (self._writing(creation, hour) * written / creation if written else 0) + (tokens - written) * self.input
        return (paid - tokens * self.read) / _MILLION


PriceOf = Callable[[Tariff], Rates | None]
