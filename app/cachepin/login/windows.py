"""A value under the user's Run key. It cannot set variables, so the user's own apply at login."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

assert sys.platform == "win32"

import winreg  # noqa: E402

_KEY = r"Software\Microsoft\Windows\CurrentVersion\Run"
_NAME = "cachepin"


def _without_a_console(program: Path) -> Path:
    """pythonw.exe and cachepinw.exe open no console window."""
    windowless = program.with_stem(f"{program.stem}w")
    return windowless if windowless.exists() else program


def is_on() -> bool:
    with suppress(FileNotFoundError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, _KEY) as key:
        line, _ = winreg.QueryValueEx(key, _NAME)
        return bool(line)
    return False


def add(command: Sequence[str], variables: Mapping[str, str]) -> None:
    program, *arguments = command
    line = subprocess.list2cmdline([_without_a_console(Path(program)), *arguments])
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, _KEY) as key:
        winreg.SetValueEx(key, _NAME, 0, winreg.REG_SZ, line)


def remove() -> None:
    with suppress(FileNotFoundError), winreg.CreateKey(winreg.HKEY_CURRENT_USER, _KEY) as key:
        winreg.DeleteValue(key, _NAME)
