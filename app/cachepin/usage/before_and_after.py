"""What a fix has changed."""

from typing import NamedTuple

import msgspec

from cachepin.pricing import formatting
from cachepin.usage.totals import Totals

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
        elif self.gain_usd is not None:
            difference = f"{formatting.dollars(abs(self.gain_usd))} {'less' if self.gain_usd >= 0 else 'more'}"
            lines.append(f"Input since the fix cost {difference} than the same work would have before (an estimate).")
        return lines

    @property
    def gain_usd(self) -> float | None:
        """Work is measured as what its prompts would cost with no cache, which allows for its amount and its models."""
        before = _input_costs(self.before)
        after = _input_costs(self.after)
        if self.too_early or before is None or after is None:
            return None
        return after.with_no_cache * before.paid / before.with_no_cache - after.paid

    def as_json(self) -> dict[str, object]:
        return {
            "fixed_at": self.fixed_at,
            "too_early": self.too_early,
            "gain_usd": self.gain_usd,
            "before": self.before.as_json(),
            "after": self.after.as_json(),
        }


class _InputCosts(NamedTuple):
    paid: float
    with_no_cache: float


def _input_costs(totals: Totals) -> _InputCosts | None:
    paid = (totals.input_usd or 0) + (totals.read_usd or 0) + (totals.write_usd or 0)
    if not paid or totals.saved_usd is None:
        return None
    return _InputCosts(paid, paid + totals.saved_usd)


def _side(name: str, totals: Totals) -> str:
    if not totals.requests:
        return f"{name}: no requests."
    figures = "cache use not reported"
    if totals.hit_ratio is not None:
        lost = f"{formatting.short_tokens(totals.lost_tokens / totals.requests)} tokens lost each"
        if totals.cost_usd and not totals.unpriced_rebuilds:
            lost = f"{formatting.dollars(totals.lost_usd)} of {totals.spent} lost"
        figures = f"{formatting.percent(totals.hit_ratio)} hit, {lost}"
    return f"{name}: {formatting.counted(totals.requests, 'request')}, {figures}."
