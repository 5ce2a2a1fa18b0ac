"""The little that the tray needs from the ledger and from Claude Code's settings."""

import time
from dataclasses import dataclass, field

from cachepin.actions.set_up import SetUp, read_set_up
from cachepin.analysis.health import LiveCache
from cachepin.analysis.rebuilds import Rebuild
from cachepin.analysis.totals import Totals
from cachepin.config.paths import Home
from cachepin.ledger.habits import recent_projects
from cachepin.ledger.live import live_caches
from cachepin.ledger.reader import read_ledger

_HOUR = 3600


@dataclass(frozen=True)
class Pulse:
    last_hour: Totals = field(default_factory=Totals)
    rebuilds: list[Rebuild] = field(default_factory=list)
    caches: list[LiveCache] = field(default_factory=list)
    set_up: SetUp | None = None
    fault: str | None = None
    """Why the rest could not be read."""


def read_pulse(home: Home) -> Pulse:
    # Without prices, because their tables would stay in the tray's memory.
    with read_ledger(home, priced=False) as ledger:
        last_hour = ledger.report(time.time() - _HOUR)
        return Pulse(
            last_hour=last_hour.totals,
            rebuilds=last_hour.rebuilds,
            caches=live_caches(ledger),
            set_up=read_set_up(home, recent_projects(ledger), None),
        )
