"""Whole-or-nothing writes, and our versioned JSON files."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar, cast

import msgspec

from cachepin.config.disks import naming_the_disk
from cachepin.config.windows_file_locks import delete_file, patiently, replace_file
from cachepin.errors import BAD_JSON, CachepinError, NewerFormatError

T = TypeVar("T")
DRAFT_SUFFIX = ".cachepin-draft"
_LARGEST_JSON_MB = 16


def write_atomically(
    path: Path,
    content: bytes,
    *,
    like: os.stat_result | None = None,
    unless: Callable[[], bool] = lambda: False,
    draft_folder: Path | None = None,
) -> bool:
    """Owner-only, or with the owner and permissions of `like`. `unless` is asked at the last moment."""
    with naming_the_disk(path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = draft_folder or path.parent
        descriptor, name = tempfile.mkstemp(dir=folder, prefix=f".{path.name}.", suffix=DRAFT_SUFFIX)
        draft = Path(name)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if like is not None:
                _make_like(draft, like)
            if unless():
                return False
            replace_file(draft, path)
            return True
        finally:
            delete_file(draft)


def _make_like(draft: Path, like: os.stat_result) -> None:
    own = draft.stat()
    if hasattr(os, "chown") and (own.st_uid, own.st_gid) != (like.st_uid, like.st_gid):
        os.chown(draft, like.st_uid, like.st_gid)
    draft.chmod(like.st_mode & 0o7777)


def check_a_plain_place(path: Path) -> None:
    """For a file that the user has named."""
    if not path.parent.is_dir() or path.is_dir():
        raise CachepinError(f"{path} cannot be written. Name a file in a folder that exists.")
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise CachepinError(f"{path} is a link, a pipe or a device, and is left alone. Name a plain file.")


@contextmanager
def drafting(path: Path) -> Iterator[BinaryIO]:
    """For content that is too large to hold. It has no name until it is whole, so a kill leaves nothing behind."""
    draft = path.with_name(f".{path.name}{DRAFT_SUFFIX}")
    with naming_the_disk(path), _nameless_file(path.parent) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
        delete_file(draft)
        try:
            _give_a_name(file, draft)
            replace_file(draft, path)
        finally:
            delete_file(draft)


def _nameless_file(folder: Path) -> BinaryIO:
    if sys.platform == "linux":
        with suppress(OSError):  # unlike TemporaryFile's, this one can be given a name
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600), "w+b")
    return cast(BinaryIO, tempfile.TemporaryFile(dir=folder))


def _give_a_name(file: BinaryIO, path: Path) -> None:
    if sys.platform == "linux":
        with suppress(OSError):  # Python follows the link only if it is given a descriptor
            return os.link(f"/proc/self/fd/{file.fileno()}", path, src_dir_fd=file.fileno())
    path.touch(mode=0o600, exist_ok=False)
    file.seek(0)
    with path.open("wb") as copy:
        shutil.copyfileobj(file, copy)
    return None


def save_json(path: Path, value: object) -> None:
    """A link is written through, and stays a link."""
    write_atomically(path.resolve(), msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")


class _Versioned(msgspec.Struct):
    version: int = 1


def load_json(path: Path, kind: type[T], *, version: int) -> T | None:
    """None where the file is missing or empty."""
    try:
        status = patiently(path.stat)
        if not stat.S_ISREG(status.st_mode):  # reading a pipe or a device may never end
            raise CachepinError(f"{path} is not a regular file. Move it away.")
        if status.st_size > _LARGEST_JSON_MB * 2**20:
            raise CachepinError(f"{path} is larger than the {_LARGEST_JSON_MB} MB that cachepin reads. Move it away.")
        text = patiently(lambda: path.read_text(encoding="utf-8-sig"))
        if not text.strip():
            return None
        if msgspec.json.decode(text, type=_Versioned).version > version:
            raise NewerFormatError(f"{path} was written by a newer cachepin. Upgrade cachepin to use it.")
        return msgspec.json.decode(text, type=kind)
    except FileNotFoundError:
        return None
    except BAD_JSON as error:
        raise CachepinError(f"{path} cannot be read: {error}. Correct the file, or move it away.") from None
