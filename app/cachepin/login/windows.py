"""A value under the user's Run key. It cannot carry variables; at login the user's own apply."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

assert sys.platform == "win32"

import winreg  # noqa: E402

_KEY, _NAME = r"Software\Microsoft\Windows\CurrentVersion\Run", "cachepin"


def is_on() -> bool:
    with suppress(FileNotFoundError), winreg.OpenKey(winreg.HKEY_CURRENT_USER, _KEY) as key:
        return bool(winreg.QueryValueEx(key, _NAME)[0])
    return False


def add(command: Sequence[str], variables: Mapping[str, str]) -> None:
    program = Path(command[0])
    windowless = program.with_stem(f"{program.stem}w")
    line = subprocess.list2cmdline([str(windowless if windowless.exists() else program), *command[1:]])
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, _KEY) as key:
        winreg.SetValueEx(key, _NAME, 0, winreg.REG_SZ, line)


def remove() -> None:
    with suppress(FileNotFoundError), winreg.CreateKey(winreg.HKEY_CURRENT_USER, _KEY) as key:
        winreg.DeleteValue(key, _NAME)
