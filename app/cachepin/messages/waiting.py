"""What an agent waits for between two requests."""

from collections.abc import Iterable
from enum import StrEnum

_TOOLS_THAT_START_A_SUBAGENT = ("Agent", "Task")
_TOOLS_THAT_ASK_THE_USER = ("AskUserQuestion", "ExitPlanMode")


class Waiting(StrEnum):
    """The values are stored in the ledger."""

    USER = "user"
    TOOL = "tool"
    """Or the permission to run it: only the companion can tell."""
    RUNNING_TOOL = "running tool"
    PERMISSION = "permission"
    SUBAGENT = "subagent"


def waiting_after(stop_reason: str | None, tools: Iterable[str]) -> Waiting:
    """From a reply's end, and the tools that it called."""
    names = set(tools)
    if names.intersection(_TOOLS_THAT_ASK_THE_USER):
        return Waiting.PERMISSION
    if names.intersection(_TOOLS_THAT_START_A_SUBAGENT):
        return Waiting.SUBAGENT
    return Waiting.TOOL if names or stop_reason == "tool_use" else Waiting.USER
