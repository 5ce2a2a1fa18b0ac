"""What a main conversation's rows say of its first prompt. Texts are measured, and not kept."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from typing import TypeVar

import msgspec

from cachepin.diagnosis.observed import BYTES_PER_TOKEN
from cachepin.errors import BAD_JSON
from cachepin.messages.fingerprint import Shape
from cachepin.messages.listing import UNNAMED_SKILLS, Item, ItemKind, server_name, server_of
from cachepin.transcripts.rows import Attachment

T = TypeVar("T")
Sizes = dict[str, int | None]
"""Bytes, by name. None where the row gives only the name."""

LISTING_ATTACHMENTS = frozenset({"skill_listing", "deferred_tools_delta", "mcp_instructions_delta", "instructions"})
_MOST_ITEMS_OF_A_ROW = 2000
_LONGEST_NAME = 200
_LONGEST_PATH = 1000


class _MemoryFile(msgspec.Struct):
    path: str
    content: str | None = None


class ListingLog(msgspec.Struct):
    """An MCP server's size is put together from three kinds of row. Each method gives the items that it changed."""

    whole_tools: Sizes = {}
    deferred_tools: Sizes = {}
    instructions: Sizes = {}
    shape_hash: str | None = None

    def take_attachment(self, attachment: Attachment) -> list[Item]:
        if attachment.type == "skill_listing":
            return _skills(attachment)
        if attachment.type == "instructions":
            return _memory_files(attachment)
        if attachment.type == "deferred_tools_delta":
            self.deferred_tools |= _added(attachment.added_names, attachment.added_lines)
        else:
            added = _added(attachment.added_names, attachment.added_blocks)
            self.instructions |= {server_name(name): size for name, size in added.items()}
        return self._tools_and_servers()

    def take_shape(self, shape_hash: str | None, shape: Shape | None) -> list[Item]:
        if shape is None or shape_hash == self.shape_hash:
            return []
        self.shape_hash = shape_hash
        self.whole_tools = {tool.name: tool.size for tool in shape.tools[:_MOST_ITEMS_OF_A_ROW] if tool.name}
        return self._tools_and_servers()

    def _tools_and_servers(self) -> list[Item]:
        items = []
        servers: dict[str, list[int | None]] = defaultdict(list)
        for name, size in (self.deferred_tools | self.whole_tools).items():
            if server := server_of(name):
                servers[server].append(size)
            else:
                items.append(Item(ItemKind.TOOL, name, _tokens([size])))
        for server, size in self.instructions.items():
            has_unseen_tools = server not in servers and self.shape_hash is None
            servers[server].append(None if has_unseen_tools else size)
        for server, sizes in servers.items():
            items.append(Item(ItemKind.MCP_SERVER, server, _tokens(sizes), is_users_own=True))
        return items


def _decoded(raw: msgspec.Raw, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(raw, type=kind)
    except BAD_JSON:
        return None


def _size(text: str | None) -> int | None:
    return None if text is None else len(text.encode()) + 1  # with the end of its line


def _tokens(sizes: Iterable[int | None]) -> int | None:
    total = 0
    for size in sizes:
        if size is None:
            return None
        total += size
    return max(1, total // BYTES_PER_TOKEN)


def _added(raw_names: msgspec.Raw, raw_texts: msgspec.Raw) -> Sizes:
    names = _decoded(raw_names, list[str]) or []
    texts = _decoded(raw_texts, list[str]) or []
    pairs = zip_longest(names[:_MOST_ITEMS_OF_A_ROW], texts if len(texts) == len(names) else ())
    return {name[:_LONGEST_NAME]: _size(text) for name, text in pairs if name}


def _skills(attachment: Attachment) -> list[Item]:
    content = _decoded(attachment.content, str)
    names = _decoded(attachment.names, list[str])
    entries = _entries(content or "", None if names is None else set(names))
    if names:
        sizes = {name: entries.get(name) for name in names}
    elif entries and len(entries) == _decoded(attachment.skill_count, int):
        sizes = dict(entries)
    else:  # a line of a description may have passed for a name
        sizes = {UNNAMED_SKILLS: _size(content) if entries else None}
    kept = list(sizes.items())[:_MOST_ITEMS_OF_A_ROW]
    return [Item(ItemKind.SKILL, name[:_LONGEST_NAME], _tokens([size])) for name, size in kept]


def _entries(listing: str, names: set[str] | None) -> dict[str, int]:
    """Each is "- name" or "- name: description", and a description may have several lines."""
    sizes: dict[str, int] = defaultdict(int)
    current = None
    for line in listing.encode().split(b"\n"):
        if line.startswith(b"- "):
            name = line[2:].partition(b": ")[0].decode()
            if names is None or name in names:
                current = name
        if current is not None:
            sizes[current] += len(line) + 1
    return sizes


def _memory_files(attachment: Attachment) -> list[Item]:
    files = _decoded(attachment.files, list[_MemoryFile]) or []
    return [
        Item(ItemKind.MEMORY, file.path, _tokens([_size(file.content)]), file.path, is_users_own=True)
        for file in files[:_MOST_ITEMS_OF_A_ROW]
        if len(file.path) <= _LONGEST_PATH
    ]
