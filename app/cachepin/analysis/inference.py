"""What usage and timing alone tell about a call."""

from cachepin.analysis.causes import Cause
from cachepin.analysis.difference import Difference
from cachepin.analysis.observed import Diagnosis, Observed
from cachepin.analysis.words import duration
from cachepin.messages.models import FIVE_MINUTES, ONE_HOUR
from cachepin.messages.versions import STAMP_VARIES, is_between

_SHRUNK = 0.6
"""A prompt below this share of the one before it has lost more than a rewind usually takes."""
_ROUNDING_SECONDS = 30
"""An idle time this close to the lifetime would be rounded to it, and the sentence would contradict itself."""


def infer(base: Observed | None, call: Observed) -> Diagnosis | None:
    """`base` is the conversation's call before this one."""
    if base is None or not base.supplies:
        return cold(call, None, certain=False)
    lost = shortfall(base, call)
    if lost < call.cache_minimum:
        return None
    if call.compacted:
        return Diagnosis(Cause.COMPACTION, None, "the conversation was compacted", base=base.id)
    if (call.prompt or 0) < (base.prompt or 0) * _SHRUNK:
        what = "the prompt shrank, as after a compaction"
        return Diagnosis(Cause.COMPACTION, None, what, certain=False, base=base.id)
    found = _likely_difference(base, call)
    return Diagnosis(found.cause, found.location, found.what, lost, certain=False, base=base.id)


def _likely_difference(base: Observed, call: Observed) -> Difference:
    if has_expired(base, call):
        return Difference(Cause.EXPIRED, None, describe_expiry(base, call))
    if call.model != base.model:
        return Difference(Cause.MODEL, "model", f"the model changed from {base.model} to {call.model}")
    if call.fast != base.fast:
        return Difference(Cause.PARAMETERS, "speed", f"fast mode was switched {'on' if call.fast else 'off'}")
    if call.client != base.client:
        return Difference(Cause.UNKNOWN, None, f"Claude Code went from {base.client} to {call.client}")
    if not call.by_claude and not base.was_seen and is_between(call.client, *STAMP_VARIES):
        return Difference(Cause.STAMP, "system[0]", f"Claude Code {call.client} varies its billing stamp")
    return Difference(Cause.UNKNOWN, None, "the prefix probably changed, but the request was not recorded")


def cold(call: Observed, location: str | None, *, certain: bool = True, base: int | None = None) -> Diagnosis | None:
    if call.supplies - (call.read or 0) < call.cache_minimum:
        return None
    return Diagnosis(Cause.COLD, location, "no recent request held this prefix", certain=certain, base=base)


def shortfall(base: Observed, call: Observed) -> int:
    return min(base.supplies, call.prompt or 0) - (call.read or 0)


def has_expired(base: Observed, call: Observed) -> bool:
    """Only Claude's cache has a known lifetime. It counts from the start of the request that last used the entry."""
    return call.by_claude and call.started - base.renewed > (base.lifetime or FIVE_MINUTES)


def describe_expiry(base: Observed, call: Observed) -> str:
    idle = call.started - base.started
    lifetime = base.lifetime or FIVE_MINUTES
    how_long = duration(idle)
    if idle < lifetime + _ROUNDING_SECONDS:
        how_long = f"just over {how_long}"
    lasts = "an hour" if lifetime == ONE_HOUR else f"{lifetime // 60} minutes"
    if base.renewed > base.started:
        return f"idle {how_long}, of which keep-warm covered {duration(base.renewed - base.started + lifetime)}"
    return f"idle {how_long}, and the cache lasts {lasts}"
