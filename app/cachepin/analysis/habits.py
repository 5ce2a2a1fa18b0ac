"""What the ledger tells the click about a user's habits, and what a fix has changed."""

import msgspec

from cachepin.analysis import words
from cachepin.analysis.audit import Audit
from cachepin.analysis.rebuilds import CauseTotals
from cachepin.analysis.replay import WhatIf, what_if
from cachepin.analysis.totals import Totals
from cachepin.messages.versions import is_between

FEWEST_REQUESTS_FOR_PROOF = 50


class Habits(msgspec.Struct, frozen=True, kw_only=True):
    """The client and the server are those of the latest session. The rest covers 30 days."""

    client: str | None = None
    login: str | None = None
    """It is "key" only if no session had another kind."""
    provider: str | None = None
    other_model: str | None = None
    """One that answered the latest session, and is not Claude."""
    auto_mode: bool = False
    losses: list[CauseTotals] = []
    main: WhatIf = what_if([], None)
    subagents: WhatIf = what_if([], None)
    audit: Audit | None = None

    def client_is(self, oldest: str = "0", newest: str = "999") -> bool:
        """False while the version is unknown."""
        return is_between(self.client, oldest, newest)

    def loss(self, *causes: str) -> CauseTotals | None:
        return next((loss for loss in self.losses if loss.cause in causes), None)


class BeforeAndAfter(msgspec.Struct, frozen=True):
    fixed_at: float
    before: Totals
    after: Totals

    @property
    def too_early(self) -> bool:
        return min(self.before.requests, self.after.requests) < FEWEST_REQUESTS_FOR_PROOF

    @property
    def lines(self) -> list[str]:
        lines = [_side("Before fix", self.before), _side("After fix", self.after)]
        if self.after.requests < FEWEST_REQUESTS_FOR_PROOF:
            return [*lines, f"Too early to tell: that takes {FEWEST_REQUESTS_FOR_PROOF} requests."]
        return lines + ["Too few requests from before the fix to compare."] * self.too_early

    def as_json(self) -> dict[str, object]:
        sides = {"before": self.before.as_json(), "after": self.after.as_json()}
        return {"fixed_at": self.fixed_at, "too_early": self.too_early, **sides}


def _side(name: str, totals: Totals) -> str:
    if not totals.requests:
        return f"{name}: no requests."
    figures = "cache use not reported"
    if totals.hit_ratio is not None:
        lost = words.short_tokens(totals.lost_tokens / totals.requests)
        figures = f"{words.percent(totals.hit_ratio)} hit, {lost} tokens lost each"
    return f"{name}: {words.counted(totals.requests, 'request')}, {figures}."
