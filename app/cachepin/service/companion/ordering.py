"""Orders the action that gains most, where the guard allows it, and judges how each order went."""

import time
from collections.abc import Iterator, Sequence

from cachepin.config.paths import Home
from cachepin.config.stores.pauses import Pause
from cachepin.config.stores.spending import Order
from cachepin.ledger.read.reader import read_ledger
from cachepin.ledger.read.replays import learn_compact_above, learn_gaps
from cachepin.messages.usage import Usage
from cachepin.messages.versions import is_between
from cachepin.pricing.rates import Prices
from cachepin.savings.actions import ACTIONS, EARLY_SECONDS, LAST_SECONDS, Decision, decide, is_due, next_decision_in
from cachepin.savings.actions.action import Action
from cachepin.savings.actions.compact import BEFORE_A_LAPSE, COMPACT, tokens_saved
from cachepin.savings.actions.refresh import REFRESH
from cachepin.savings.history import DAYS, Group
from cachepin.savings.learned import Gaps, Learned
from cachepin.savings.threshold import USUAL_THRESHOLD
from cachepin.service.companion import proposals
from cachepin.service.companion.brake import Brake
from cachepin.service.companion.caches import SPEED, Cache
from cachepin.service.companion.protocol import CompanionReply, Report, ReportedCall
from cachepin.service.companion.spending import SpendingGuard
from cachepin.service.options import LiveOptions

_TOO_LITTLE = 0.5
"""Of what an order should have read. One that does has paid for a rebuild."""
_RELEARN_SECONDS = 600
_RELEARN_THE_THRESHOLD_SECONDS = 6 * 3600
_LOOK_AGAIN_SECONDS = 10
_SHORT_PAUSE_SECONDS = 120
_WORTH_ANOTHER_TRY = (408, 409, 429)
"""As is every status from 500 on."""
_LOST_ON_THE_WAY = (408, 502, 504)
"""The server behind a gateway may have done the work, and billed it."""


