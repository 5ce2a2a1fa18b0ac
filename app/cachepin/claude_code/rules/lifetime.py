"""The cache lifetime that the user's own history favours."""

from typing import cast

from cachepin.analysis import words
from cachepin.analysis.replay import FEWEST_REQUESTS, SMALLEST_GAIN, Lifetime, WhatIf, other_than
from cachepin.claude_code.edits import Edit
from cachepin.claude_code.plan import Plan

_FORCE_SHORT, _ALL_LONG = "FORCE_PROMPT_CACHING_5M", "ENABLE_PROMPT_CACHING_1H"
_GROUPS = {
    "main conversations": ("promptCacheTtl", "CLAUDE_CODE_PROMPT_CACHE_TTL"),
    "subagents": ("subagentPromptCacheTtl", "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL"),
}
_WORDS = {"5m": "five minutes", "1h": "an hour"}


def choose_lifetime(plan: Plan) -> None:
    replays = dict(zip(_GROUPS, (plan.habits.main, plan.habits.subagents), strict=True))
    apart = plan.habits.client_is(oldest="2.1.242")
    for groups in [{name: one} for name, one in replays.items()] if apart else [replays]:
        current = {name: _configured(plan, name, apart) or one.current or "5m" for name, one in groups.items()}
        requests = sum(one.requests for one in groups.values())
        now = sum(one.outcomes[current[name]].input_cost_usd for name, one in groups.items())
        wanted = other_than(current["subagents" if "subagents" in groups else "main conversations"])
        saving = now - _cost(groups, wanted)
        if (
            requests >= FEWEST_REQUESTS
            and saving >= now * SMALLEST_GAIN > 0
            and (wanted == "1h" or _pays_per_token(plan))
        ):
            who = " and ".join(groups)
            reason = f"A replay of your last 30 days ({requests:,} requests) shows that this would have cost less."
            gain = f"Simulated: {saving / now:.1%} of their input cost, {words.dollars(saving)} at list prices."
            edits = _edits(plan, next(iter(groups)) if apart else None, wanted, f"{who}: {reason} {gain}")
            plan.add(
                f"Keep the cache of {who} for {_WORDS[wanted]}", f"{reason} Running sessions rebuild once.", gain, edits
            )


def _cost(groups: dict[str, WhatIf], lifetime: Lifetime) -> float:
    return sum(one.outcomes[lifetime].input_cost_usd for one in groups.values())


def _is_on(plan: Plan, name: str) -> bool:
    return bool((found := plan.settings.variable(name)) and found.is_on)


def _configured(plan: Plan, group: str, apart: bool) -> Lifetime | None:
    """By the client's own order of strength."""
    setting, variable = _GROUPS[group]
    if _is_on(plan, _FORCE_SHORT):
        return "5m"
    for found in (plan.settings.variable(variable), plan.settings.setting(setting)) if apart else ():
        if found and found.value in _WORDS:
            return cast(Lifetime, found.value)
    if found := plan.settings.variable(_ALL_LONG):
        return "1h" if found.is_on else "5m" if _pays_per_token(plan) else None
    return None


def _pays_per_token(plan: Plan) -> bool:
    """A subscriber's lifetime is never shortened, so this takes proof."""
    if plan.habits.login is not None:
        return plan.habits.login == "key"
    keys = map(plan.settings.variable, ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"))
    return bool(plan.routing.cloud or plan.settings.setting("apiKeyHelper") or any(keys))


def _edits(plan: Plan, group: str | None, wanted: Lifetime, finding: str) -> tuple[Edit, ...]:
    if not plan.habits.client_is(oldest="2.1.108"):
        plan.notes.append(f"Upgrade Claude Code, so that it can keep the cache for {_WORDS[wanted]} for {finding}")
        return ()
    lifted = plan.edits_for({_FORCE_SHORT: "0"}) if _is_on(plan, _FORCE_SHORT) else ()
    if _is_on(plan, _FORCE_SHORT) and not lifted:
        return ()
    if group is None:
        if wanted == "5m" and not _is_on(plan, _ALL_LONG):
            return plan.edits_for({_FORCE_SHORT: "1"})
        return lifted + plan.edits_for({_ALL_LONG: "1" if wanted == "1h" else "0"})
    setting, variable = _GROUPS[group]
    if plan.settings.variable(variable):
        return lifted + plan.edits_for({variable: wanted})
    return lifted + plan.edits_for({setting: wanted}, env=False)
