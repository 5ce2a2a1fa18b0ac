"""The projects in which Claude Code has been used, by its own records."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from cachepin.config.paths import claude_folder
from cachepin.errors import BAD_JSON


class _State(msgspec.Struct):
    projects: dict[str, msgspec.Raw] = {}


def projects_known_to_the_client() -> list[Path]:
    folder = claude_folder() if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
    with suppress(OSError, *BAD_JSON):
        state = msgspec.json.decode((folder / ".claude.json").read_bytes(), type=_State)
        return [Path(name) for name in state.projects if "\0" not in name]
    return []
