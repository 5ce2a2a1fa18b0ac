"""The cache lifetime that the user's own history favours."""

from dataclasses import dataclass

from cachepin.claude_code.changes.edits import Edit
from cachepin.claude_code.changes.proposal import Plan
from cachepin.claude_code.settings import variables
from cachepin.pricing import formatting
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.replay import WhatIf, is_a_clear_gain
from cachepin.servers.server import Billing, billing_of_login

_FORCE_SHORT = "FORCE_PROMPT_CACHING_5M"
_ALL_LONG = "ENABLE_PROMPT_CACHING_1H"
_FIRST_CLIENT_WITH_A_CHOICE = "2.1.108"
_FIRST_CLIENT_WITH_ONE_FOR_SUBAGENTS = "2.1.242"


@dataclass(frozen=True)
class _Group:
    name: str
    setting: str
    variable: str
    replay: WhatIf


def choose_lifetime(plan: Plan) -> None:
    main = _Group("main conversations", "promptCacheTtl", "CLAUDE_CODE_PROMPT_CACHE_TTL", plan.habits.main)
    subagents = _Group(
        "subagents", "subagentPromptCacheTtl", "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL", plan.habits.subagents
    )
    if _sets_them_apart(plan):
        _choose_for(plan, [main])
        _choose_for(plan, [subagents])
    else:
        _choose_for(plan, [main, subagents])


def _sets_them_apart(plan: Plan) -> bool:
    return plan.habits.client_is(oldest=_FIRST_CLIENT_WITH_ONE_FOR_SUBAGENTS)


def _choose_for(plan: Plan, groups: list[_Group]) -> None:
    # Where one switch serves both, the subagents show how it stands: a subscriber's main conversation ignores it.
    wanted = _current(plan, groups[-1]).other
    warm = plan.keeps_warm
    requests = sum(group.replay.requests for group in groups)
    cost = sum(group.replay.cost(_current(plan, group), warm=warm) for group in groups)
    saving = cost - sum(group.replay.cost(wanted, warm=warm) for group in groups)
    is_worth_a_change = is_a_clear_gain(requests, cost, saving)
    if plan.asked_to_keep_warm and saving > 0:  # the two are one choice, so it is their gain together that counts
        cost_with_neither = sum(group.replay.cost(_current(plan, group)) for group in groups)
        cost_with_both = cost - saving
        is_worth_a_change |= is_a_clear_gain(requests, cost_with_neither, cost_with_neither - cost_with_both)
    if not is_worth_a_change:
        return
    if wanted is Lifetime.SHORT and not _pays_per_token(plan):
        return
    who = " and ".join(group.name for group in groups)
    reason = f"A replay of your last 30 days ({requests:,} requests) shows that this would have cost less."
    gain = f"Simulated: {saving / cost:.1%} of their input cost, {formatting.dollars(saving)} at list prices."
    if groups[-1].replay.current is wanted:
        reason = f"A replay of your last 30 days ({requests:,} requests) favours it over what is set now."
        gain = "None against your history, which had this lifetime already."
        saving = 0
    if not plan.habits.client_is(oldest=_FIRST_CLIENT_WITH_A_CHOICE):
        plan.leave_out(
            f"Upgrade Claude Code, so that it can keep the cache for {wanted.label} for {who}: {reason} {gain}"
        )
        return
    title = f"Keep the cache of {who} for {wanted.label}"
    plan.add(title, f"{reason} Running sessions rebuild once.", gain, _edits(plan, groups[0], wanted), saving)


def _current(plan: Plan, group: _Group) -> Lifetime:
    """By the client's own order of strength, and failing that as the latest writes had it."""
    settings = plan.settings
    if settings.is_on(_FORCE_SHORT):
        return Lifetime.SHORT
    if _sets_them_apart(plan):
        for found in (settings.variable(group.variable), settings.setting(group.setting)):
            if found and found.value in list(Lifetime):
                return Lifetime(found.value)
    if settings.is_on(_ALL_LONG):
        return Lifetime.LONG
    if settings.variable(_ALL_LONG) and _pays_per_token(plan):
        return Lifetime.SHORT
    return group.replay.current or Lifetime.SHORT


def _pays_per_token(plan: Plan) -> bool:
    """A subscriber's lifetime is never shortened, so this takes proof."""
    if plan.habits.login is not None:
        return billing_of_login(plan.habits.login) is Billing.BY_THE_TOKEN
    has_a_key = any(map(plan.settings.variable, variables.KEYS)) or plan.settings.setting("apiKeyHelper")
    return bool(plan.routing.cloud or has_a_key)


def _edits(plan: Plan, group: _Group, wanted: Lifetime) -> tuple[Edit, ...]:
    lifted: tuple[Edit, ...] = ()
    if plan.settings.is_on(_FORCE_SHORT):
        lifted = plan.edits_for({_FORCE_SHORT: "0"})
        if not lifted:  # it is not ours to lift, and beats everything else
            return ()
    if _sets_them_apart(plan):
        if plan.settings.variable(group.variable):
            return lifted + plan.edits_for({group.variable: wanted.value})
        return lifted + plan.edits_for_setting(group.setting, wanted.value)
    if wanted is Lifetime.LONG:
        return lifted + plan.edits_for({_ALL_LONG: "1"})
    if plan.settings.is_on(_ALL_LONG):
        return plan.edits_for({_ALL_LONG: "0"})
    return plan.edits_for({_FORCE_SHORT: "1"})
