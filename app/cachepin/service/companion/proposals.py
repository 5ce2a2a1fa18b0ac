"""A compaction never comes unannounced: it is offered, or shown to be coming. Here is when, and in which words."""

import math

from cachepin.pricing import formatting
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.actions import LAST_SECONDS
from cachepin.savings.actions.compact import COMPACT, tokens_saved, whole_cost
from cachepin.savings.state import State
from cachepin.service.companion.caches import SPEED, Cache
from cachepin.service.companion.observations import plan_use
from cachepin.service.companion.protocol import Proposal, Readiness, Report

_GROWTH = 1.25
"""A context that the user has declined to compact, or that a compaction has left, has to grow by this first."""
_IDLE_COMPACTION_TOKENS = 200_000
_IDLE_COMPACTION_SECONDS = (53 * 60, 57 * 60)
"""The client's own reportedly begins at minute 54 of a one-hour cache."""


def may_be_proposed(report: Report, cache: Cache) -> bool:
    readiness = report.readiness
    if readiness is None or readiness.background_tasks or not cache.state.is_between_turns:
        return False
    return cache.state.tokens > cache.settled_tokens * _GROWTH


def has_to_wait(readiness: Readiness, state: State) -> bool:
    """For something that passes without a report."""
    begins, ends = _IDLE_COMPACTION_SECONDS
    client_compacts_it = state.lifetime is Lifetime.LONG and state.tokens >= _IDLE_COMPACTION_TOKENS
    is_the_clients_moment = client_compacts_it and begins <= state.waited < ends
    is_too_late = state.seconds_left < notice_left(readiness) + LAST_SECONDS
    return readiness.is_typing or readiness.client_is_summarizing or is_the_clients_moment or is_too_late


def notice_left(readiness: Readiness) -> float:
    return max(0, COMPACT.notice_seconds - readiness.notice_shown_ms / 1000 * SPEED)


def proposal(report: Report, state: State, *, is_automatic: bool) -> Proposal:
    opening = f"compacts in {COMPACT.notice_seconds:.0f} seconds" if is_automatic else "can compact this conversation"
    tokens = formatting.short_tokens(state.tokens)
    saved = max(0, tokens_saved(state))
    if plan_use(report.rate_limits) is not None:
        prices = (
            f"Going on reads {tokens} tokens a request. Compacting reads them once more, and then about "
            f"{formatting.short_tokens(state.tokens - saved)} a request."
        )
    else:
        now = formatting.dollars(state.rates.cost(read=state.tokens))
        later = formatting.dollars(state.rates.cost(read=state.tokens - saved))
        prices = (
            f"Going on reads {tokens} tokens, for {now} a request. Compacting costs about "
            f"{formatting.dollars(whole_cost(state))} once, and then about {later} a request."
        )
        saving = state.rates.cost(read=saved)
        if saving > 0:
            prices += f" That pays after some {math.ceil(whole_cost(state) / saving)} requests."
    return Proposal(f"cachepin {opening}, keeping what you typed.\n{prices}", is_automatic)