class Ordering:
    def __init__(self, home: Home, options: LiveOptions, guard: SpendingGuard, prices: Prices) -> None:
        self._home = home
        self._options = options
        self._guard = guard
        self._brake = Brake(home, guard, prices)
        self._prices = prices
        self._gaps = {group: Gaps() for group in Group}
        self._learned_at = 0.0
        self._threshold: int | None = None
        self._threshold_learned_at = 0.0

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
            has_consent = self._guard.has_consent(action, report.session, cache.agent)
            if has_consent or (action is COMPACT and self._options.current.compact == "ask"):
                yield from (pause.sentence for pause in self._guard.pauses_for(action, cache))
            if has_consent:
                obstacle = _obstacle(action, report, cache)
                if obstacle is not None:
                    yield f"{action.title} cannot work with {cache.model} here: {obstacle}."
                if action is COMPACT and report.readiness and report.readiness.switched_off_by:
                    yield f"cachepin only offers to compact here, since {report.readiness.switched_off_by}."

    def refusal(self, action: Action, report: Report, cache: Cache, earlier_usd: float = 0) -> str | None:
        """Why an action that the user asks for cannot be taken, as a sentence."""
        state = cache.state
        if state.situation is None or state.seconds_left < LAST_SECONDS:
            return "This conversation's cache is no longer warm."
        if cache.step is None:
            return "This conversation has had no request since it was resumed."
        obstacle = _obstacle(action, report, cache)
        if obstacle is not None:
            return f"{action.title} cannot work with {cache.model} here: {obstacle}."
        if action is REFRESH and cache.refresh_failed:
            return "The last refresh of this cache has failed."
        if action is COMPACT:
            if tokens_saved(state) <= 0:
                return "This context is too small to gain from compacting."
            if not state.is_between_turns or (report.readiness and report.readiness.background_tasks):
                return "Compacting has to wait until a turn has ended, with nothing at work."
            if report.readiness is None:
                return "This session keeps no transcript, or has DISABLE_COMPACT set."
        return self._guard.refusal(action, report, cache, earlier_usd)

    def order_what_was_asked_for(self, report: Report, main: Cache, reply: CompanionReply) -> None:
        """A compaction, from the tray or from `/cachepin`."""
        if report.readiness is None or report.busy_with_an_order:
            return
        reply.listens = main.state.seconds_left > 0 and main.state.is_between_turns and tokens_saved(main.state) > 0
        if not self._guard.take_consent_to_compact(report.session, main):
            return
        refusal = self.refusal(COMPACT, report, main)
        if refusal is not None:
            reply.say.append(refusal)
            return
        gain_usd = COMPACT.gain(main.state, self._learned(main)) or 0
        reply.order_id = self._guard.reserve(report, main, Decision(COMPACT, gain_usd))
        if reply.order_id is not None:
            reply.compact = main.agent
            reply.was_asked_for = True

    def order(self, report: Report, caches: Sequence[Cache], reply: CompanionReply) -> None:
        """One at a time. The companion reports again as soon as it is done."""
        for cache in sorted(caches, key=lambda cache: cache.state.seconds_left):
            possible = self._possible(report, cache)
            wait = next_decision_in(cache.state, self._learned(cache), possible)
            if wait is not None:
                reply.wake_within(wait / SPEED)  # also without consent, which may come meanwhile
            is_free = reply.order_id is None and not report.busy_with_an_order
            if is_free and is_due(cache.state, self._learned(cache), possible):
                self._order_the_best(report, cache, possible, reply)

    def _possible(self, report: Report, cache: Cache) -> list[Action]:
        possible = [REFRESH] if not cache.refresh_failed else []
        if self._options.current.compact != "off" and proposals.may_be_proposed(report, cache):
            self._learn_the_threshold_if_due(cache)
            possible.append(COMPACT)
        return [action for action in possible if _obstacle(action, report, cache) is None]

    def _order_the_best(self, report: Report, cache: Cache, possible: list[Action], reply: CompanionReply) -> None:
        if COMPACT in possible and not self._weigh_compaction(report, cache, reply):
            possible = [action for action in possible if action is not COMPACT]
        decision = self._decide(report, cache, possible)
        if decision and decision.action is COMPACT and not _has_been_announced(report, cache, reply):
            return
        reply.order_id = self._guard.reserve(report, cache, decision) if decision else None
        last_chance_in = cache.state.seconds_left - 2 * LAST_SECONDS
        if decision and reply.order_id is not None:
            if decision.action is COMPACT:
                reply.compact = cache.agent
            else:
                reply.refresh = cache.agent
        elif last_chance_in > EARLY_SECONDS:
            # The user may yet answer the tray's alert, and another order may turn out cheap.
            reply.wake_within(last_chance_in / SPEED)

    def _weigh_compaction(self, report: Report, cache: Cache, reply: CompanionReply) -> bool:
        """Whether it may be ordered now. Where only the user's word is missing, it is offered."""
        readiness = report.readiness
        if readiness is None or not is_due(cache.state, self._learned(cache), [COMPACT]):
            return False
        if not self._guard.would_allow(COMPACT, report, cache) or not self._guard.is_within_the_cap(COMPACT, cache):
            return False
        pause = self._brake.apply_if_needed(cache)
        if pause is not None:
            reply.say.append(pause.sentence)
            return False
        is_automatic = self._guard.has_consent(COMPACT, report.session, cache.agent) and not readiness.switched_off_by
        if not is_automatic:
            reply.proposal = proposals.proposal(report, cache.state, is_automatic=False)
            reply.wake_within((cache.state.seconds_left - LAST_SECONDS + EARLY_SECONDS) / SPEED)  # to take it back
        elif not readiness.was_accepted and proposals.has_to_wait(readiness, cache.state):
            reply.wake_within(_LOOK_AGAIN_SECONDS / SPEED)
            return False
        return True

    def _decide(self, report: Report, cache: Cache, possible: list[Action]) -> Decision | None:
        allowed = [action for action in possible if self._guard.allows(action, report, cache)]
        if not allowed:
            return None
        self._learn_if_due()
        learned = self._learned(cache)
        if COMPACT in allowed and report.readiness and report.readiness.was_accepted:
            return decide(cache.state, learned, [COMPACT])
        was_asked_for = REFRESH in allowed and self._guard.was_asked_for(report.session, cache.agent)
        if was_asked_for and is_due(cache.state, learned, [REFRESH]):
            return Decision(REFRESH, 0)
        return decide(cache.state, learned, allowed)

    def _learned(self, cache: Cache) -> Learned:
        return Learned(self._gaps[Group.of(cache.agent)], self._options.current.compact_above or self._threshold)

    def _learn_the_threshold_if_due(self, cache: Cache) -> None:
        """It takes a replay, so it waits for a context that could be above any threshold."""
        options = self._options.current
        now = time.time()
        is_needed = not options.compact_above and cache.state.tokens > USUAL_THRESHOLD * BEFORE_A_LAPSE
        if is_needed and abs(now - self._threshold_learned_at) > _RELEARN_THE_THRESHOLD_SECONDS:
            others = tuple(action for action in ACTIONS if action is not COMPACT and options.consents_to(action))
            with read_ledger(self._home, prices=self._prices) as ledger:
                self._threshold = learn_compact_above(ledger, now - DAYS * 86400, others)
            self._threshold_learned_at = now

    def _learn_if_due(self) -> None:
        """Raises CachepinError for a ledger that cannot be read."""
        now = time.time()
        if abs(now - self._learned_at) > _RELEARN_SECONDS:
            with read_ledger(self._home, prices=self._prices) as ledger:
                self._gaps = learn_gaps(ledger, now - DAYS * 86400, now)
            self._learned_at = now


def _has_been_announced(report: Report, cache: Cache, reply: CompanionReply) -> bool:
    """For a compaction. Until it has, the reply has the session show that it is coming."""
    assert report.readiness is not None
    reply.proposal = reply.proposal or proposals.proposal(report, cache.state, is_automatic=True)
    seconds = proposals.notice_left(report.readiness)
    if report.readiness.was_accepted or not seconds:
        return True
    reply.wake_within(seconds / SPEED)
    return False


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
    if order.action == COMPACT.name and status < 300:
        return None  # as after Esc. The companion then counts that context as declined.
    reason = f"{what} was answered with {status}" if status >= 300 else f"{what} failed"
    if 300 <= status < 500 and status not in _WORTH_ANOTHER_TRY:
        return Pause(order.server, order.model, reason, action=order.action)
    now = time.time()
    return Pause(order.server, order.model, reason, now, now + _SHORT_PAUSE_SECONDS / SPEED, order.action)
