"""What the disk says of a project's first prompt, where its transcripts do not."""

from contextlib import suppress
from pathlib import Path

import msgspec

from cachepin.diagnosis.observed import BYTES_PER_TOKEN
from cachepin.errors import BAD_JSON
from cachepin.messages.listing import Item, ItemKind, server_name

_MEMORY_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_LARGEST_CONFIGURATION = 32 * 2**20


class _Servers(msgspec.Struct, rename="camel"):
    mcp_servers: dict[str, msgspec.Raw] = {}


class _Configuration(_Servers):
    projects: dict[str, _Servers] = {}


def _folders_of(project: str) -> list[Path]:
    """It and those above it. None for a project that is not on this machine."""
    with suppress(OSError, ValueError):
        folder = Path(project)
        if folder.is_absolute() and folder.is_dir():
            return [folder, *folder.parents]
    return []


def memory_on_disk(project: str, claude_folder: Path) -> list[Item]:
    """As they are today, and without the files that they import."""
    folders = _folders_of(project)
    if not folders:
        return []
    items = []
    paths = [claude_folder / "CLAUDE.md", *(folder / name for folder in folders for name in _MEMORY_FILES)]
    for path in dict.fromkeys(paths):
        with suppress(OSError):
            if path.is_file() and (tokens := path.stat().st_size // BYTES_PER_TOKEN):
                items.append(Item(ItemKind.MEMORY, str(path), tokens, str(path), is_users_own=True))
    return items


class ServerFiles:
    """Finds the file that sets an MCP server up. A plugin's or an account's has none."""

    def __init__(self, claude_folder: Path) -> None:
        within = claude_folder / ".claude.json"
        is_beside = claude_folder == Path.home() / ".claude" and not within.exists()
        self._users_file = Path.home() / ".claude.json" if is_beside else within
        self._users = _read(self._users_file)

    def of(self, project: str) -> dict[str, str]:
        """By the server's name. Those that take precedence come last."""
        places: list[tuple[Path, _Servers]] = [(self._users_file, self._users)]
        places += [(folder / ".mcp.json", _read(folder / ".mcp.json")) for folder in reversed(_folders_of(project))]
        places.append((self._users_file, self._users.projects.get(project, _Servers())))
        return {server_name(name): str(path) for path, servers in places for name in servers.mcp_servers}


def _read(path: Path) -> _Configuration:
    with suppress(OSError, *BAD_JSON):
        if path.is_file() and path.stat().st_size <= _LARGEST_CONFIGURATION:
            return msgspec.json.decode(path.read_text("utf-8-sig"), type=_Configuration)
    return _Configuration()
