"""What the ledger tells the click about a user's habits, and what a fix has changed."""

import re

import msgspec

from cachepin.analysis import words
from cachepin.analysis.audit import Audit
from cachepin.analysis.misses import Loss
from cachepin.analysis.replay import WhatIf, what_if
from cachepin.analysis.totals import Totals

FEWEST_REQUESTS_FOR_PROOF = 50


class History(msgspec.Struct, frozen=True, kw_only=True):
    """The client, login and server are those of the latest session. The rest covers 30 days."""

    client: str | None = None
    login: str | None = None
    provider: str | None = None
    other_model: str | None = None
    """One that answered the latest session, and is not Claude."""
    auto_mode: bool = False
    losses: list[Loss] = []
    main: WhatIf = what_if([], None)
    subagents: WhatIf = what_if([], None)
    audit: Audit | None = None

    def client_is(self, oldest: str = "0", newest: str = "999") -> bool:
        """False while the version is unknown."""
        return self.client is not None and _numbers(oldest) <= _numbers(self.client) <= _numbers(newest)

    def loss(self, *causes: str) -> Loss | None:
        return next((loss for loss in self.losses if loss.cause in causes), None)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:3]]


class Proof(msgspec.Struct, frozen=True):
    fixed_at: float
    before: Totals
    after: Totals

    @property
    def too_early(self) -> bool:
        return min(self.before.requests, self.after.requests) < FEWEST_REQUESTS_FOR_PROOF

    @property
    def lines(self) -> list[str]:
        lines = [_side("Before the fix", self.before), _side("Since the fix", self.after)]
        if self.after.requests < FEWEST_REQUESTS_FOR_PROOF:
            return [*lines, f"Too early to tell: that takes {FEWEST_REQUESTS_FOR_PROOF} requests."]
        return lines + ["Too few requests from before the fix to compare."] * self.too_early

    def as_json(self) -> dict[str, object]:
        sides = {"before": self.before.as_json(), "after": self.after.as_json()}
        return {"fixed_at": self.fixed_at, "too_early": self.too_early, **sides}


def _side(name: str, totals: Totals) -> str:
    if not totals.requests:
        return f"{name}: no requests."
    figures = f"hit ratio {words.percent(totals.hit_ratio)}"
    if totals.hit_ratio is not None:
        figures += f", {words.short_tokens(totals.lost_tokens / totals.requests)} tokens lost per request"
    return f"{name}: {figures} ({words.counted(totals.requests, 'request')})."
