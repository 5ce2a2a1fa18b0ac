"""An XDG autostart entry."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import platformdirs

from cachepin.config.files import write_atomically


def _entry() -> Path:
    return platformdirs.user_config_path() / "autostart" / "cachepin.desktop"


def _quoted(argument: str) -> str:
    """The format escapes twice: once inside quotes, and once more as a string value."""
    inner = re.sub(r'["`$\\]', r"\\\g<0>", argument)
    return '"' + inner.replace("\\", "\\\\").replace("\n", "\\n").replace("%", "%%") + '"'


def is_on() -> bool:
    return _entry().exists()


def add(command: Sequence[str], variables: Mapping[str, str]) -> None:
    line = " ".join(map(_quoted, ["env", *(f"{name}={value}" for name, value in variables.items()), *command]))
    write_atomically(_entry(), f"[Desktop Entry]\nType=Application\nName=cachepin\nExec={line}\n".encode())


def remove() -> None:
    _entry().unlink(missing_ok=True)
