"""Where nothing is cached there is no drop to detect, yet each turn pays for the whole of the last."""

from cachepin.diagnosis.causes import Cause, Detail, Evidence
from cachepin.diagnosis.evidence.case import Case
from cachepin.diagnosis.observed import Diagnosis, has_expired
from cachepin.messages.versions import STAMP_VARIES, is_between


def with_claude(case: Case) -> Diagnosis | None:
    """For two calls that both left much of their prompts uncached."""
    call = case.call
    has_changed = case.requests is not None and case.requests.differences
    if has_changed or has_expired(case.base, call) or call.model != case.base.model:  # no cache would have helped
        return None
    if call.read:
        what = "the messages are not being cached, probably because a gateway drops their cache markers"
        return _hedged(case, Cause.UPSTREAM, what, Detail.DROPPED_MARKERS)
    what = "nothing is being cached, probably because a gateway drops the cache markers or caching is switched off"
    return _hedged(case, Cause.UPSTREAM, what, Detail.NOTHING_CACHED)


def where_no_read_is_reported(case: Case) -> Diagnosis | None:
    """Such a server may be caching well, so only a stamp that changes is reason to count a loss."""
    call = case.call
    if _stamp_changed(case):
        what = "this server has never reported a cache read, probably because the billing stamp changes on every turn"
        return _hedged(case, Cause.STAMP, what, None)
    if call.said_zero and case.before_base is None:  # once for each conversation
        what = "this server has never reported a cache read: either it caches nothing, or it does not say"
        return Diagnosis(Cause.UPSTREAM, None, what, certain=False, detail=Detail.NOT_REPORTED, base=case.base.id)
    return None


def _stamp_changed(case: Case) -> bool:
    requests = case.requests
    if requests is not None and requests.old.on_wire and requests.new.on_wire:
        return requests.old.stamp != requests.new.stamp
    return not case.base.on_wire and not case.call.on_wire and is_between(case.call.client, *STAMP_VARIES)


def _hedged(case: Case, cause: Cause, what: str, detail: Detail | None) -> Diagnosis | None:
    call = case.call
    lost = min(case.base.prompt or 0, call.prompt or 0) - (call.read or 0)
    if lost < call.cache_minimum:
        return None
    return Diagnosis(
        cause=cause,
        location="system[0]" if cause is Cause.STAMP else None,
        what=what,
        lost_tokens=lost,
        certain=False,
        evidence=Evidence.CORRELATION,
        detail=detail,
        base=case.base.id,
    )
