"""Whether the billing stamp is pinned, as `status` and the tray both say it."""

from cachepin.control.status import Status
from cachepin.operations.set_up import SetUp
from cachepin.servers.server import Answers


def only_claude_answers(set_up: SetUp | None, service: Status | None) -> bool:
    """If so, we never pin the stamp. It can only be switched off in Claude Code."""
    if service and service.bare_kind in (Answers.ANOTHER_MODEL, Answers.LOCAL_MODEL):
        return False
    return set_up is not None and set_up.claude_answers


def is_stamp_pinned(option: bool, set_up: SetUp | None, service: Status | None) -> bool:
    if set_up and only_claude_answers(set_up, service):
        return set_up.stamp_removed
    return option
