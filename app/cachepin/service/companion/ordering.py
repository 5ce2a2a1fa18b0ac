"""Orders the action that gains most, where the guard allows it, and judges how each order went."""

import time
from collections.abc import Iterator, Sequence

from cachepin.config.paths import Home
from cachepin.config.stores.pauses import Pause
from cachepin.config.stores.spending import Order
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.read.replays import learn_gaps
from cachepin.messages.usage import Usage
from cachepin.messages.versions import is_between
from cachepin.pricing.rates import Prices
from cachepin.savings.actions import ACTIONS, EARLY_SECONDS, LAST_SECONDS, Decision, decide, is_due, next_decision_in
from cachepin.savings.actions.action import Action
from cachepin.savings.actions.refresh import REFRESH
from cachepin.savings.history import DAYS, Group
from cachepin.savings.learned import Gaps, Learned
from cachepin.service.companion.caches import SPEED, Cache
from cachepin.service.companion.protocol import CompanionReply, Report, ReportedCall
from cachepin.service.companion.spending import SpendingGuard

_TOO_LITTLE = 0.5
"""Of what an order should have read. One that does has paid for a rebuild."""
_RELEARN_SECONDS = 600
_SHORT_PAUSE_SECONDS = 120
_WORTH_ANOTHER_TRY = (408, 409, 429)
"""As is every status from 500 on."""
_LOST_ON_THE_WAY = (408, 502, 504)
"""The server behind a gateway may have done the work, and billed it."""


class Ordering:
    def __init__(self, home: Home, guard: SpendingGuard, prices: Prices) -> None:
        self._home = home
        self._guard = guard
        self._prices = prices
        self._gaps = {group: Gaps() for group in Group}
        self._learned_at = 0.0

    def review(self, report: Report) -> None:
        """A call that is reported again has no open order any more, and changes nothing."""
        for call in report.calls:
            order = self._guard.open_order(call.id) if call.is_ordered else None
            if order is not None:
                pause = _pause_after(call, order)
                if pause is not None:
                    self._guard.pause(pause)
                self._guard.settle(call.id, call.started, _billed_usage(call, order))
        if report.unheeded:
            self._guard.release(report.unheeded)

    def obstacles(self, report: Report, cache: Cache) -> Iterator[str]:
        """Why an action that the user has agreed to is not taken here."""
        for action in ACTIONS:
            if self._guard.has_consent(action, report.session, cache.agent):
                yield from (pause.sentence for pause in self._guard.pauses_for(action, cache))
                obstacle = _obstacle(action, report, cache)
                if obstacle is not None:
                    yield f"{action.title} cannot work with {cache.model} here: {obstacle}."

    def order(self, report: Report, caches: Sequence[Cache], reply: CompanionReply) -> None:
        """One at a time. The companion reports again as soon as it is done."""
        for cache in sorted(caches, key=lambda cache: cache.state.seconds_left):
            if cache.refresh_failed:
                continue
            possible = [action for action in ACTIONS if _obstacle(action, report, cache) is None]
            wait = next_decision_in(cache.state, self._learned(cache), possible)
            if wait is not None:
                reply.wake_within(wait / SPEED)  # also without consent, which may come meanwhile
            is_free = reply.order_id is None and not report.busy_with_an_order
            if is_free and is_due(cache.state, self._learned(cache), possible):
                self._order_the_best(report, cache, possible, reply)

    def _order_the_best(self, report: Report, cache: Cache, possible: list[Action], reply: CompanionReply) -> None:
        decision = self._decide(report, cache, possible)
        reply.order_id = self._guard.reserve(report, cache, decision) if decision else None
        last_chance_in = cache.state.seconds_left - 2 * LAST_SECONDS
        if reply.order_id is not None:
            reply.refresh = cache.agent
        elif last_chance_in > EARLY_SECONDS:
            # The user may yet answer the tray's alert, and another order may turn out cheap.
            reply.wake_within(last_chance_in / SPEED)

    def _decide(self, report: Report, cache: Cache, possible: list[Action]) -> Decision | None:
        allowed = [action for action in possible if self._guard.allows(action, report, cache)]
        if not allowed:
            return None
        self._learn_if_due()
        learned = self._learned(cache)
        was_asked_for = REFRESH in allowed and self._guard.was_asked_for(report.session, cache.agent)
        if was_asked_for:
            return Decision(REFRESH, 0) if is_due(cache.state, learned, [REFRESH]) else None
        return decide(cache.state, learned, allowed)

    def _learned(self, cache: Cache) -> Learned:
        return Learned(self._gaps[Group.of(cache.agent)])

    def _learn_if_due(self) -> None:
        """Raises CachepinError for a ledger that cannot be read."""
        now = time.time()
        if abs(now - self._learned_at) > _RELEARN_SECONDS:
            with read_ledger(self._home, prices=self._prices) as ledger:
                self._gaps = learn_gaps(ledger, now - DAYS * 86400, now)
            self._learned_at = now


def _obstacle(action: Action, report: Report, cache: Cache) -> str | None:
    if not is_between(report.client, action.first_client, "999"):
        return f"that takes Claude Code {action.first_client}"
    if cache.is_guarded:
        return "an organisation's guard hides requests from the companion"
    return action.obstacle(cache.state)


def _billed_usage(call: ReportedCall, order: Order) -> Usage | None:
    """None where that is not known."""
    if call.usage is not None and call.usage.prompt:
        return call.usage.as_usage(order.lifetime)
    status = call.send.status if call.send else 0
    return Usage() if status >= 300 and status not in _LOST_ON_THE_WAY else None


def _pause_after(call: ReportedCall, order: Order) -> Pause | None:
    """An order that missed or was refused would do so again. Any other failure is likely to pass."""
    what = f"a {call.kind}"
    if call.usage is not None and call.usage.prompt:
        read = call.usage.cache_read_input_tokens
        if read >= order.expected_read * _TOO_LITTLE:
            return None
        reason = f"{what} read {read:,} tokens where about {order.expected_read:,} were cached"
        return Pause(order.server, order.model, reason, action=order.action)
    status = call.send.status if call.send else 0
    reason = f"{what} was answered with {status}" if status >= 300 else f"{what} failed"
    if 300 <= status < 500 and status not in _WORTH_ANOTHER_TRY:
        return Pause(order.server, order.model, reason, action=order.action)
    now = time.time()
    return Pause(order.server, order.model, reason, now, now + _SHORT_PAUSE_SECONDS / SPEED, order.action)
