"""CompanionReply refreshes where the policy finds them worth it, and judges how they went."""

import time
from collections.abc import Sequence

from cachepin.config.paths import Home
from cachepin.config.stores.paused_refreshes import Pause
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.read.replays import learn_gaps
from cachepin.messages.usage import Usage
from cachepin.pricing.rates import Prices
from cachepin.savings.keep_warm import is_worth_it, worst_cost_of_a_refresh
from cachepin.savings.learned import Gaps
from cachepin.savings.replay import DAYS
from cachepin.service.companion.caches import SPEED, Cache, address_of, tokens_a_refresh_reads
from cachepin.service.companion.protocol import CallKind, CompanionReply, Report, ReportedCall
from cachepin.service.companion.spending import SpendingGuard

_TOO_LITTLE = 0.5
"""Of what a refresh should have read. One that does has paid for a rebuild."""
_LAST_SECONDS = 5
"""With no more than this left, the cache may be gone by the time that a refresh arrives."""
_EARLY_SECONDS = 1
"""A timer may fire a moment before its time."""
_RELEARN_SECONDS = 600
_SHORT_PAUSE_SECONDS = 120
_WORTH_ANOTHER_TRY = (408, 409, 429)
"""As is every status from 500 on."""
_LOST_ON_THE_WAY = (408, 502, 504)
"""The server behind a gateway may have done the work, and billed it."""


class Refresher:
    def __init__(self, home: Home, guard: SpendingGuard, prices: Prices) -> None:
        self._home = home
        self._guard = guard
        self._prices = prices
        self._gaps = Gaps()
        self._learned_at = 0.0

    def review(self, report: Report) -> None:
        """A refresh that is reported again has no open order any more, and changes nothing."""
        for call in report.calls:
            if call.kind is CallKind.REFRESH and call.after is not None and self._guard.is_open(call.id):
                pause = _pause_after(call, call.after)
                if pause is not None:
                    self._guard.pause(pause)
                self._guard.settle(call.id, call.started, _billed_usage(report, call, call.after))
        if report.unheeded:
            self._guard.release(report.unheeded)

    def order(self, report: Report, caches: Sequence[Cache], orders: CompanionReply) -> None:
        """One refresh at a time. The companion reports again as soon as it is done."""
        for cache in sorted(caches, key=lambda cache: cache.seconds_left):
            if cache.situation is None or cache.obstacle is not None or cache.refresh_failed:
                continue
            due_in = cache.lifetime.refresh_after - cache.age
            if due_in > _EARLY_SECONDS:
                orders.wake_within(due_in / SPEED)  # also without consent, which may come meanwhile
            elif orders.refresh is None and not report.busy_with_an_order and cache.seconds_left >= _LAST_SECONDS:
                orders.order_id = self._reserve_if_wanted(report, cache)
                if orders.order_id is not None:
                    orders.refresh = cache.agent
                last_chance_in = cache.seconds_left - 2 * _LAST_SECONDS
                if orders.order_id is None and last_chance_in > _EARLY_SECONDS:
                    # The user may yet answer the tray's alert, and another order may turn out cheap.
                    orders.wake_within(last_chance_in / SPEED)

    def _reserve_if_wanted(self, report: Report, cache: Cache) -> str | None:
        rates = cache.rates_at_most_tokens
        if cache.refresh is None or cache.situation is None or rates is None:
            return None
        if not self._guard.has_consent(report.session, cache.agent):
            return None
        if not self._guard.was_asked_for(report.session, cache.agent):
            odds = self._learned_gaps().odds(cache.situation)
            if not is_worth_it(cache.refresh, odds, cache.waited):
                return None
        worst_usd = worst_cost_of_a_refresh(cache.most_tokens, rates, cache.lifetime)
        return self._guard.reserve(
            report, agent=cache.agent, server=cache.server, model=cache.model, worst_usd=worst_usd, rates=rates
        )

    def _learned_gaps(self) -> Gaps:
        """Raises CachepinError for a ledger that cannot be read."""
        now = time.time()
        if abs(now - self._learned_at) > _RELEARN_SECONDS:
            with read_ledger(self._home, prices=self._prices) as ledger:
                self._gaps = learn_gaps(ledger, now - DAYS * 86400, now)
            self._learned_at = now
        return self._gaps


def _billed_usage(report: Report, refresh: ReportedCall, step: ReportedCall) -> Usage | None:
    """None where that is not known."""
    if refresh.usage is not None and refresh.usage.prompt:
        return refresh.usage.as_usage(report.lifetime_after(step))
    status = refresh.send.status if refresh.send else 0
    return Usage() if status >= 300 and status not in _LOST_ON_THE_WAY else None


def _pause_after(refresh: ReportedCall, step: ReportedCall) -> Pause | None:
    """A refresh that missed or was refused would do so again. Any other failure is likely to pass."""
    server = address_of(step)
    if refresh.usage is not None and refresh.usage.prompt:
        usage = step.usage_of_one_pass
        expected = tokens_a_refresh_reads(step, usage) if usage else 0
        read = refresh.usage.cache_read_input_tokens
        if read >= expected * _TOO_LITTLE:
            return None
        return Pause(server, step.model, f"a refresh read {read:,} tokens where about {expected:,} were cached")
    status = refresh.send.status if refresh.send else 0
    reason = f"a refresh was answered with {status}" if status >= 300 else "a refresh failed"
    if 300 <= status < 500 and status not in _WORTH_ANOTHER_TRY:
        return Pause(server, step.model, reason)
    now = time.time()
    return Pause(server, step.model, reason, since=now, until=now + _SHORT_PAUSE_SECONDS / SPEED)
