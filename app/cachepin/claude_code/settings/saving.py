"""Saves a settings file. It may hold a key, so no copy of it is ever left in a project or in our own folder."""

import errno
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import FileIO
from pathlib import Path

from cachepin.claude_code.settings.file import parse_settings, read_bytes
from cachepin.config.disks import FULL, naming_the_disk
from cachepin.config.files import DRAFT_SUFFIX, write_atomically
from cachepin.config.paths import claude_folder
from cachepin.config.windows_file_locks import delete_file, patiently
from cachepin.errors import CachepinError

_ATTEMPTS = 50
_NO_PLACE_FOR_A_DRAFT = (errno.EXDEV, errno.EROFS, errno.EBUSY, *FULL)
"""The file lies on another disk, or is mounted by itself, or the draft's disk takes nothing more."""


def update_file(path: Path, change: Callable[[bytes | None], bytes | None]) -> None:
    """Starts over if another program writes the file meanwhile. Links are followed, and stay links."""
    target = path.resolve()
    for _ in range(_ATTEMPTS):
        before = read_bytes(target)
        parse_settings(path, before)
        after = change(before)
        if after == before:
            return
        parse_settings(path, after)
        if _save(target, after, overtaken=partial(_differs, target, before)):
            return
    raise CachepinError(f"{path} keeps changing under us. Try again in a moment.")


def _differs(path: Path, content: bytes | None) -> bool:
    return read_bytes(path) != content


def _save(target: Path, content: bytes | None, overtaken: Callable[[], bool]) -> bool:
    if overtaken():
        return False
    if content is None:
        delete_file(target)
        return True
    if not target.exists():  # so it holds only our keys
        return write_atomically(target, content, unless=overtaken)
    status = target.stat()
    if status.st_nlink == 1 and _may_hold_a_copy(claude_folder()):
        try:
            return write_atomically(target, content, like=status, unless=overtaken, draft_folder=claude_folder())
        except OSError as error:
            is_held_open = sys.platform == "win32" and isinstance(error, PermissionError)
            if error.errno not in _NO_PLACE_FOR_A_DRAFT and not is_held_open:
                raise
    _overwrite(target, content)
    return True


def _overwrite(target: Path, content: bytes) -> None:
    """For a file with hard links, with no safe place for a draft, or held open.

    It first grows by white space, which leaves it valid JSON. So a full disk shows before any setting is touched.
    """
    with naming_the_disk(target), patiently(lambda: target.open("r+b", buffering=0)) as file:
        before = file.readall()
        try:
            _write_through(file, b" " * (len(content) - len(before)))
        except OSError:
            file.truncate(len(before))
            raise
        file.seek(0)
        try:
            _write_through(file, content.ljust(len(before)))
        except OSError:  # a file system that copies on write needs room even for this
            touched = before[: file.tell()]
            file.truncate(len(before))
            file.seek(0)
            _write_through(file, touched)
            raise
        file.truncate(len(content))
        os.fsync(file.fileno())


def _write_through(file: FileIO, content: bytes) -> None:
    """A disk that fills up takes a part without complaint, and a network's disk complains only when it is flushed."""
    while content:
        content = content[file.write(content) :]
    os.fsync(file.fileno())


def _may_hold_a_copy(folder: Path) -> bool:
    """Claude Code keeps its own credentials there, but some people keep that folder in git."""
    folder = folder.resolve()
    in_git = any((place / ".git").exists() for place in (folder, *folder.parents))
    return folder.is_dir() and not in_git


def backup_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.cachepin-backup")


def back_up(path: Path, content: bytes) -> None:
    if path.parent == claude_folder() and _may_hold_a_copy(path.parent):
        write_atomically(backup_path(path), content, like=path.stat())


def remove_stray_copies(path: Path) -> None:
    """The drafts that a kill left behind, and the backup that release 0.1 put into a project."""
    strays = list(claude_folder().glob(f".*{DRAFT_SUFFIX}"))
    for place in {path, path.resolve()}:
        strays += place.parent.glob(f".{place.name}.*.tmp")
        strays += place.parent.glob(f".*{DRAFT_SUFFIX}")
    if path.name != "settings.json" or not _may_hold_a_copy(path.parent):
        strays.append(backup_path(path))
    for stray in strays:
        with suppress(OSError):
            delete_file(stray)
