"""Settings that defeat caching."""

from cachepin.analysis.causes import Cause
from cachepin.claude_code.plan import Plan

_SWITCHES = tuple(f"DISABLE_PROMPT_CACHING{model}" for model in ("", "_OPUS", "_SONNET", "_HAIKU", "_FABLE"))


def enable_caching(plan: Plan) -> None:
    for name in _SWITCHES:
        if (found := plan.settings.variable(name)) and found.is_on:
            if found.file is None:
                plan.notes.append(f"{name} is set in the shell, and switches caching off. Remove it from your profile.")
            else:
                gain = "A token that is read from the cache costs a tenth, or less."
                reason = f"{name} in {found.where} switches it off."
                plan.add("Switch prompt caching back on", reason, gain, plan.edits_for({name: "0"}))


def enable_tool_search(plan: Plan) -> None:
    found = plan.settings.variable("ENABLE_TOOL_SEARCH")
    if not plan.habits.loss(Cause.TOOLS) or not (found and found.is_off):
        return
    reason, gain = "Without it, each change of tools rebuilds the whole cache.", plan.past_loss(Cause.TOOLS, "")
    if found.file and plan.routing.is_anthropic:
        plan.add("Switch tool search back on", reason, gain, plan.edits_for({"ENABLE_TOOL_SEARCH": "true"}))
    else:  # a gateway may refuse it, and the shell may be an alias
        plan.notes.append(f"ENABLE_TOOL_SEARCH is off in {found.where}. {reason} {gain} Try it on.")
