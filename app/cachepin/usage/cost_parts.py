"""What a cost is made of."""

from enum import Enum

from cachepin.pricing import formatting
from cachepin.usage.totals import Totals


class CostPart(Enum):
    READS = "Cache reads"
    FIRST_WRITES = "First writes"
    REBUILDS = "Rebuilds"
    UNCACHED = "Uncached input"
    OUTPUT = "Output"
    OTHER = "Web searches"

    @property
    def label(self) -> str:
        return self.value


class Measure(Enum):
    DOLLARS = "dollars"
    TOKENS = "tokens"

    @classmethod
    def suiting(cls, totals: Totals) -> "Measure":
        """Dollars would hide most of the use where most calls have no price."""
        is_mostly_priced = totals.cost_usd is not None and totals.unpriced_requests * 2 <= totals.requests
        return cls.DOLLARS if is_mostly_priced else cls.TOKENS

    @property
    def noun(self) -> str:
        return "cost" if self is Measure.DOLLARS else "tokens"

    def parts(self, totals: Totals) -> dict[CostPart, float]:
        """They add up to `amount`. A rebuild counts with all that its lost tokens cost."""
        return _in_dollars(totals) if self is Measure.DOLLARS else _in_tokens(totals)

    def amount(self, totals: Totals) -> float:
        return (totals.cost_usd if self is Measure.DOLLARS else totals.all_tokens) or 0

    def figure(self, amount: float) -> str:
        return formatting.dollars(amount) if self is Measure.DOLLARS else formatting.short_tokens(amount)

    def figure_of(self, totals: Totals) -> str:
        if self is Measure.DOLLARS:
            return totals.spent
        return formatting.NOT_REPORTED if totals.all_tokens is None else self.figure(totals.all_tokens)


def _in_dollars(totals: Totals) -> dict[CostPart, float]:
    return {
        CostPart.READS: totals.read_usd or 0,
        CostPart.FIRST_WRITES: (totals.write_usd or 0) - totals.rewritten_usd,
        CostPart.REBUILDS: totals.rewritten_usd + totals.resent_usd,
        CostPart.UNCACHED: (totals.input_usd or 0) - totals.resent_usd,
        CostPart.OUTPUT: totals.output_usd or 0,
        CostPart.OTHER: totals.other_usd or 0,
    }


def _in_tokens(totals: Totals) -> dict[CostPart, float]:
    return {
        CostPart.READS: totals.cache_read_tokens or 0,
        CostPart.FIRST_WRITES: (totals.cache_creation_tokens or 0) - totals.rewritten_tokens,
        CostPart.REBUILDS: totals.lost_tokens,
        CostPart.UNCACHED: (totals.input_tokens or 0) - (totals.lost_tokens - totals.rewritten_tokens),
        CostPart.OUTPUT: totals.output_tokens or 0,
    }
