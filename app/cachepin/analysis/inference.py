"""What usage and timing alone tell about a call."""

from cachepin.analysis.causes import Cause
from cachepin.analysis.difference import Difference
from cachepin.analysis.observed import FIVE_MINUTES, ONE_HOUR, Diagnosis, Observed
from cachepin.analysis.words import duration
from cachepin.messages.versions import STAMP_VARIES, is_between


def infer(base: Observed | None, call: Observed, least: int) -> Diagnosis | None:
    """`base` is the conversation's call before it, and `least` the smallest shortfall that counts."""
    if base is None or not base.supplies:
        return cold(call, least, None, certain=False)
    lost = shortfall(base, call)
    if lost < least:
        return None
    if call.compacted or (call.prompt or 0) < (base.prompt or 0) * 0.6:
        what = "the conversation was compacted" if call.compacted else "the prompt shrank, as after a compaction"
        return Diagnosis(Cause.COMPACTION, None, what, certain=call.compacted, base=base.id)
    if idle := expiry(base, call):
        found = Difference(Cause.EXPIRED, None, idle)
    elif call.model != base.model:
        found = Difference(Cause.MODEL, "model", f"the model changed from {base.model} to {call.model}")
    elif call.fast != base.fast:
        found = Difference(Cause.PARAMETERS, "speed", f"fast mode was switched {'on' if call.fast else 'off'}")
    elif call.client != base.client:
        found = Difference(Cause.UNKNOWN, None, f"Claude Code went from {base.client} to {call.client}")
    elif not call.by_claude and base.stored_prefix is None and is_between(call.client, *STAMP_VARIES):
        found = Difference(Cause.STAMP, "system[0]", f"Claude Code {call.client} varies its billing stamp")
    else:
        found = Difference(Cause.UNKNOWN, None, "the prefix probably changed, but the request was not recorded")
    return Diagnosis(found.cause, found.location, found.what, lost, certain=False, base=base.id)


def cold(
    call: Observed, least: int, location: str | None, certain: bool = True, base: int | None = None
) -> Diagnosis | None:
    if call.supplies - (call.read or 0) < least:
        return None
    return Diagnosis(Cause.COLD, location, "no recent request held this prefix", certain=certain, base=base)


def shortfall(base: Observed, call: Observed) -> int:
    return min(base.supplies, call.prompt or 0) - (call.read or 0)


def expiry(base: Observed, call: Observed) -> str | None:
    """Only Claude's cache has a known lifetime. It counts from the start of the request that last used the entry."""
    idle, lifetime = call.started - base.started, base.lifetime or FIVE_MINUTES
    if idle <= lifetime or not call.by_claude:
        return None
    lasts = "an hour" if lifetime == ONE_HOUR else f"{lifetime // 60} minutes"
    return f"idle {'just over ' * (idle < lifetime + 30)}{duration(idle)}, and the cache lasts {lasts}"
