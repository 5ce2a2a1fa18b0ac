"""What a session's first prompt lists: names, sizes and paths, and never text."""

import re
from collections.abc import Iterator, Sequence
from enum import StrEnum

import msgspec

UNNAMED_SKILLS = ""
"""The name of a list of skills whose entries are not known."""
_MCP_PREFIX = "mcp__"
_NOT_IN_A_TOOLS_NAME = re.compile(r"[^a-zA-Z0-9_-]")


class ItemKind(StrEnum):
    """The values are stored in the ledger."""

    TOOL = "tool"
    MCP_SERVER = "mcp_server"
    SKILL = "skill"
    MEMORY = "memory"


class Item(msgspec.Struct, frozen=True, gc=False):
    kind: ItemKind
    name: str
    """Of an MCP server, as `server_name` spells it. Of a memory file, its path."""
    tokens: int | None
    """An estimate of what it takes of the first prompt without us. None where that is not known."""
    path: str | None = None
    is_users_own: bool = False
    tokens_saved: int = 0
    """What we took off it in that session."""


class Listing(msgspec.Struct, frozen=True, gc=False):
    """Of a main conversation. A later one adds to the session's items, or replaces them by kind and name."""

    session: str
    time: float
    items: Sequence[Item]


class Use(msgspec.Struct, frozen=True, gc=False):
    session: str
    kind: ItemKind
    name: str
    time: float


def server_name(name: str) -> str:
    """An MCP server's name, as the names of its tools spell it."""
    return _NOT_IN_A_TOOLS_NAME.sub("_", name)


def server_of(tool: str) -> str | None:
    return tool.split("__")[1] if tool.startswith(_MCP_PREFIX) else None


def used_by_calling(tool: str) -> Iterator[tuple[ItemKind, str]]:
    yield ItemKind.TOOL, tool
    if server := server_of(tool):
        yield ItemKind.MCP_SERVER, server
