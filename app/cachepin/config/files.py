"""Whole-or-nothing writes, and our versioned JSON files."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from cachepin.config.sharing import delete_file, patiently, replace_file
from cachepin.errors import BAD_JSON, CachepinError, NewerFormatError

T = TypeVar("T")
DRAFT_SUFFIX = ".cachepin-draft"


def write_atomically(
    path: Path,
    content: bytes,
    *,
    like: os.stat_result | None = None,
    unless: Callable[[], bool] = lambda: False,
    draft_folder: Path | None = None,
) -> bool:
    """Owner-only, or with the owner and permissions of `like`. `unless` is asked at the last moment."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=draft_folder or path.parent, prefix=f".{path.name}.", suffix=DRAFT_SUFFIX)
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if like is not None:
            own = draft.stat()
            if hasattr(os, "chown") and (own.st_uid, own.st_gid) != (like.st_uid, like.st_gid):
                os.chown(draft, like.st_uid, like.st_gid)
            draft.chmod(like.st_mode & 0o7777)
        if unless():
            return False
        replace_file(draft, path)
        return True
    finally:
        delete_file(draft)


@contextmanager
def drafting(path: Path) -> Iterator[BinaryIO]:
    """For content that is too large to hold. It becomes `path`, owner-only, once it is whole."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=DRAFT_SUFFIX)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
        replace_file(Path(name), path)
    finally:
        delete_file(Path(name))


def save_json(path: Path, value: object) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")


class _Versioned(msgspec.Struct):
    version: int = 1


def load_json(path: Path, kind: type[T], *, version: int) -> T | None:
    """None where the file is missing or empty."""
    try:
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
