"""What a fix has changed."""

import msgspec

from cachepin.pricing import formatting
from cachepin.usage.change import FEWEST_REQUESTS, FEWEST_SESSIONS, Change, Verdict
from cachepin.usage.totals import Totals


class BeforeAndAfter(msgspec.Struct, frozen=True):
    fixed_at: float
    before: Totals
    after: Totals
    change: Change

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
        elif self.change.ratio is not None:
            lines.append(_in_words(self.change))
        return lines

    def as_json(self) -> dict[str, object]:
        return {
            "fixed_at": self.fixed_at,
            "too_early": self.too_early,
            "change": msgspec.structs.asdict(self.change),
            "before": self.before.as_json(),
            "after": self.after.as_json(),
        }


def _in_words(change: Change) -> str:
    unclear = "It is unclear whether a request costs less or more since the fix"
    if change.ratio is None or change.low is None or change.high is None:
        return f"{unclear}: that takes {FEWEST_SESSIONS} sessions and {FEWEST_REQUESTS} priced requests on each side."
    interval = f"between {_difference(change.low)} and {_difference(change.high)}"
    if change.verdict is Verdict.UNCLEAR:
        return f"{unclear}: it is {interval}."
    return f"A request costs {_difference(change.ratio)} since the fix ({interval}). Your work may have changed too."


def _difference(ratio: float) -> str:
    return f"{formatting.share(abs(ratio - 1))} {'less' if ratio < 1 else 'more'}"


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
