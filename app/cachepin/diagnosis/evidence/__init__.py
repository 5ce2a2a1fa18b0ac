"""Names the cause of a rebuild. Each kind of evidence is one file, and the first that has an answer gives it.

A `Case` is a call that read too little, with the earlier call that should have supplied it.
"""

from msgspec.structs import replace

from cachepin.diagnosis.causes import Evidence
from cachepin.diagnosis.evidence import correlations, expiry, recorded_changes, requests, unexplained, verdict
from cachepin.diagnosis.evidence.case import Case
from cachepin.diagnosis.observed import Diagnosis

ORDER = (
    (Evidence.EXPIRY, expiry.explain),
    (Evidence.REQUESTS, requests.explain),
    (Evidence.VERDICT, verdict.explain),
    (Evidence.RECORDED_CHANGE, recorded_changes.explain),
    (Evidence.CORRELATION, correlations.explain),
)


def name_the_cause(case: Case) -> Diagnosis:
    for evidence, explain in ORDER:
        found = explain(case)
        if found is not None:
            return replace(case.diagnosis(found), evidence=evidence)
    return unexplained.diagnose(case)
