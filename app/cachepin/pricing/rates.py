"""Turns tokens into dollars, at given rates."""

from typing import NamedTuple, Protocol

import msgspec

from cachepin.servers.server import Billing

TIERS = (100_000, 128_000, 200_000, 256_000, 272_000)
"""Prompt sizes above which some model costs more."""
HALF_HOUR = 1800
WEB_SEARCH_USD = 0.01
_MILLION = 1e6


def tier_of(prompt: int) -> int:
    return max((size for size in TIERS if prompt > size), default=0)


class Tariff(NamedTuple):
    """All that decides a call's rates."""

    model: str
    day: str
    tier: int
    fast: bool
    us_only: bool
    by_claude: bool
    server: str | None
    """Its host and port. None where only a transcript saw the call, and the settings name no server for it."""
    half_hour: int = 0
    """Counted from 1970, since some providers' rates depend on the time of day. 0 where that cannot matter."""
    unbilled: bool = False


class Paid(NamedTuple):
    """How a rebuild's lost tokens were paid for: written again, or sent as plain input."""

    rewritten_tokens: int = 0
    rewritten_usd: float = 0
    resent_usd: float = 0


class Rates(msgspec.Struct, frozen=True, gc=False):
    """Dollars per million tokens."""

    input: float
    read: float
    write_5m: float
    write_1h: float
    output: float

    @classmethod
    def usual(cls, input: float, output: float) -> "Rates":
        """With the cache's rates as most of Claude's models have them."""
        return cls(input, input * 0.1, input * 1.25, input * 2, output)

    def times(self, factor: float) -> "Rates":
        return Rates(*(rate * factor for rate in msgspec.structs.astuple(self)))

    def _writing(self, creation: int, creation_1h: int) -> float:
        return (creation - creation_1h) * self.write_5m + creation_1h * self.write_1h

    def cost(
        self, *, uncached: int = 0, read: int = 0, creation: int = 0, creation_1h: int = 0, output: int = 0
    ) -> float:
        prompt = uncached * self.input + read * self.read + self._writing(creation, creation_1h)
        return (prompt + output * self.output) / _MILLION

    def saved(self, read: int, creation: int, creation_1h: int) -> float:
        """Against the same calls with no cache. Writes cost extra, so it can be below zero."""
        paid = read * self.read + self._writing(creation, creation_1h)
        return ((read + creation) * self.input - paid) / _MILLION

    def paid_for(self, tokens: int, creation: int, creation_1h: int) -> Paid:
        """What was not read was written, as far as the call wrote, and beyond that paid as input."""
        written = min(tokens, creation)
        writing = self._writing(creation, creation_1h) * written / creation if written else 0
        return Paid(written, writing / _MILLION, (tokens - written) * self.input / _MILLION)

    def lost(self, tokens: int, creation: int, creation_1h: int) -> float:
        """Above the cost of reading them."""
        paid = self.paid_for(tokens, creation, creation_1h)
        return paid.rewritten_usd + paid.resent_usd - tokens * self.read / _MILLION


class Prices(Protocol):
    def rates(self, tariff: Tariff) -> Rates | None:
        """None where the call is free, or its price is not known."""

    def billing(self, tariff: Tariff) -> Billing: ...
