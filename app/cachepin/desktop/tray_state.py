"""The little that the tray needs from the ledger and from Claude Code's settings."""

import time
from dataclasses import dataclass, field

from cachepin.config.configuration import configuration_or_defaults
from cachepin.config.paths import Home
from cachepin.config.stores.price_list import CurrentPrices
from cachepin.ledger.days import start_of_day
from cachepin.ledger.read.limits import limits_now
from cachepin.ledger.read.live import is_subscriber, live_caches
from cachepin.ledger.read.outages import outage
from cachepin.ledger.read.reader import read_ledger
from cachepin.messages.models import ONE_HOUR
from cachepin.operations.live_sessions import LiveSession, live_sessions
from cachepin.operations.set_up import SetUp, read_set_up
from cachepin.operations.titles import session_title
from cachepin.usage.health import LiveCache
from cachepin.usage.limits import Limit
from cachepin.usage.rebuilds import Rebuild
from cachepin.usage.totals import Totals


@dataclass(frozen=True)
class TrayState:
    last_hour: Totals = field(default_factory=Totals)
    today: Totals = field(default_factory=Totals)
    subscriber: bool = False
    limits: list[Limit] = field(default_factory=list)
    rebuilds: list[Rebuild] = field(default_factory=list)
    caches: list[LiveCache] = field(default_factory=list)
    titles: dict[str, str] = field(default_factory=dict)
    """Of the last hour's sessions, the latest first."""
    live_sessions: list[LiveSession] = field(default_factory=list)
    outage: str | None = None
    set_up: SetUp | None = None
    fault: str | None = None
    """Why the rest could not be read."""


def read_tray_state(home: Home) -> TrayState:
    now = time.time()
    with read_ledger(home, prices=CurrentPrices(home)) as ledger:
        last_hour = ledger.report_up_to_now(now - ONE_HOUR)
        caches = live_caches(ledger)
        return TrayState(
            last_hour=last_hour.totals,
            today=ledger.report_up_to_now(start_of_day(now)).totals,
            subscriber=is_subscriber(ledger),
            limits=limits_now(ledger, configuration_or_defaults(home)),
            rebuilds=last_hour.rebuilds,
            caches=caches,
            titles={session.id: session_title(session) for session in last_hour.sessions},
            live_sessions=live_sessions(ledger, caches, last_hour.sessions),
            outage=outage(ledger),
            set_up=read_set_up(home, ledger, None),
        )
