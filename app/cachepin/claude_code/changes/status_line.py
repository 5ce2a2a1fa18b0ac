"""Our command as Claude Code's status line. One that was there goes on running, above ours.

It is found by its own text, as our hooks are, so the user's command is never copied into our files.
"""

import os
import shlex
import shutil
import sys
from pathlib import Path

from cachepin.claude_code.hook import own_command
from cachepin.config.paths import Home

KEY = ("statusLine", "command")
MARK = "# cachepin's status line"
_BEFORE_THEIRS = 'cachepin_input=$(cat); printf \'%s\\n\' "$(printf %s "$cachepin_input" | (\n'
_AFTER_THEIRS = '\n))"; printf %s "$cachepin_input" | '


def runs_in_powershell() -> bool:
    """As it does on Windows without Git's shell."""
    return sys.platform == "win32" and not (shutil.which("git") or os.environ.get("CLAUDE_CODE_GIT_BASH_PATH"))


def _quoted_for_powershell(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def our_command(home: Home) -> str:
    program, *arguments = own_command()
    if runs_in_powershell():
        command = " ".join(map(_quoted_for_powershell, [program, *arguments, "statusline"]))
        return f"$env:CACHEPIN_HOME = {_quoted_for_powershell(str(home.root))}; & {command}"
    command = shlex.join([Path(program).as_posix(), *arguments, "statusline"])
    return f"CACHEPIN_HOME={shlex.quote(home.root.as_posix())} {command}"


def is_ours(command: object) -> bool:
    return isinstance(command, str) and command.endswith(MARK)


def with_ours(theirs: str | None, ours: str) -> str:
    if theirs is None:
        return f"{ours} {MARK}"
    return f"{_BEFORE_THEIRS}{theirs}{_AFTER_THEIRS}{ours} {MARK}"


def without_ours(command: str | None) -> str | None:
    if command is None or not is_ours(command):
        return command
    if not command.startswith(_BEFORE_THEIRS):
        return None
    theirs, _, _ = command.removeprefix(_BEFORE_THEIRS).rpartition(_AFTER_THEIRS)
    return theirs
