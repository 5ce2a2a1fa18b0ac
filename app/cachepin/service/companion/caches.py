"""The caches of a session as one report shows them."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cachepin.ledger.days import day_of
from cachepin.messages.caller import MAIN
from cachepin.messages.models import cache_rules, is_regional
from cachepin.messages.waiting import Waiting, waiting_after
from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Prices, Rates, Tariff, tier_of
from cachepin.savings.learned import Situation
from cachepin.savings.state import State, first_prompt_of
from cachepin.servers.server import Server
from cachepin.service.companion.protocol import ClientUsage, Report, ReportedCall, ReportedConversation, Send

SPEED = float(os.environ.get("CACHEPIN_TEST_CLOCK_SPEED", 1))
"""Tests let caches age this many times as fast, beside a simulator that does the same."""
_SPARE_TOKENS = 1000
"""For what the client puts around the last reply and an order's own prompt."""
NO_RATES = Rates(0, 0, 0, 0, 0)


@dataclass(frozen=True)
class Cache:
    """One conversation's cache at Claude, between two requests."""

    agent: str
    step: str | None
    """The id of the request that left it. None for one from before a resume."""
    server: str
    tariff: Tariff
    state: State
    most_tokens: int
    """That an order may send."""
    rates_at_most_tokens: Rates | None
    """None for a model whose price is not known."""
    is_guarded: bool = False
    """Nothing could then stop the client from sending a failed order again."""
    refresh_failed: bool = False
    settled_tokens: int = 0
    """The context that the user last declined to compact, or that a compaction left."""

    @property
    def model(self) -> str:
        return self.tariff.model


def caches_in(
    report: Report, now: float, server_of: Callable[[Send | None], Server], prices: Prices
) -> Iterator[Cache]:
    for conversation in report.conversations:
        last = conversation.last
        usage = last.usage_of_one_pass if last else None
        if last is None or last.usage is None or usage is None:
            continue
        server = server_of(last.send)
        tokens = usage.cache_read_input_tokens + usage.cache_creation_input_tokens
        lifetime = report.lifetime_after(last)
        if not tokens or lifetime is None or not server.claude_answered(last.model, last.model):
            continue
        tariff = _tariff(report, last, usage.prompt, now)
        state = State(
            tokens=tokens,
            readable=_readable_tokens(last, usage),
            rates=prices.rates(tariff) or NO_RATES,
            lifetime=lifetime,
            situation=_situation(report, conversation, last, usage),
            waited=(now - last.started) * SPEED,
            age=(now - _renewed(report, conversation, last, lifetime)) * SPEED,
            first_prompt=first_prompt_of(conversation.first_tokens or tokens),
            reply_seconds=(last.ended_at - last.started_at) / 1000 * SPEED,
            is_between_turns=_is_between_turns(report, last),
            fast=tariff.fast,
            has_thinking_budget=last.send is not None and last.send.has_thinking_budget,
        )
        most_tokens = last.usage.prompt + last.usage.output_tokens + _SPARE_TOKENS
        yield Cache(
            agent=conversation.agent,
            step=last.id,
            server=address_of(last),
            tariff=tariff,
            state=state,
            most_tokens=most_tokens,
            rates_at_most_tokens=prices.rates(tariff._replace(tier=tier_of(most_tokens))),
            is_guarded=last.send is None,
            refresh_failed=conversation.refresh_failed,
            settled_tokens=conversation.settled_tokens,
        )


def _is_between_turns(report: Report, last: ReportedCall) -> bool:
    """A turn that the user has interrupted has not ended."""
    has_ended = last.agent == MAIN and waiting_after(last.stop_reason, last.tools) is Waiting.USER
    return has_ended and report.interactive and report.idle and not any(one.is_at_work for one in report.subagents)


def _tariff(report: Report, last: ReportedCall, prompt: int, now: float) -> Tariff:
    send = last.send
    if send is None:
        fast = last.agent == MAIN and report.choices.fast
        us_only = False
    else:
        fast = send.fast
        us_only = send.us_only or is_regional(send.model, Server(send.origin).address)
    return Tariff(last.model, day_of(now), tier_of(prompt), fast, us_only, by_claude=True, server=None)


def address_of(call: ReportedCall) -> str:
    return Server(call.send.origin).address if call.send and not call.send.cloud else "your cloud"


def _renewed(report: Report, conversation: ReportedConversation, last: ReportedCall, lifetime: Lifetime) -> float:
    """The client renews a cache by itself too, as for a recap."""
    moments = [last.started, (conversation.refreshed_at or 0) / 1000]
    cache = report.prompt_cache
    if conversation.agent == MAIN and cache is not None and cache.expires_at is not None:
        moments.append(cache.expires_at / 1000 - lifetime.seconds)
    return max(moments)


def _key_has_changed(report: Report, last: ReportedCall) -> bool:
    """Whether the main conversation's next request cannot find what its last one has cached."""
    if report.choices_at_last_step not in (None, report.choices):
        return True
    cache = report.prompt_cache
    # Under an organisation's guard, this is the only sign of a compaction.
    if cache is not None and cache.expires_at is not None and cache.recache_tokens is None:
        return True
    commands = report.commands_since_last_step
    if "login" in commands or "logout" in commands:
        return True
    if cache_rules(last.model).survives_a_change_of_effort:
        return False
    # What was chosen in a picker is not told. The picker of models sets the effort too.
    return commands.get("effort", last.effort) != last.effort or commands.get("model") == ""


def _situation(
    report: Report, conversation: ReportedConversation, last: ReportedCall, usage: ClientUsage
) -> Situation | None:
    agent = conversation.agent
    subagent = report.subagent(agent)
    if agent == MAIN and _key_has_changed(report, last):
        return None
    if agent != MAIN and (subagent is None or not subagent.is_at_work):
        return None
    waiting = waiting_after(last.stop_reason, last.tools)
    has_a_subagent_at_work = any(one.is_at_work and (one.parent or MAIN) == agent for one in report.subagents)
    if has_a_subagent_at_work:
        waiting = Waiting.SUBAGENT
    elif report.idle:  # the user has interrupted a tool
        waiting = Waiting.USER
    elif waiting is not Waiting.USER:
        is_asking = report.waiting_for is not None or waiting is Waiting.PERMISSION
        waiting = Waiting.PERMISSION if is_asking else Waiting.RUNNING_TOOL
    return Situation.of(waiting, usage.prompt, conversation.longest_gap_ms / 1000 * SPEED)


def _readable_tokens(last: ReportedCall, usage: ClientUsage) -> int:
    """In mid-turn, that is what the last request read. A first request has also written its tools and system prompt."""
    cached = usage.cache_read_input_tokens + usage.cache_creation_input_tokens
    if not last.in_mid_turn:
        return cached
    if last.send is not None and last.send.opening_share is not None:
        return max(usage.cache_read_input_tokens, round(cached * (1 - last.send.opening_share)))
    return usage.cache_read_input_tokens
