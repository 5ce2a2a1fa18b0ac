"""Tells Claude Code from other programs, by its command line."""

from collections.abc import Sequence
from pathlib import Path


def is_claude_code(command: Sequence[str]) -> bool:
    if not command:
        return False
    program = Path(command[0])
    if program.stem in ("node", "bun"):
        return len(command) > 1 and _is_its_program(Path(command[1]))
    return _is_its_program(program)


def _is_its_program(path: Path) -> bool:
    """Its own installer names the program after its version."""
    is_npm_script = path.parts[-2:] == ("claude-code", "cli.js")
    is_installed_version = path.parts[-3:-1] == ("claude", "versions")
    return path.stem.lower() == "claude" or is_npm_script or is_installed_version
