"""What a fix has changed."""

import msgspec

from cachepin.analysis import words
from cachepin.analysis.totals import Totals

FEWEST_REQUESTS = 50
"""On each side. With fewer, one cold start moves the hit ratio more than a fix does."""


class BeforeAndAfter(msgspec.Struct, frozen=True):
    fixed_at: float
    before: Totals
    after: Totals

    @property
    def too_early(self) -> bool:
        return min(self.before.requests, self.after.requests) < FEWEST_REQUESTS

    @property
    def lines(self) -> list[str]:
        lines = [_side("Before fix", self.before), _side("After fix", self.after)]
        if self.after.requests < FEWEST_REQUESTS:
            lines.append(f"Too early to tell: that takes {FEWEST_REQUESTS} requests.")
        elif self.too_early:
            lines.append("Too few requests from before the fix to compare.")
        return lines

    def as_json(self) -> dict[str, object]:
        return {
            "fixed_at": self.fixed_at,
            "too_early": self.too_early,
            "before": self.before.as_json(),
            "after": self.after.as_json(),
        }


def _side(name: str, totals: Totals) -> str:
    if not totals.requests:
        return f"{name}: no requests."
    figures = "cache use not reported"
    if totals.hit_ratio is not None:
        lost = words.short_tokens(totals.lost_tokens / totals.requests)
        figures = f"{words.percent(totals.hit_ratio)} hit, {lost} tokens lost each"
    return f"{name}: {words.counted(totals.requests, 'request')}, {figures}."
