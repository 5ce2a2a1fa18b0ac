"""Whole-or-nothing writes, and our versioned JSON files."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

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
        draft.replace(path)
        return True
    finally:
        draft.unlink(missing_ok=True)


def save_json(path: Path, value: object) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")


class _Versioned(msgspec.Struct):
    version: int = 1


def load_json(path: Path, kind: type[T], *, version: int) -> T | None:
    """None where the file is missing or empty."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if not text.strip():
            return None
        if msgspec.json.decode(text, type=_Versioned).version > version:
            raise NewerFormatError(f"{path} was written by a newer cachepin. Upgrade cachepin to use it.")
        return msgspec.json.decode(text, type=kind)
    except FileNotFoundError:
        return None
    except BAD_JSON as error:
        raise CachepinError(f"{path} cannot be read: {error}. Correct the file, or move it away.") from None
