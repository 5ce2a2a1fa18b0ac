"""The server said why it missed."""

from cachepin.diagnosis.causes import Cause
from cachepin.diagnosis.difference import Difference
from cachepin.diagnosis.evidence.case import Case

# Its other verdicts, such as "unavailable", name no cause.
_VERDICTS = {
    "model_changed": Difference(Cause.MODEL, "model", "the server says that the model changed"),
    "tools_changed": Difference(Cause.TOOLS, "tools", "the server says that the tools changed"),
    "system_changed": Difference(Cause.SYSTEM, "system", "the server says that the system prompt changed"),
    "messages_changed": Difference(Cause.HISTORY, "messages", "the server says that an earlier message changed"),
}


def explain(case: Case) -> Difference | None:
    return _VERDICTS.get(case.call.verdict)
