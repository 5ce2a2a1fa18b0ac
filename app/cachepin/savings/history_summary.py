"""What the ledger tells the click about a user's habits."""

from typing import NamedTuple

import msgspec

from cachepin.diagnosis.audit import Audit
from cachepin.diagnosis.causes import Cause
from cachepin.messages.versions import is_between
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.remedies import Remedy
from cachepin.savings.replay import Choice, Outcome, WhatIf, is_a_clear_gain, what_if
from cachepin.servers.evidence import ModelReply
from cachepin.servers.server import UNSEEN, Billing, billing_of_login
from cachepin.usage.rebuilds import CauseTotals


class LatestSession(msgspec.Struct, frozen=True, kw_only=True):
    client: str | None = None
    project: str | None = None
    provider: str | None = None
    server: str | None = None
    """Its address, where the proxy saw it."""
    replies: list[ModelReply] = []
    """The latest first."""

    @property
    def other_model(self) -> str | None:
        """One that answered, and is not Claude."""
        for reply in self.replies:
            if not UNSEEN.claude_answered(reply.answered, reply.answered):
                return reply.answered
        return None

    @property
    def used_a_server_of_its_own(self) -> bool:
        return self.other_model is not None or self.provider == "customEndpoint"


class KeepWarmGain(NamedTuple):
    """Keep-warm with the lifetime that suits it, against the better lifetime without it."""

    requests: int
    cost_without_usd: float
    net_usd: float
    refreshes: int
    refresh_usd: float

    @property
    def share(self) -> float:
        return self.net_usd / self.cost_without_usd if self.cost_without_usd else 0

    @property
    def is_worth_recommending(self) -> bool:
        return is_a_clear_gain(self.requests, self.cost_without_usd, self.net_usd)


class Habits(msgspec.Struct, frozen=True, kw_only=True):
    """All but `latest` covers 30 days."""

    latest: LatestSession = LatestSession()
    login: str | None = None
    """It is "key" only if no session had another kind."""
    auto_mode: bool = False
    causes: list[CauseTotals] = []
    """The dearest first."""
    remedies: list[Remedy] = []
    main: WhatIf = what_if([], None)
    subagents: WhatIf = what_if([], None)
    audit: Audit | None = None

    def client_is(self, oldest: str = "0", newest: str = "999") -> bool:
        """False while the version is unknown."""
        return is_between(self.latest.client, oldest, newest)

    def lost_to(self, cause: Cause) -> CauseTotals | None:
        return next((totals for totals in self.causes if totals.cause is cause), None)

    @property
    def keep_warm_gain(self) -> KeepWarmGain:
        replays = (self.main, self.subagents)
        without = [self._cheapest(replay, warm=False) for replay in replays]
        warm = [self._cheapest(replay, warm=True) for replay in replays]
        cost_without = sum(outcome.input_cost_usd for outcome in without)
        return KeepWarmGain(
            requests=sum(replay.requests for replay in replays),
            cost_without_usd=cost_without,
            net_usd=cost_without - sum(outcome.input_cost_usd for outcome in warm),
            refreshes=sum(outcome.refreshes for outcome in warm),
            refresh_usd=sum(outcome.refresh_usd for outcome in warm),
        )

    def _cheapest(self, replay: WhatIf, *, warm: bool) -> Outcome:
        """The click never shortens the lifetime of someone who may be a subscriber."""
        lifetimes = list(Lifetime)
        if replay.current is Lifetime.LONG and billing_of_login(self.login) is not Billing.BY_THE_TOKEN:
            lifetimes = [Lifetime.LONG]
        outcomes = [replay.outcomes[Choice.of(lifetime, warm=warm)] for lifetime in lifetimes]
        return min(outcomes, key=lambda outcome: outcome.input_cost_usd)
