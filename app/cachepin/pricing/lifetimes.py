"""The two lifetimes that Claude's cache offers."""

from enum import StrEnum

from cachepin.messages.models import FIVE_MINUTES, ONE_HOUR
from cachepin.pricing.rates import Rates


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
    def refresh_after(self) -> int:
        """Seconds. What is left of the lifetime is for the refresh to reach the server."""
        return FIVE_MINUTES - 30 if self is Lifetime.SHORT else ONE_HOUR - 120

    @property
    def other(self) -> "Lifetime":
        return Lifetime.LONG if self is Lifetime.SHORT else Lifetime.SHORT

    def write_rate(self, rates: Rates) -> float:
        return rates.write_5m if self is Lifetime.SHORT else rates.write_1h

    def cost_of_a_lapse(self, rates: Rates, tokens: int) -> float:
        """What writing them again costs above reading them."""
        return rates.lost(tokens, tokens, tokens if self is Lifetime.LONG else 0)

    def cost_of_writing(self, rates: Rates, tokens: int) -> float:
        return rates.cost(creation=tokens, creation_1h=tokens if self is Lifetime.LONG else 0)
