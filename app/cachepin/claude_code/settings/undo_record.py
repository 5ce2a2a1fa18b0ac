"""What we changed in each settings file, and what was there before. It holds our keys only.

A copy lies in Claude Code's own folder, for when ours is lost.
"""

import json
from contextlib import suppress
from pathlib import Path

import msgspec
import xxhash

from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home, claude_folder
from cachepin.config.stores.routes import parse_route_url
from cachepin.config.windows_file_locks import delete_file
from cachepin.errors import CachepinError, NewerFormatError

VERSION = 2
"""Version 1 had only text among our values, and no times. It is read as it is."""
Key = tuple[str, ...]


class ChangedKey(msgspec.Struct):
    key: Key
    before: str | None
    """JSON text exactly as it stood; None where the key was absent."""
    ours: list[str | bool] = []
    """Every value that we have written here, since a kill may have left any of them."""
    effective_before: str = ""
    """For a variable that was absent: the value that running sessions had from elsewhere."""
    since: float | msgspec.UnsetType = msgspec.UNSET

    @property
    def name(self) -> str:
        return self.key[-1]

    @property
    def is_variable(self) -> bool:
        return self.key[0] == "env"

    @property
    def value_before(self) -> str | None:
        if self.before is None:
            return None
        value = json.loads(self.before)
        return value if isinstance(value, str) else self.before


class Container(msgspec.Struct):
    """An object or list that was missing or empty until we put something in it."""

    key: Key
    before: str | None


class ChangedFile(msgspec.Struct):
    keys: list[ChangedKey] = []
    containers: list[Container] = []
    created: bool = False
    created_folder: bool = False
    blank: str | None = None
    """The file's text, where that was only white space."""

    def noted(self, key: Key) -> ChangedKey | None:
        return next((noted for noted in self.keys if noted.key == key), None)


class UndoRecord(msgspec.Struct):
    version: int = VERSION
    files: dict[str, ChangedFile] = {}
    fixed_at: float | None = None
    companions: list[str] = []
    """The folders that one was installed in."""
    moved: dict[str, ChangedFile] = {}
    """Of projects that undo could not find. A later undo in such a project still knows what to take back."""
    instead_of: str | None = None
    """In the copy: a hash of the record in our own folder that is out of date, and could not be replaced."""

    @property
    def is_empty(self) -> bool:
        return not (self.files or self.companions)

    @property
    def ports(self) -> set[int]:
        """Those that Claude Code has been sent to."""
        values = [value for changed in self.files.values() for noted in changed.keys for value in noted.ours]
        return {url.port for url in map(parse_route_url, map(str, values)) if url}

    def changed_at(self, key: Key) -> float | None:
        notes = [changed.noted(key) for changed in self.files.values()]
        return min((noted.since for noted in notes if noted and noted.since is not msgspec.UNSET), default=None)


def _copy_of_record(home: Home) -> Path:
    return claude_folder() / f"cachepin-undo-{home.identity[:8]}.json"


def load_record(home: Home) -> UndoRecord:
    own = _read(home.undo_record)
    copy = _read(_copy_of_record(home))
    if copy is not None and (own is None or copy.instead_of == _hash_of(own)):
        return msgspec.structs.replace(copy, instead_of=None)
    return own or UndoRecord()


def _read(path: Path) -> UndoRecord | None:
    try:
        return load_json(path, UndoRecord, version=VERSION)
    except NewerFormatError:
        raise
    except (CachepinError, OSError):
        return None  # as good as lost


def _hash_of(record: UndoRecord | None) -> str:
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode(record))


def save_record_if_possible(home: Home, record: UndoRecord) -> None:
    """For undo, which must work while our folder is full or read-only."""
    try:
        save_record(home, record)
    except OSError:
        outdated = _hash_of(_read(home.undo_record))
        with suppress(OSError):
            save_json(_copy_of_record(home), msgspec.structs.replace(record, instead_of=outdated))


def save_record(home: Home, record: UndoRecord) -> None:
    """The copy goes first. If it outlived the record, it would bring back what was undone."""
    record.version = VERSION
    if record.is_empty:
        delete_file(_copy_of_record(home))
    else:
        with suppress(OSError):
            save_json(_copy_of_record(home), record)
    if not record.is_empty or record.moved:
        save_json(home.undo_record, record)
    else:
        delete_file(home.undo_record)
