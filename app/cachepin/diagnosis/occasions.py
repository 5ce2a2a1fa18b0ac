"""Rebuilds that come with something that Claude Code does. The usual advice for their cause would mislead."""

from msgspec.structs import replace

from cachepin.diagnosis.causes import Cause, Detail
from cachepin.diagnosis.observed import Diagnosis, Observed
from cachepin.messages.caller import COMPACTION, MAIN
from cachepin.messages.waiting import Waiting

_OF_THE_PROMPT = (Cause.TOOLS, Cause.SYSTEM, Cause.HISTORY, Cause.PARAMETERS, Cause.UNKNOWN)
_NO_BETTER_EXPLANATION = (None, Detail.TOOL_DEFINITION, Detail.REMINDER)


def with_its_occasion(diagnosis: Diagnosis, base: Observed | None, call: Observed) -> Diagnosis:
    if not diagnosis.lost_tokens or diagnosis.detail not in _NO_BETTER_EXPLANATION:
        return diagnosis
    if call.request_class == COMPACTION:
        changed, expired = Detail.WHILE_COMPACTING, Detail.COMPACTED_LATE
    elif call.agent != MAIN and base is not None and base.waiting == Waiting.USER:
        changed, expired = Detail.WOKEN, Detail.WOKEN_LATE
    else:
        return diagnosis
    if diagnosis.cause is Cause.EXPIRED:
        return replace(diagnosis, detail=expired)
    return replace(diagnosis, detail=changed) if diagnosis.cause in _OF_THE_PROMPT else diagnosis
