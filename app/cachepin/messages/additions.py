"""What the client added to a conversation between two requests, as its transcript names it."""

from enum import IntFlag


class Added(IntFlag):
    """The values are stored in the ledger."""

    REMINDER = 1
    TOOL_LIST = 2
    MCP_INSTRUCTIONS = 4


ATTACHMENTS = {
    "task_reminder": Added.REMINDER.value,
    "todo_reminder": Added.REMINDER.value,
    "deferred_tools_delta": Added.TOOL_LIST.value,
    "mcp_instructions_delta": Added.MCP_INSTRUCTIONS.value,
}
