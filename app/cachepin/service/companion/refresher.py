"""Orders refreshes where the policy finds them worth it, and stops them wherever they should stop."""

import time
from collections.abc import Sequence

from cachepin.analysis import words
from cachepin.analysis.gaps import Gaps
from cachepin.analysis.keep_warm import is_worth_it
from cachepin.analysis.prices import Prices
from cachepin.analysis.replay import DAYS
from cachepin.config.configuration import Configuration
from cachepin.config.paths import Home
from cachepin.config.paused_refreshes import Pause, load_pauses, save_pauses
from cachepin.ledger.days import day_of, start_of_day
from cachepin.ledger.reader import read_ledger
from cachepin.ledger.replays import learn_gaps
from cachepin.messages.caller import MAIN
from cachepin.messages.models import ONE_HOUR
from cachepin.service.companion.caches import SPEED, Cache, address_of, tokens_a_refresh_reads
from cachepin.service.companion.observations import status_of
from cachepin.service.companion.reports import Call, CallKind, Orders, Report
from cachepin.service.status_feed import StatusFeed

NEAR_A_LIMIT_PERCENT = 90
_TOO_LITTLE = 0.5
"""Of what a refresh should have read. One that does has paid for a rebuild."""
_LAST_SECONDS = 5
"""With no more than this left, the cache may be gone by the time that a refresh arrives."""
_EARLY_SECONDS = 1
"""A timer may fire a moment before its time."""
_RELEARN_SECONDS = 600


class Refresher:
    def __init__(self, home: Home, feed: StatusFeed, prices: Prices) -> None:
        self._prices = prices
        self._home = home
        self._feed = feed
        self._gaps = Gaps()
        self._learned_at = 0.0
        self._spent_usd: dict[str, float] = {}
        """Today's, with what has been ordered and not yet reported."""
        self._unsaved_pauses: list[Pause] = []
        self._wanted_until: dict[str, float] = {}

    def keep_warm(self, session: str) -> None:
        """The user has asked for this session's main conversation, so the policy is not consulted."""
        self._wanted_until[session] = time.time() + ONE_HOUR / SPEED

    def review(self, report: Report, orders: Orders) -> None:
        """Looks at how the reported refreshes went."""
        for call in report.calls:
            reason = _what_went_wrong(call) if call.kind is CallKind.REFRESH else None
            if reason is None or call.after is None:
                continue
            pause = Pause(address_of(call.after), call.after.model, reason)
            orders.say.append(pause.sentence)
            try:
                save_pauses(self._home, [*load_pauses(self._home), pause])
            except OSError:
                self._unsaved_pauses.append(pause)
                self._feed.fault("keep-warm", pause.sentence)

    def order(self, report: Report, caches: Sequence[Cache], options: Configuration, orders: Orders) -> None:
        """One refresh at a time. The companion reports again as soon as it is done."""
        for cache in sorted(caches, key=lambda cache: cache.seconds_left):
            if cache.situation is None:
                continue
            due_in = cache.lifetime.refresh_after - cache.age
            if due_in > _EARLY_SECONDS:
                orders.wake_within(due_in / SPEED)  # also without consent, which may come meanwhile
            elif orders.refresh is None and self._is_allowed(report, cache):
                self._order_if_wanted(report, cache, options, orders)

    def _is_allowed(self, report: Report, cache: Cache) -> bool:
        if cache.seconds_left < _LAST_SECONDS:
            return False
        if any(limit.percent_used >= NEAR_A_LIMIT_PERCENT for limit in report.rate_limits):
            return False
        pauses = [*load_pauses(self._home), *self._unsaved_pauses]
        return not any(pause.server == cache.server and pause.model == cache.model for pause in pauses)

    def _order_if_wanted(self, report: Report, cache: Cache, options: Configuration, orders: Orders) -> None:
        if cache.refresh is None or cache.situation is None:
            return
        was_asked_for = cache.agent == MAIN and time.time() < self._wanted_until.get(report.session, 0)
        if not was_asked_for and not options.keep_warm:
            last_chance_in = cache.seconds_left - 2 * _LAST_SECONDS
            if last_chance_in > _EARLY_SECONDS:
                orders.wake_within(last_chance_in / SPEED)  # the user may yet answer the tray's alert
            return
        self._read_history()
        if not was_asked_for and not is_worth_it(cache.refresh, self._gaps.odds(cache.situation), cache.waited):
            return
        cap_usd = options.keep_warm_daily_usd
        today = day_of(time.time())
        if self._spent_usd[today] + cache.refresh.cost > cap_usd:
            self._feed.notice(f"Keep-warm has reached its cap of {words.dollars(cap_usd)} for {today}.")
            return
        self._spent_usd[today] += cache.refresh.cost
        orders.refresh = cache.agent

    def _read_history(self) -> None:
        """Raises CachepinError for a ledger that cannot be read. With no count of what was spent, nothing is."""
        now = time.time()
        today = day_of(now)
        with read_ledger(self._home, prices=self._prices) as ledger:
            recorded = ledger.report(start_of_day(now)).totals.refresh_usd
            self._spent_usd = {today: max(recorded, self._spent_usd.get(today, 0))}
            if now - self._learned_at > _RELEARN_SECONDS:
                self._gaps = learn_gaps(ledger, now - DAYS * 86400, now)
                self._learned_at = now


def _what_went_wrong(refresh: Call) -> str | None:
    status = status_of(refresh)
    if status >= 300 or refresh.usage is None or not refresh.usage.prompt:
        answered = refresh.send is not None and refresh.send.status >= 300
        return f"a refresh was answered with {status}" if answered else "a refresh failed"
    if refresh.after is None or refresh.after.usage is None:
        return None
    expected = tokens_a_refresh_reads(refresh.after, refresh.after.usage)
    read = refresh.usage.cache_read_input_tokens
    if read < expected * _TOO_LITTLE:
        return f"a refresh read {read:,} tokens where about {expected:,} were cached"
    return None
