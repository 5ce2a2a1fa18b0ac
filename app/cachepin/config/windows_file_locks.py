"""Windows refuses to replace, delete or open a file while another program has it open, as a virus scanner may."""

import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
_LONGEST_WAIT_SECONDS = 5


def patiently(operation: Callable[[], T]) -> T:
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while sys.platform == "win32" and time.monotonic() < deadline:
        with suppress(PermissionError):
            return operation()
        time.sleep(0.02)
    return operation()


def replace_file(draft: Path, path: Path) -> None:
    _lift_read_only(path)
    patiently(lambda: draft.replace(path))


def delete_file(path: Path) -> None:
    _lift_read_only(path)
    patiently(lambda: path.unlink(missing_ok=True))


def _lift_read_only(path: Path) -> None:
    """Elsewhere it is the folder's permissions that count."""
    if sys.platform == "win32":
        with suppress(FileNotFoundError):
            path.chmod(stat.S_IWRITE)
