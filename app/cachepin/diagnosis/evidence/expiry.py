"""The cache had lapsed, so no change could have mattered."""

from cachepin.diagnosis.causes import Cause, Detail
from cachepin.diagnosis.difference import Difference
from cachepin.diagnosis.evidence import verdict
from cachepin.diagnosis.evidence.case import Case
from cachepin.diagnosis.observed import Observed, has_expired, lifetime_between
from cachepin.messages.caller import MAIN
from cachepin.messages.models import FIVE_MINUTES, ONE_HOUR
from cachepin.messages.waiting import Waiting
from cachepin.pricing.formatting import duration

_ROUNDING_SECONDS = 30
"""A silence this close to the lifetime would be rounded to it, and the sentence would contradict itself."""
_SHORTENED = {
    Detail.HOUR_NOT_GRANTED: "one hour was asked for, but five minutes were written",
    Detail.HOUR_LOST: "this session fell from one hour to five minutes",
}


def explain(case: Case) -> Difference | None:
    if not has_expired(case.base, case.call):
        return None
    what = _describe(case.base, case.call)
    shortened = _why_it_was_short(case)
    if shortened is not None:
        what = f"{what}: {_SHORTENED[shortened]}"
    besides = _change_besides(case)
    location = None
    if besides is not None:
        what = f"{what}; besides, {besides.what}"
        location = besides.location
    return Difference(Cause.EXPIRED, location, what, shortened or _detail(case), certain=case.requests is not None)


def _why_it_was_short(case: Case) -> Detail | None:
    """Only where an hour would have been enough."""
    if case.call.started - case.base.renewed > ONE_HOUR:
        return None
    asked_for_an_hour = case.requests is not None and case.requests.old.parameters.get("lifetime") == "1h"
    if asked_for_an_hour and case.base.lifetime == FIVE_MINUTES:
        return Detail.HOUR_NOT_GRANTED
    return Detail.HOUR_LOST if case.once_had_an_hour else None


def _change_besides(case: Case) -> Difference | None:
    if case.requests is not None:
        for difference in (*case.requests.differences, *case.requests.doubtful):
            if difference.cause is not Cause.STAMP:
                return difference
    return verdict.explain(case)


def _detail(case: Case) -> Detail | None:
    if case.base.waiting in (None, Waiting.USER) and not _was_writing(case.base, case.call):
        return None
    return Detail.AT_WORK if case.call.agent == MAIN else Detail.SUBAGENT_AT_WORK


def _was_writing(base: Observed, call: Observed) -> bool:
    """Whether most of the time went into the reply itself."""
    return (base.duration or 0) * 2 > call.started - base.started


def _describe(base: Observed, call: Observed) -> str:
    lifetime = lifetime_between(base, call)
    silence = call.started - (base.started if base.was_refreshed else base.renewed)
    how_long = duration(silence)
    if silence < lifetime + _ROUNDING_SECONDS:
        how_long = f"just over {how_long}"
    activity = _activity(base, call, how_long)
    if base.was_refreshed:
        return f"{activity}, of which keep-warm covered {duration(base.renewed - base.started + lifetime)}"
    lasts = "an hour" if lifetime == ONE_HOUR else f"{lifetime // 60} minutes"
    return f"{activity}, and the cache lasts {lasts}"


def _activity(base: Observed, call: Observed, how_long: str) -> str:
    if _was_writing(base, call):
        return f"working for {how_long}, mostly on one reply"
    if base.waiting in (None, Waiting.USER):
        return f"idle {how_long}"
    if base.waiting == Waiting.SUBAGENT:
        return f"waited {how_long} on a subagent"
    waited = f"waited {how_long} on {base.tools or 'a tool'}"
    return f"{waited}, which needed your answer" if base.waiting == Waiting.PERMISSION else waited
