"""The columns of a call that decide its rates, and who answered it."""

from functools import lru_cache

import msgspec

from cachepin.messages.models import FIVE_MINUTES, ONE_HOUR
from cachepin.pricing.rates import HALF_HOUR, TIERS, Tariff
from cachepin.servers.server import recorded_server

TIER = f"CASE {' '.join(f'WHEN prompt > {size} THEN {size}' for size in reversed(TIERS))} ELSE 0 END"
_HAS_NO_HOURLY_RATES = "coalesce(server, named_server, '') = '' OR instr(model, 'claude')"
_HALF_HOUR = f"iif({_HAS_NO_HOURLY_RATES}, 0, CAST(calls.started / {HALF_HOUR} AS INTEGER))"
TARIFF_BUT_THE_DAY = f"""model, {_HALF_HOUR} AS half_hour, {TIER} AS tier, fast, us_only, unbilled,
    server, kind, stated, named_server"""
TARIFF = f"day, {TARIFF_BUT_THE_DAY}"
LIFETIME = f"CASE WHEN creation_1h > 0 THEN {ONE_HOUR} WHEN creation > 0 THEN {FIVE_MINUTES} END"


@lru_cache(maxsize=1024)
def by_claude(model: str, server: str | None, kind: str | None, stated: bool) -> bool:
    return recorded_server(server, kind, stated).claude_answered(model, model)


class PricedRow(msgspec.Struct, gc=False):
    """The base of every row that selects TARIFF."""

    model: str
    day: str
    half_hour: int
    tier: int
    fast: bool
    us_only: bool
    unbilled: bool
    server: str | None
    kind: str | None
    stated: bool
    named_server: str | None

    @property
    def tariff(self) -> Tariff:
        claude = by_claude(self.model, self.server, self.kind, self.stated)
        # For Claude, the settings' server is noted only where it is a regional endpoint.
        is_regional = claude and self.named_server
        return Tariff(
            model=self.model,
            day=self.day,
            tier=self.tier,
            fast=bool(self.fast),  # SQLite gives its truth values as numbers
            us_only=bool(self.us_only or is_regional),
            by_claude=claude,
            server=self.server or self.named_server or None,
            half_hour=self.half_hour,
            unbilled=bool(self.unbilled),
        )
