"""Whether the cache is healthy now, and what is at stake in the sessions that are live."""

from enum import StrEnum
from typing import NamedTuple

from cachepin.pricing import formatting
from cachepin.pricing.rates import Rates
from cachepin.usage.cost_parts import Measure
from cachepin.usage.totals import Totals

POOR_SHARE = 0.25
"""Of the last hour's cost, lost to rebuilds."""
GOOD_HIT_RATIO = 0.5
"""Below this with few rebuilds, a session is new, or the server keeps nothing."""
_IN_PLACE_OF_A_PRICE = Rates.usual(input=1, output=5)


class Health(StrEnum):
    """The values are offered to scripts."""

    QUIET = "quiet"
    GOOD = "good"
    POOR = "poor"
    FAULT = "fault"


def judge_health(last_hour: Totals, *, has_problems: bool) -> tuple[Health, str]:
    health, verdict, finding = _judge_the_cache(last_hour)
    if has_problems:
        return Health.FAULT, f"Needs attention: {finding}"
    return health, f"{verdict}: {finding}"


def _judge_the_cache(last_hour: Totals) -> tuple[Health, str, str]:
    if not last_hour.requests:
        return Health.QUIET, "Quiet", "no requests in the last hour"
    share = _share_lost(last_hour)
    if share >= POOR_SHARE:
        cost = "cost" if Measure.suiting(last_hour) is Measure.DOLLARS else "work"
        return Health.POOR, "Rebuilding", f"{share:.0%} of the last hour's {cost} was lost"
    if last_hour.hit_ratio is None:
        return Health.QUIET, "Quiet", "this server reports no cache use"
    ratio = f"{formatting.percent(last_hour.hit_ratio)} hit ratio in the last hour"
    if last_hour.hit_ratio < GOOD_HIT_RATIO:
        return Health.QUIET, "Little reuse so far", ratio
    return Health.GOOD, "Healthy", ratio


def _share_lost(totals: Totals) -> float:
    """Calls with no price are weighed as Claude's tokens are."""
    if Measure.suiting(totals) is Measure.DOLLARS and totals.cost_usd:
        return (totals.lost_usd or 0) / totals.cost_usd
    rates = _IN_PLACE_OF_A_PRICE
    creation = totals.cache_creation_tokens or 0
    cost = rates.cost(
        uncached=totals.input_tokens or 0,
        read=totals.cache_read_tokens or 0,
        creation=creation,
        output=totals.output_tokens or 0,
    )
    return rates.lost(totals.lost_tokens, totals.rewritten_tokens, 0) / cost if cost else 0


class LiveCache(NamedTuple):
    session: str
    agent: str
    expires: float
    tokens: int
    lapse_usd: float | None
    """What writing it again would cost above reading it."""
    has_companion: bool = False
    lost_its_hour: bool = False
    """It once wrote for an hour, and now does for five minutes."""

    def countdown(self, now: float) -> str:
        minutes, seconds = divmod(max(0, int(self.expires - now)), 60)
        return f"{minutes}:{seconds:02}"

    @property
    def stake(self) -> str:
        return (
            f"{formatting.short_tokens(self.tokens)} tokens"
            if self.lapse_usd is None
            else formatting.dollars(self.lapse_usd)
        )
