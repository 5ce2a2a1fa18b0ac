"""`statusline`."""

import sys
import time
from argparse import Namespace
from contextlib import closing, suppress
from typing import Annotated

import msgspec

from cachepin.claude_code.settings.named_servers import name_servers
from cachepin.cli.output import say
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.errors import BAD_JSON, CachepinError
from cachepin.ledger.read.live import latest_session, live_caches
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.write.importer import Importer
from cachepin.ledger.write.store import Observations
from cachepin.ledger.write.writer import LedgerWriter
from cachepin.messages.caller import MAIN
from cachepin.messages.choices import FAST, STANDARD, Setting
from cachepin.messages.exchange import SUBSCRIPTION, SessionFacts, SubscriptionUse
from cachepin.messages.models import claude_model
from cachepin.pricing import formatting


class _Window(msgspec.Struct):
    used_percentage: Annotated[float, msgspec.Meta(ge=0, le=1000)] | None = None
    resets_at: float | None = None

    @property
    def share(self) -> float | None:
        return None if self.used_percentage is None else self.used_percentage / 100


class _RateLimits(msgspec.Struct):
    five_hour: _Window | None = None
    seven_day: _Window | None = None

    def as_plan_use(self) -> SubscriptionUse | None:
        five_hour = self.five_hour or _Window()
        seven_day = self.seven_day or _Window()
        use = SubscriptionUse(five_hour.share, seven_day.share, five_hour.resets_at, seven_day.resets_at)
        return use.as_of(time.time(), time.time())


class _Model(msgspec.Struct):
    id: str | None = None


class _Effort(msgspec.Struct):
    level: str | int | None = None


class _Session(msgspec.Struct):
    """What Claude Code gives a status line command on its input."""

    session_id: str | None = None
    transcript_path: str | None = None
    rate_limits: _RateLimits | None = None
    model: _Model | str | None = None
    effort: _Effort | str | None = None
    fast_mode: bool | None = None
    version: str | None = None

    def settings(self) -> dict[str, str]:
        """Those of its next request that it names."""
        named = {
            Setting.MODEL: self.model.id if isinstance(self.model, _Model) else self.model,
            Setting.EFFORT: self.effort.level if isinstance(self.effort, _Effort) else self.effort,
            Setting.CLIENT: self.version,
        }
        if self.fast_mode is not None:
            named[Setting.SPEED] = FAST if self.fast_mode else STANDARD
        # A name such as a cloud's profile does not say which model it stands for.
        if claude_model(str(named[Setting.MODEL])) is None:
            del named[Setting.MODEL]
        return {setting: str(value) for setting, value in named.items() if value}


def statusline(home: Home, arguments: Namespace) -> None:
    if arguments.install:
        _install(home, arguments)
        return
    given = _read_input()
    if given.transcript_path and not ServiceClient.find(home):
        with suppress(CachepinError), closing(LedgerWriter(home, patience=0.2)) as writer:
            Importer(writer, name_servers).import_files([given.transcript_path])
    use = given.rate_limits.as_plan_use() if given.rate_limits else None
    if use is not None:
        _store_plan_use(home, given.session_id, use)
    with read_ledger(home) as ledger:
        session = given.session_id or latest_session(ledger)
        totals = ledger.report(session=session or "").totals
        live = live_caches(ledger, {session or "": given.settings()})
        caches = [cache for cache in live if cache.session == session and cache.agent == MAIN]
    parts = [f"cache {formatting.percent(totals.hit_ratio)}" if totals.requests else "cache: no requests yet"]
    for cache in caches:
        parts.append(f"warm until {time.strftime('%H:%M', time.localtime(cache.expires))} ({cache.stake})")
        if cache.lost_its_hour:
            parts.append("fell from 1 hour to 5 minutes")
    if totals.rebuilds:
        rebuilds = formatting.counted(totals.rebuilds, "rebuild")
        parts.append(f"{rebuilds}, {formatting.short_tokens(totals.lost_tokens)} lost ({totals.lost})")
    say(" | ".join(parts))


def _install(home: Home, arguments: Namespace) -> None:
    # Imported late, since the line itself is printed after every turn.
    from cachepin.cli.fix import show_proposal
    from cachepin.operations.status_line import install_status_line

    show_proposal(install_status_line(home), arguments)


def _read_input() -> _Session:
    if not sys.stdin.isatty():
        with suppress(*BAD_JSON):
            return msgspec.json.decode(sys.stdin.buffer.read(), type=_Session)
    return _Session()


def _store_plan_use(home: Home, session: str | None, use: SubscriptionUse) -> None:
    """For clients that have no companion."""
    observations = Observations()
    observations.add_plan_use(use, time.time(), session)
    if session:
        observations.sessions.append(SessionFacts(session, credential=SUBSCRIPTION))
    with suppress(CachepinError), closing(LedgerWriter(home, patience=0.2)) as writer, writer.transaction() as db:
        observations.store(db)
