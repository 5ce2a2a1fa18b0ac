"""The columns of a call that decide its rates, and who answered it."""

from functools import lru_cache

import msgspec

from cachepin.analysis.prices import HALF_HOUR, TIERS, Tariff
from cachepin.messages.models import FIVE_MINUTES, ONE_HOUR
from cachepin.servers.server import recorded_server

TIER = f"CASE {' '.join(f'WHEN prompt > {size} THEN {size}' for size in reversed(TIERS))} ELSE 0 END"
_HALF_HOUR = f"iif(server IS NULL OR instr(model, 'claude'), 0, CAST(calls.started / {HALF_HOUR} AS INTEGER))"
TARIFF_BUT_THE_DAY = f"model, {_HALF_HOUR} AS half_hour, {TIER} AS tier, fast, us_only, server, kind, stated"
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
    server: str | None
    kind: str | None
    stated: bool

    @property
    def tariff(self) -> Tariff:
        claude = by_claude(self.model, self.server, self.kind, self.stated)
        # SQLite gives its truth values as numbers.
        fast = bool(self.fast)
        us_only = bool(self.us_only)
        return Tariff(self.model, self.day, self.tier, fast, us_only, bool(claude), self.server, self.half_hour)
