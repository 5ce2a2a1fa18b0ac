"""A value under the user's Run key. It cannot set variables, so the user's own apply at login."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

assert sys.platform == "win32"

import winreg  # noqa: E402

_KEY = r"Software\Microsoft\Windows\CurrentVersion\Run"
_APPROVALS = r"Software\Microsoft\Windows\CurrentVersion\Explorer\StartupApproved\Run"
"""Task Manager switches an entry off with a value here whose first byte is odd."""
_NAME = "cachepin"


def _without_a_console(program: Path) -> Path:
    """pythonw.exe and cachepinw.exe open no console window."""
    windowless = program.with_stem(f"{program.stem}w")
    return windowless if windowless.exists() else program


def is_on() -> bool:
    with suppress(FileNotFoundError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, _KEY) as key:
        line, _ = winreg.QueryValueEx(key, _NAME)
        return bool(line) and not _is_switched_off()
    return False


def _is_switched_off() -> bool:
    with suppress(FileNotFoundError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, _APPROVALS) as key:
        state, _ = winreg.QueryValueEx(key, _NAME)
        return isinstance(state, bytes) and int.from_bytes(state[:1]) % 2 == 1
    return False


def add(command: Sequence[str], variables: Mapping[str, str]) -> None:
    program, *arguments = command
    line = subprocess.list2cmdline([_without_a_console(Path(program)), *arguments])
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, _KEY) as key:
        winreg.SetValueEx(key, _NAME, 0, winreg.REG_SZ, line)
    _delete_value(_APPROVALS)


def remove() -> None:
    _delete_value(_KEY)


def _delete_value(place: str) -> None:
    with suppress(FileNotFoundError), winreg.CreateKey(winreg.HKEY_CURRENT_USER, place) as key:
        winreg.DeleteValue(key, _NAME)
