"""Our hook as it stands in a settings file."""

import shlex
import sys
from pathlib import Path
from typing import Any

from cachepin.claude_code import hook
from cachepin.config.paths import Home

EVENTS = ("SessionStart", "UserPromptSubmit")


def hook_command(home: Home, port: int) -> str:
    program = [Path(sys.executable).as_posix()]
    if not getattr(sys, "frozen", False):
        program += ["-I", "-S", Path(hook.__file__).as_posix()]
    # The client runs hooks in a POSIX shell, which on Windows is Git's.
    return shlex.join([*program, hook.MARK, home.root.as_posix(), str(port), home.identity])


def hook_group(command: str) -> dict[str, Any]:
    return {"hooks": [{"type": "command", "command": command, "timeout": hook.START_SECONDS + 20}]}


def our_hooks(groups: Any) -> list[tuple[int, int, str]]:
    """The group, the place in it and the command of each of our hooks in one event's list."""
    return [
        (group_index, index, entry["command"])
        for group_index, group in enumerate(groups if isinstance(groups, list) else [])
        if isinstance(group, dict) and isinstance(group.get("hooks"), list)
        for index, entry in enumerate(group["hooks"])
        if isinstance(entry, dict) and f" {hook.MARK} " in str(entry.get("command"))
    ]
