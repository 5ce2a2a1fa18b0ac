"""Starting at login, behind one interface, with a file for each platform."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Protocol

from cachepin.config.paths import Home, claude_folder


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
    """What decides these folders is often set in a shell's profile, which a login never reads."""
    variables = {"CACHEPIN_HOME": str(Home.find().root)}
    if os.environ.get("CLAUDE_CONFIG_DIR"):
        variables["CLAUDE_CONFIG_DIR"] = str(claude_folder())
    return variables
