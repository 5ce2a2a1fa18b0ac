"""Both requests were seen, and show where they part."""

from msgspec.structs import replace

from cachepin.diagnosis.causes import Cause, Detail
from cachepin.diagnosis.difference import Difference
from cachepin.diagnosis.evidence import verdict
from cachepin.diagnosis.evidence.case import Case, Requests
from cachepin.messages.models import LOOKBACK


def explain(case: Case) -> Difference | None:
    requests = case.requests
    if requests is None:
        return None
    said = verdict.explain(case)
    if said is not None:  # the requests can then only add the place
        return next((one for one in requests.differences if one.cause is said.cause), _not_ruled_out(requests))
    first = next(iter(requests.differences), None)
    # A transcript does not record the markers, only the beta and the tool's description that change with them.
    comes_with_a_lifetime = first is None or first.cause is Cause.BETAS or first.detail is Detail.TOOL_DEFINITION
    if case.lifetime_changed and comes_with_a_lifetime:
        return None
    return first or _doubtful(case, requests) or _lookback(case, requests)


def _not_ruled_out(requests: Requests) -> Difference | None:
    """The server has no word of its own for these, and names the first part that they spoil."""
    for difference in requests.differences:
        if difference.cause in (Cause.MODEL, Cause.STAMP):
            return difference
    return None


def _doubtful(case: Case, requests: Requests) -> Difference | None:
    if not requests.doubtful:
        return None
    first = requests.doubtful[0]
    return replace(first, certain=first.cause is not Cause.BETAS or bool(case.call.by_claude))


def _lookback(case: Case, requests: Requests) -> Difference | None:
    added = requests.new.positions - requests.old.positions
    if not case.call.by_claude or added < LOOKBACK or requests.old.on_wire != requests.new.on_wire:
        return None
    what = f"one turn added {added} blocks, and the cache looks back {LOOKBACK}"
    return Difference(Cause.LOOKBACK, f"messages[{requests.old.message_count}]", what)
