"""The transcript records a change between the two calls, of a kind that is known to spoil the cache."""

from collections.abc import Iterator

from msgspec.structs import replace

from cachepin.diagnosis.causes import Cause, Detail
from cachepin.diagnosis.difference import EFFORT, Difference
from cachepin.diagnosis.evidence.case import Case
from cachepin.messages.additions import Added
from cachepin.messages.models import ONE_HOUR, cache_rules


def explain(case: Case) -> Difference | None:
    first = next(_changes(case), None)
    return first and replace(first, certain=False)


def change_of_effort(case: Case) -> Difference | None:
    before = case.base.effort
    after = case.call.effort
    if not before or not after or before == after:
        return None
    what = f"the setting effort changed from {before} to {after}"
    return Difference(Cause.PARAMETERS, EFFORT, what, certain=False)


def _changes(case: Case) -> Iterator[Difference]:
    base = case.base
    call = case.call
    if call.model != base.model:
        yield Difference(Cause.MODEL, "model", f"the model changed from {base.model} to {call.model}")
    if call.fast != base.fast:
        yield Difference(Cause.PARAMETERS, "speed", f"fast mode was switched {'on' if call.fast else 'off'}")
    effort = change_of_effort(case)
    if effort and not cache_rules(call.model).survives_a_change_of_effort:
        yield effort
    if case.lifetime_changed:
        change = "5m to 1h" if call.lifetime == ONE_HOUR else "1h to 5m"
        yield Difference(Cause.LIFETIME, "cache_control.ttl", f"the cache lifetime changed from {change}")
    if case.requests is not None:  # which would show the rest
        return
    for flag, file in ((Added.REFUSED_IMAGE, "an image"), (Added.REFUSED_DOCUMENT, "a document")):
        if call.added & flag:
            what = f"the server refused {file}, which Claude Code then probably took out of an earlier message"
            yield Difference(Cause.HISTORY, None, what, Detail.REFUSED_FILE)
    if base.client and call.client and call.client != base.client:
        what = f"Claude Code went from {base.client} to {call.client}, which brings its own prompt and tools"
        yield Difference(Cause.SYSTEM, None, what, Detail.NEW_CLIENT)
    if call.added & Added.TOOL_LIST:
        yield Difference(Cause.TOOLS, "tools", "the list of tools changed")
    if call.added & Added.MCP_INSTRUCTIONS:
        yield Difference(Cause.SYSTEM, "system", "an MCP server's instructions changed", Detail.MCP_INSTRUCTIONS)
