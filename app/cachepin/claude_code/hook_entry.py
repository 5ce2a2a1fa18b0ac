"""Our hook as it stands in a settings file."""

import shlex
import sys
from pathlib import Path
from typing import Any, NamedTuple

from cachepin.claude_code import hook
from cachepin.config.paths import Home

# Python exits with 2 for a missing script, which would block every prompt once cachepin is uninstalled.
# So the settings hold these lines. They run the script, and without it block only a prompt that cannot go on.
# Every user can read a hook's arguments, so the earlier URL, which may hold a secret, is taken from the settings.
_STARTER = """\
import os, sys
del sys.argv[0]
script, _, home, port, _, recovery, settings = sys.argv
if os.path.exists(script):
    from importlib.machinery import SourceFileLoader
    exec(SourceFileLoader("hook", script).get_code("hook"), {"__name__": "__main__", "__file__": script})
import base64, contextlib, hmac, http.client, json, threading
def prove():
    with contextlib.suppress(Exception):
        token = json.load(open(home + "/service.json", "rb"))["token"]
        challenge = os.urandom(16).hex()
        service = http.client.HTTPConnection("127.0.0.1", int(port))
        service.request("GET", "/_cachepin/health?challenge=" + challenge)
        proof = hmac.digest(token.encode(), (challenge + " " + port).encode(), "sha256").hex()
        if proof.encode() in service.getresponse().read(4096):
            os._exit(0)
proving = threading.Thread(target=prove, daemon=True)
proving.start()
proving.join(3)
with contextlib.suppress(Exception):
    was = json.load(open(settings, "rb"))["env"]["ANTHROPIC_BASE_URL"].split("-was-", 1)[1]
    recovery = recovery.replace("what it was", base64.urlsafe_b64decode(was + "==").decode())
print(recovery, file=sys.stderr)
sys.exit(2 if "/_cachepin/" in os.environ.get("ANTHROPIC_BASE_URL", "") else 1)
"""
_WITHOUT_A_SHELL = "exec "
"""A command that starts with this is written as a program and its arguments, which the client runs directly."""
LAST_CLIENT_THAT_NEEDS_A_SHELL = "2.1.138"


class OurHook(NamedTuple):
    """Its place in one event's list."""

    group: int
    position: int
    command: str


def hook_command(home: Home, port: int, settings_file: Path, url_before: str | None) -> str:
    """For a POSIX shell."""
    python = Path(sys.executable).as_posix()
    arguments = [hook.MARK, home.root.as_posix(), str(port), home.identity]
    if getattr(sys, "frozen", False):
        return shlex.join([python, *arguments])
    mend_url = "set ANTHROPIC_BASE_URL back to what it was" if url_before else "remove ANTHROPIC_BASE_URL"
    recovery = (
        f"cachepin is no longer installed. Install it again and run `cachepin undo`. Or, in {settings_file}, "
        f"{mend_url}, remove the two hooks that name cachepin, and restart Claude Code."
    )
    script = Path(hook.__file__).as_posix()
    return shlex.join([python, "-I", "-S", "-c", _STARTER, script, *arguments, recovery, settings_file.as_posix()])


def without_a_shell(command: str) -> str:
    """For Windows, where the shell may be PowerShell."""
    return _WITHOUT_A_SHELL + command


def hook_entry(command: str) -> dict[str, Any]:
    entry = {"type": "command", "command": command, "timeout": hook.START_SECONDS + 20}
    if command.startswith(_WITHOUT_A_SHELL):
        _, program, *arguments = shlex.split(command)
        entry |= {"command": program, "args": arguments}
    return entry


def our_hooks(groups: Any) -> list[OurHook]:
    found = []
    for group_index, group in enumerate(_as_list(groups)):
        entries = group.get("hooks") if isinstance(group, dict) else None
        for index, entry in enumerate(_as_list(entries)):
            command = _command_of(entry) if isinstance(entry, dict) else ""
            if f" {hook.MARK} " in command:
                found.append(OurHook(group_index, index, command))
    return found


def _command_of(entry: dict[str, Any]) -> str:
    arguments = _as_list(entry.get("args"))
    if not arguments:
        return str(entry.get("command"))
    return without_a_shell(shlex.join(map(str, [entry.get("command"), *arguments])))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
