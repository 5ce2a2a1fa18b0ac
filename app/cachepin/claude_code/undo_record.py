"""What we changed in each settings file, and what was there before. It holds our keys only."""

import msgspec

from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home
from cachepin.config.routes import parse_routed_url

VERSION = 1


class ChangedKey(msgspec.Struct):
    key: tuple[str, ...]
    before: str | None
    """JSON text exactly as it stood; None where the key was absent."""
    ours: list[str] = []
    """Every value that we have written here, since a kill may have left any of them."""
    effective_before: str = ""
    """For a variable that was absent: the value that running sessions had from elsewhere."""


class Container(msgspec.Struct):
    """An object or list that was missing or empty until we put something in it."""

    key: tuple[str, ...]
    before: str | None


class ChangedFile(msgspec.Struct):
    keys: list[ChangedKey] = []
    containers: list[Container] = []
    created: bool = False
    created_folder: bool = False
    blank: str | None = None
    """The file's text, where that was only white space."""


class UndoRecord(msgspec.Struct):
    version: int = VERSION
    files: dict[str, ChangedFile] = {}
    fixed_at: float | None = None

    @property
    def ports(self) -> set[int]:
        """Those that Claude Code has been sent to."""
        values = (value for changed in self.files.values() for noted in changed.keys for value in noted.ours)
        return {routed[0] for routed in map(parse_routed_url, values) if routed}


def load_record(home: Home) -> UndoRecord:
    return load_json(home.undo_record, UndoRecord, version=VERSION) or UndoRecord()


def save_record(home: Home, record: UndoRecord) -> None:
    if record.files:
        save_json(home.undo_record, record)
    else:
        home.undo_record.unlink(missing_ok=True)
