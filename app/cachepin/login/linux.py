"""An XDG autostart entry."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import platformdirs

from cachepin.config.files import write_atomically

# A desktop's own settings keep the entry, and add one of these lines.
_SWITCHED_OFF = re.compile(rb"^\s*(Hidden\s*=\s*true|X-[\w-]*Autostart-enabled\s*=\s*false)\s*$", re.MULTILINE | re.I)


def _entry() -> Path:
    return platformdirs.user_config_path() / "autostart" / "cachepin.desktop"


def _quoted(argument: str) -> str:
    """The format escapes twice: once inside quotes, and once more as a string value."""
    escaped_once = re.sub(r'["`$\\]', r"\\\g<0>", argument)
    escaped_twice = escaped_once.replace("\\", "\\\\").replace("\n", "\\n")
    literal = escaped_twice.replace("%", "%%")  # a single % starts a placeholder, such as %f
    return f'"{literal}"'


def is_on() -> bool:
    return _entry().is_file() and not _SWITCHED_OFF.search(_entry().read_bytes())


def add(command: Sequence[str], variables: Mapping[str, str]) -> None:
    assignments = [f"{name}={value}" for name, value in variables.items()]
    arguments = ["env", *assignments, *command]
    line = " ".join(_quoted(argument) for argument in arguments)
    text = f"[Desktop Entry]\nType=Application\nName=cachepin\nExec={line}\n"
    write_atomically(_entry(), text.encode())


def remove() -> None:
    _entry().unlink(missing_ok=True)
