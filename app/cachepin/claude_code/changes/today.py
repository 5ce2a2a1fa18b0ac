"""What the user has today, by Claude Code's settings and our options."""

from cachepin.claude_code.changes.companion_limits import CompanionLimits, companion_limits
from cachepin.claude_code.settings import variables
from cachepin.claude_code.settings.combined import Settings
from cachepin.claude_code.settings.own_compaction import what_switches_compaction_off
from cachepin.config.configuration import Configuration
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.history import Group
from cachepin.savings.history_summary import HistorySummary
from cachepin.savings.steps import StepName
from cachepin.savings.today import Today
from cachepin.servers.server import Billing, billing_of_login

FORCE_SHORT = "FORCE_PROMPT_CACHING_5M"
ALL_LONG = "ENABLE_PROMPT_CACHING_1H"
LIFETIME_SETTINGS = {Group.MAIN: "promptCacheTtl", Group.SUBAGENTS: "subagentPromptCacheTtl"}
LIFETIME_VARIABLES = {
    Group.MAIN: "CLAUDE_CODE_PROMPT_CACHE_TTL",
    Group.SUBAGENTS: "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL",
}
SUGGESTIONS = "promptSuggestionEnabled"
_SUGGESTIONS_VARIABLE = "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION"
_FIRST_CLIENT_WITH_A_LIFETIME_FOR_SUBAGENTS = "2.1.242"


def read_today(settings: Settings, summary: HistorySummary, configuration: Configuration) -> Today:
    limits = companion_limits(settings, summary.latest.client)
    ruled_out = {}
    if not limits.may_keep_warm:
        ruled_out[StepName.KEEP_WARM] = limits.notes[-1]
    no_compaction = _why_no_compaction(settings, limits, configuration)
    if no_compaction:
        ruled_out[StepName.COMPACT] = no_compaction
    if _lifetime_is_managed(settings):
        ruled_out[StepName.LIFETIME] = "Your organisation sets the cache's lifetime."
    no_lean_prompt = _why_no_lean_prompt(settings, limits)
    if no_lean_prompt:
        ruled_out[StepName.LEAN_PROMPT] = no_lean_prompt
    suggestions = settings.variable(_SUGGESTIONS_VARIABLE) or settings.setting(SUGGESTIONS)
    if suggestions and not suggestions.is_off and (suggestions.managed or settings.variable(_SUGGESTIONS_VARIABLE)):
        ruled_out[StepName.NO_SUGGESTIONS] = f"Prompt suggestions stay on, since {suggestions.where} asks for them."
    taken = {
        StepName.KEEP_WARM: configuration.keep_warm,
        StepName.COMPACT: configuration.compact == "auto",
        StepName.LEAN_PROMPT: configuration.lean_prompt,
        StepName.NO_SUGGESTIONS: bool(suggestions and suggestions.is_off),
    }
    return Today(
        lifetimes={group: _lifetime(settings, summary, group) for group in Group},
        sets_lifetimes_apart=_sets_lifetimes_apart(summary),
        pays_per_token=_pays_per_token(settings, summary),
        is_subscriber=billing_of_login(summary.login) is Billing.BY_SUBSCRIPTION,
        compact_above=configuration.compact_above,
        taken=frozenset(name for name, is_on in taken.items() if is_on and name not in ruled_out),
        ruled_out=ruled_out,
    )


def _why_no_compaction(settings: Settings, limits: CompanionLimits, configuration: Configuration) -> str | None:
    if not limits.may_keep_warm:
        return "cachepin does not compact, since the companion could not keep your words here."
    switch = what_switches_compaction_off(settings)
    if switch:
        return f"cachepin does not compact by itself, since {switch}."
    return "cachepin does not compact, since its option compact is off." if configuration.compact == "off" else None


def _why_no_lean_prompt(settings: Settings, limits: CompanionLimits) -> str | None:
    if not limits.can_be_installed:
        return "Nothing can load on demand, since that takes the companion."
    if limits.is_guarded:
        return "Nothing can load on demand under your organisation's guard."
    found = settings.variable(variables.TOOL_SEARCH)
    if found and found.is_off:
        return f"Nothing can load on demand, since {variables.TOOL_SEARCH} is off in {found.where}."
    return None


def _sets_lifetimes_apart(summary: HistorySummary) -> bool:
    return summary.client_is(oldest=_FIRST_CLIENT_WITH_A_LIFETIME_FOR_SUBAGENTS)


def _lifetime_is_managed(settings: Settings) -> bool:
    found = [*map(settings.variable, (FORCE_SHORT, *LIFETIME_VARIABLES.values()))]
    found += map(settings.setting, LIFETIME_SETTINGS.values())
    return any(one and one.managed for one in found)


def _lifetime(settings: Settings, summary: HistorySummary, group: Group) -> Lifetime:
    """By the client's own order of strength, and failing that as the latest writes had it."""
    if settings.is_on(FORCE_SHORT):
        return Lifetime.SHORT
    if _sets_lifetimes_apart(summary):
        for found in (settings.variable(LIFETIME_VARIABLES[group]), settings.setting(LIFETIME_SETTINGS[group])):
            if found and found.value in list(Lifetime):
                return Lifetime(found.value)
    if settings.is_on(ALL_LONG):
        return Lifetime.LONG
    if settings.variable(ALL_LONG) and _pays_per_token(settings, summary):
        return Lifetime.SHORT
    return summary.history.groups[group].current or Lifetime.SHORT


def _pays_per_token(settings: Settings, summary: HistorySummary) -> bool:
    """A subscriber's lifetime is never shortened, so this takes proof."""
    if summary.login is not None:
        return billing_of_login(summary.login) is Billing.BY_THE_TOKEN
    has_a_key = any(map(settings.variable, variables.KEYS)) or settings.setting("apiKeyHelper")
    return bool(has_a_key) or any(map(settings.is_on, variables.CLOUDS))
