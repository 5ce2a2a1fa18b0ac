"""Starting at login, behind one interface, with a file for each platform."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

# These are often set in a shell's profile, which a program that starts at login never reads.
_VARIABLES_TO_CARRY = ("CACHEPIN_HOME", "CLAUDE_CONFIG_DIR")


class LoginItem(Protocol):
    def is_on(self) -> bool: ...
    def add(self, command: Sequence[str], variables: Mapping[str, str]) -> None: ...
    def remove(self) -> None: ...


def login_item() -> LoginItem:
    if sys.platform == "win32":
        from cachepin.login import windows as platform
    elif sys.platform == "darwin":
        from cachepin.login import macos as platform
    else:
        from cachepin.login import linux as platform
    return platform


def start_at_login(on: bool, command: Sequence[str]) -> None:
    if on:
        login_item().add(command, _carried_variables())
    else:
        login_item().remove()


def _carried_variables() -> dict[str, str]:
    variables = {}
    for name in _VARIABLES_TO_CARRY:
        folder = os.environ.get(name)
        if folder:
            variables[name] = str(Path(folder).absolute())
    return variables
