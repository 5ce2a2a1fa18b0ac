"""Settings that defeat caching."""

from cachepin.claude_code.changes.proposal import Proposal
from cachepin.claude_code.settings.variables import TOOL_SEARCH
from cachepin.diagnosis.causes import Cause

_SWITCHES = tuple(f"DISABLE_PROMPT_CACHING{model}" for model in ("", "_OPUS", "_SONNET", "_HAIKU", "_FABLE"))


def enable_caching(proposal: Proposal) -> None:
    for name in _SWITCHES:
        found = proposal.settings.variable(name)
        if found is None or not found.is_on:
            continue
        if found.file is None:
            proposal.leave_out(f"{name} is set in the shell, and switches caching off. Remove it from your profile.")
        else:
            reason = f"{name} in {found.where} switches it off."
            gain = "A token that is read from the cache costs a tenth, or less."
            proposal.add("Switch prompt caching back on", reason, gain, proposal.edits_for({name: "0"}))


def enable_tool_search(proposal: Proposal) -> None:
    found = proposal.settings.variable(TOOL_SEARCH)
    if found is None or not found.is_off or not proposal.summary.lost_to(Cause.TOOLS):
        return
    reason = "Without it, each change of tools rebuilds the whole cache."
    gain = proposal.past_loss(Cause.TOOLS, "")
    if found.file and proposal.routing.is_anthropic:
        proposal.add("Switch tool search back on", reason, gain, proposal.edits_for({TOOL_SEARCH: "true"}))
    else:  # a gateway may refuse it, and the shell may be an alias
        proposal.leave_out(f"{TOOL_SEARCH} is off in {found.where}. {reason} {gain} Try it on.")
