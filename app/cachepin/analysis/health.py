"""Whether the cache is healthy now, and what is at stake in the sessions that are live."""

from enum import StrEnum
from typing import NamedTuple

from cachepin.analysis import words
from cachepin.analysis.totals import Totals

POOR_SHARE = 0.1
"""Of the last hour's prompt tokens, lost to rebuilds."""
GOOD_HIT_RATIO = 0.5
"""Below this with no rebuilds, a session is new, or the server keeps nothing."""


class Health(StrEnum):
    QUIET = "quiet"
    GOOD = "good"
    POOR = "poor"
    FAULT = "fault"


def judge_health(last_hour: Totals) -> tuple[Health, str]:
    if not last_hour.requests:
        return Health.QUIET, "No requests in the last hour"
    if last_hour.hit_ratio is None:
        return Health.QUIET, "This server reports no cache use"
    ratio = f"{words.percent(last_hour.hit_ratio)} hit ratio in the last hour"
    if last_hour.lost_tokens >= last_hour.measured_prompt_tokens * POOR_SHARE:
        return Health.POOR, f"Rebuilding often: {ratio}"
    if last_hour.hit_ratio < GOOD_HIT_RATIO:
        return Health.QUIET, f"Little reuse so far: {ratio}"
    return Health.GOOD, f"Healthy: {ratio}"


class LiveCache(NamedTuple):
    session: str
    agent: str
    expires: float
    tokens: int
    lapse_usd: float | None
    """What writing it again would cost above reading it."""

    def countdown(self, now: float) -> str:
        minutes, seconds = divmod(max(0, int(self.expires - now)), 60)
        return f"{minutes}:{seconds:02}"

    @property
    def stake(self) -> str:
        return f"{words.short_tokens(self.tokens)} tokens" if self.lapse_usd is None else words.dollars(self.lapse_usd)
