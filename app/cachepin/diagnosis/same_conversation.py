"""Whether two requests belong to one conversation, or to one kind of agent."""

from cachepin.diagnosis.difference import common_messages, is_compaction, shared_messages
from cachepin.messages.fingerprint import Fingerprint

_OPENING_MESSAGES = 2
"""A conversation's first request has the prompt, and perhaps a system message."""
_SAME_AGENT_TOOLS = 0.5
"""The share of built-in tools that an agent keeps through any change of mode."""
_SAME_KIND_TOOLS = 0.9
_SAME_KIND_SYSTEM_LENGTH = 0.8
"""Two agents of one kind have system prompts that differ only in details, such as the directory."""


def is_opening(request: Fingerprint) -> bool:
    return request.message_count <= _OPENING_MESSAGES


def messages_in_common(old: Fingerprint, new: Fingerprint) -> int:
    """0 for unrelated conversations, though they may share a stock message or two."""
    shared = shared_messages(old, new)
    if is_opening(old):
        return shared
    common = common_messages(old, new)
    has_most = common * 2 > old.message_count
    return common if shared or has_most else 0


def continues(old: Fingerprint, new: Fingerprint) -> bool:
    return shared_messages(old, new) == old.message_count


def is_rewind(old: Fingerprint, new: Fingerprint) -> bool:
    """A new prompt, perhaps with a system message, takes the place of the old request's last turns."""
    shared = shared_messages(old, new)
    if shared == old.message_count:
        return False
    if new.message_count > min(old.message_count, shared + _OPENING_MESSAGES):
        return False
    allowed = shared
    if new.message_count < old.message_count:
        allowed += 1  # the system message may be one that was given up too
    return common_messages(old, new) <= allowed


def is_same_agent(old: Fingerprint, new: Fingerprint) -> bool:
    """A side request, such as for a title, has no tools."""
    return bool(old.shape.tools) == bool(new.shape.tools) and _share_tools(old, new, _SAME_AGENT_TOOLS)


def goes_on_under_another_opening(old: Fingerprint, new: Fingerprint) -> bool:
    if new.message_count > old.message_count and not is_opening(new):
        return True
    return is_compaction(old, new) and old.shape.system == new.shape.system


def is_same_kind_of_agent(old: Fingerprint, new: Fingerprint) -> bool:
    shorter, longer = sorted((old.shape.system_size, new.shape.system_size))
    return _share_tools(old, new, _SAME_KIND_TOOLS) and shorter >= longer * _SAME_KIND_SYSTEM_LENGTH


def _share_tools(old: Fingerprint, new: Fingerprint, share: float) -> bool:
    before = _built_in_tools(old)
    after = _built_in_tools(new)
    return len(before & after) >= share * min(len(before), len(after))


def _built_in_tools(request: Fingerprint) -> set[str]:
    return {tool.name for tool in request.shape.tools if not tool.name.startswith("mcp__")}
