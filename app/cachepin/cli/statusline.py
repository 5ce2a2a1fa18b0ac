"""`statusline`."""

import sys
import time
from argparse import Namespace
from contextlib import closing, suppress
from typing import Annotated

import msgspec

from cachepin.analysis import words
from cachepin.cli.output import say
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.errors import BAD_JSON, CachepinError
from cachepin.ledger.importer import Importer
from cachepin.ledger.live import latest_session, live_caches
from cachepin.ledger.reader import read_ledger
from cachepin.ledger.store import Observations
from cachepin.ledger.writer import LedgerWriter
from cachepin.messages.caller import MAIN
from cachepin.messages.exchange import SUBSCRIPTION, PlanUse, SessionFacts


class _Window(msgspec.Struct):
    used_percentage: Annotated[float, msgspec.Meta(ge=0, le=1000)] | None = None
    resets_at: float | None = None

    @property
    def share(self) -> float | None:
        return None if self.used_percentage is None else self.used_percentage / 100


class _RateLimits(msgspec.Struct):
    five_hour: _Window | None = None
    seven_day: _Window | None = None

    def as_plan_use(self) -> PlanUse | None:
        five_hour = self.five_hour or _Window()
        seven_day = self.seven_day or _Window()
        use = PlanUse(five_hour.share, seven_day.share, five_hour.resets_at, seven_day.resets_at)
        return use.as_of(time.time(), time.time())


class _Session(msgspec.Struct):
    """What Claude Code gives a status line command on its input."""

    session_id: str | None = None
    transcript_path: str | None = None
    rate_limits: _RateLimits | None = None


def statusline(home: Home, arguments: Namespace) -> None:
    if arguments.install:
        _install(home, arguments)
        return
    given = _read_input()
    if given.transcript_path and not ServiceClient.find(home):
        with suppress(CachepinError), closing(LedgerWriter(home, patience=0.2)) as writer:
            Importer(writer).import_files([given.transcript_path])
    use = given.rate_limits.as_plan_use() if given.rate_limits else None
    if use is not None:
        _store_plan_use(home, given.session_id, use)
    with read_ledger(home) as ledger:
        session = given.session_id or latest_session(ledger)
        totals = ledger.report(session=session or "").totals
        caches = [cache for cache in live_caches(ledger) if cache.session == session and cache.agent == MAIN]
    parts = [f"cache {words.percent(totals.hit_ratio)}" if totals.requests else "cache: no requests yet"]
    for cache in caches:
        parts.append(f"warm until {time.strftime('%H:%M', time.localtime(cache.expires))} ({cache.stake})")
    if totals.rebuilds:
        rebuilds = words.counted(totals.rebuilds, "rebuild")
        parts.append(f"{rebuilds}, {words.short_tokens(totals.lost_tokens)} lost ({totals.lost})")
    say(" | ".join(parts))


def _install(home: Home, arguments: Namespace) -> None:
    # Imported late, since the line itself is printed after every turn.
    from cachepin.actions.status_line import install_status_line
    from cachepin.cli.fix import show_plan

    show_plan(install_status_line(home), arguments)


def _read_input() -> _Session:
    if not sys.stdin.isatty():
        with suppress(*BAD_JSON):
            return msgspec.json.decode(sys.stdin.buffer.read(), type=_Session)
    return _Session()


def _store_plan_use(home: Home, session: str | None, use: PlanUse) -> None:
    """For clients that have no companion."""
    observations = Observations()
    observations.add_plan_use(use, time.time())
    if session:
        observations.sessions.append(SessionFacts(session, credential=SUBSCRIPTION))
    with suppress(CachepinError), closing(LedgerWriter(home, patience=0.2)) as writer, writer.transaction() as db:
        observations.store(db)
