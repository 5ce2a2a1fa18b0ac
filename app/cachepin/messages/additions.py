"""What the client added to a conversation between two requests, or noted there, as its transcript names it."""

from enum import IntFlag


class Added(IntFlag):
    """The values are stored in the ledger."""

    REMINDER = 1
    TOOL_LIST = 2
    MCP_INSTRUCTIONS = 4
    NEW_DATE = 8
    """A running client tells of midnight in a message of its own."""
    LOGIN = 16
    REFUSED_IMAGE = 32
    REFUSED_DOCUMENT = 64


ATTACHMENTS = {
    "task_reminder": Added.REMINDER.value,
    "todo_reminder": Added.REMINDER.value,
    "deferred_tools_delta": Added.TOOL_LIST.value,
    "mcp_instructions_delta": Added.MCP_INSTRUCTIONS.value,
    "date_change": Added.NEW_DATE.value,
}
