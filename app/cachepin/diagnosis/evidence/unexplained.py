"""What is left to say when no evidence names a cause."""

from msgspec.structs import replace

from cachepin.diagnosis.causes import Cause, Detail, Evidence
from cachepin.diagnosis.difference import Difference
from cachepin.diagnosis.evidence.case import Case
from cachepin.diagnosis.observed import Diagnosis


def diagnose(case: Case) -> Diagnosis:
    if case.requests is None:
        what = "the prefix probably changed, but the request was not recorded"
        return case.diagnosis(Difference(Cause.UNKNOWN, None, what, certain=False))
    what = "the prefix was intact and fresh, yet the server read less"
    detail = None if case.call.by_claude else Detail.OTHER_SERVER
    return replace(case.diagnosis(Difference(Cause.UPSTREAM, None, what, detail)), evidence=Evidence.REQUESTS)
