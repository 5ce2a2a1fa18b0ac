#!/usr/bin/env python3
"""Run a command where it cannot touch this machine's Claude Code, or the network.

    python3 scripts/isolated.py COMMAND [ARGUMENT...]

The command gets a temporary HOME, CLAUDE_CONFIG_DIR and CACHEPIN_HOME, a PATH without `claude`,
no inherited ANTHROPIC_* or CLAUDE_* variable and, on Linux, a network that has only loopback.
"""

import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
INSIDE_NAMESPACE = "--inside-namespace"
FOREIGN_PREFIXES = ("ANTHROPIC_", "CLAUDE", "XDG_", "DBUS_")


def tools_folder() -> Path:
    """Where the tests' own clients, servers and models are installed."""
    return Path(os.environ.get("CACHEPIN_TEST_TOOLS") or Path.home() / ".cache" / "cachepin-tests")


def isolated_environment(root: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    kept = {
        name: value
        for name, value in inherited.items()
        if not name.upper().startswith(FOREIGN_PREFIXES) and not name.upper().endswith("_PROXY")
    }
    kept.pop("PYTHONDONTWRITEBYTECODE", None)  # or each start would compile the source, as no installed copy does
    home = root / "home"
    (home / ".claude").mkdir(parents=True, exist_ok=True)
    folders = [str(Path(sys.executable).parent), *kept.get("PATH", os.defpath).split(os.pathsep)]
    return kept | {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "APPDATA": str(home / "AppData"),
        "LOCALAPPDATA": str(home / "AppData" / "Local"),
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "CACHEPIN_HOME": str(root / "cachepin"),
        "CACHEPIN_MANAGED_SETTINGS_DIR": str(root / "managed"),
        "CACHEPIN_TEST_TOOLS": str(tools_folder()),
        "PATH": os.pathsep.join(_without_claude(folders, root / "bin")),
    }


def _without_claude(folders: list[str], mirror: Path) -> list[str]:
    """A folder that holds `claude` is replaced by links to its other programs."""
    safe = []
    for folder in dict.fromkeys(filter(None, folders)):
        if shutil.which("claude", path=folder) is None:
            safe.append(folder)
        elif sys.platform != "win32":
            links = mirror / str(len(safe))
            links.mkdir(parents=True)
            for program in Path(folder).iterdir():
                if program.stem != "claude":
                    (links / program.name).symlink_to(program)
            safe.append(str(links))
    return safe


def only_loopback() -> bool:
    return sys.platform == "linux" and [name for _, name in socket.if_nameindex()] == ["lo"]


def unshare_command() -> list[str]:
    """Empty where this machine allows no network namespace."""
    if sys.platform != "linux" or not shutil.which("unshare"):
        return []
    command = ["unshare", "--net"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
    allowed = subprocess.run([*command, "true"], capture_output=True, check=False).returncode == 0
    return command if allowed else []


def _bring_loopback_up() -> None:
    import fcntl

    set_flags, up_loopback_running = 0x8914, 0x49
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up_loopback_running))


def main(command: list[str]) -> int:
    if not command:
        sys.exit(__doc__)
    if command[0] == INSIDE_NAMESPACE:
        _bring_loopback_up()
        os.execvp(command[1], command[1:])
    if unshare := unshare_command():
        command = [*unshare, sys.executable, __file__, INSIDE_NAMESPACE, *command]
    else:
        print("No network namespace here: the real client cannot be run.", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="cachepin-", ignore_cleanup_errors=True) as root:
        return subprocess.run(command, env=isolated_environment(Path(root), os.environ), check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
