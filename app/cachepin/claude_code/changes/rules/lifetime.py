"""The cache lifetime that the user's own history favours."""

from dataclasses import dataclass

from cachepin.claude_code.changes.edits import Edit
from cachepin.claude_code.changes.proposal import Proposal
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


def choose_lifetime(proposal: Proposal) -> None:
    main = _Group("main conversations", "promptCacheTtl", "CLAUDE_CODE_PROMPT_CACHE_TTL", proposal.habits.main)
    subagents = _Group(
        "subagents", "subagentPromptCacheTtl", "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL", proposal.habits.subagents
    )
    if _sets_them_apart(proposal):
        _choose_for(proposal, [main])
        _choose_for(proposal, [subagents])
    else:
        _choose_for(proposal, [main, subagents])


def _sets_them_apart(proposal: Proposal) -> bool:
    return proposal.habits.client_is(oldest=_FIRST_CLIENT_WITH_ONE_FOR_SUBAGENTS)


def _choose_for(proposal: Proposal, groups: list[_Group]) -> None:
    # Where one switch serves both, the subagents show how it stands: a subscriber's main conversation ignores it.
    wanted = _current(proposal, groups[-1]).other
    warm = proposal.keeps_warm
    requests = sum(group.replay.requests for group in groups)
    cost = sum(group.replay.cost(_current(proposal, group), warm=warm) for group in groups)
    saving = cost - sum(group.replay.cost(wanted, warm=warm) for group in groups)
    is_worth_a_change = is_a_clear_gain(requests, cost, saving)
    if proposal.asked_to_keep_warm and saving > 0:  # the two are one choice, so it is their gain together that counts
        cost_with_neither = sum(group.replay.cost(_current(proposal, group)) for group in groups)
        cost_with_both = cost - saving
        is_worth_a_change |= is_a_clear_gain(requests, cost_with_neither, cost_with_neither - cost_with_both)
    if not is_worth_a_change:
        return
    if wanted is Lifetime.SHORT and not _pays_per_token(proposal):
        return
    who = " and ".join(group.name for group in groups)
    reason = f"A replay of your last 30 days ({requests:,} requests) shows that this would have cost less."
    gain = f"Simulated: {saving / cost:.1%} of their input cost, {formatting.dollars(saving)} at list prices."
    if groups[-1].replay.current is wanted:
        reason = f"A replay of your last 30 days ({requests:,} requests) favours it over what is set now."
        gain = "None against your history, which had this lifetime already."
        saving = 0
    if not proposal.habits.client_is(oldest=_FIRST_CLIENT_WITH_A_CHOICE):
        proposal.leave_out(
            f"Upgrade Claude Code, so that it can keep the cache for {wanted.label} for {who}: {reason} {gain}"
        )
        return
    title = f"Keep the cache of {who} for {wanted.label}"
    proposal.add(title, f"{reason} Running sessions rebuild once.", gain, _edits(proposal, groups[0], wanted), saving)


def _current(proposal: Proposal, group: _Group) -> Lifetime:
    """By the client's own order of strength, and failing that as the latest writes had it."""
    settings = proposal.settings
    if settings.is_on(_FORCE_SHORT):
        return Lifetime.SHORT
    if _sets_them_apart(proposal):
        for found in (settings.variable(group.variable), settings.setting(group.setting)):
            if found and found.value in list(Lifetime):
                return Lifetime(found.value)
    if settings.is_on(_ALL_LONG):
        return Lifetime.LONG
    if settings.variable(_ALL_LONG) and _pays_per_token(proposal):
        return Lifetime.SHORT
    return group.replay.current or Lifetime.SHORT


def _pays_per_token(proposal: Proposal) -> bool:
    """A subscriber's lifetime is never shortened, so this takes proof."""
    if proposal.habits.login is not None:
        return billing_of_login(proposal.habits.login) is Billing.BY_THE_TOKEN
    has_a_key = any(map(proposal.settings.variable, variables.KEYS)) or proposal.settings.setting("apiKeyHelper")
    return bool(proposal.routing.cloud or has_a_key)


def _edits(proposal: Proposal, group: _Group, wanted: Lifetime) -> tuple[Edit, ...]:
    lifted: tuple[Edit, ...] = ()
    if proposal.settings.is_on(_FORCE_SHORT):
        lifted = proposal.edits_for({_FORCE_SHORT: "0"})
        if not lifted:  # it is not ours to lift, and beats everything else
            return ()
    if _sets_them_apart(proposal):
        if proposal.settings.variable(group.variable):
            return lifted + proposal.edits_for({group.variable: wanted.value})
        return lifted + proposal.edits_for_setting(group.setting, wanted.value)
    if wanted is Lifetime.LONG:
        return lifted + proposal.edits_for({_ALL_LONG: "1"})
    if proposal.settings.is_on(_ALL_LONG):
        return proposal.edits_for({_ALL_LONG: "0"})
    return proposal.edits_for({_FORCE_SHORT: "1"})
