"""Writes edits to the user's settings files.

The undo record is saved before each file is, and undo touches only values that are ours, so a kill
at any step leaves files that undo can restore.
"""

import copy
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from cachepin.claude_code.changes import companion, status_line
from cachepin.claude_code.changes.edits import Edit, with_edit
from cachepin.claude_code.settings.file import parse_settings, read_bytes
from cachepin.claude_code.settings.saving import back_up, remove_stray_copies, update_file
from cachepin.claude_code.settings.undo_record import ChangedFile, UndoRecord, load_record, save_record
from cachepin.config.paths import Home, claude_folder
from cachepin.errors import CachepinError


@contextmanager
def locked_record(home: Home) -> Iterator[UndoRecord]:
    try:
        with ExitStack() as stack:
            with suppress(OSError):  # where no lock can be made, no fix can save its record either
                stack.enter_context(FileLock(home.lock("undo")))
            yield load_record(home)
    except OSError as error:
        raise CachepinError(f"Claude Code's settings cannot be changed. {describe(error)}") from None


def describe(error: OSError) -> str:
    return f"{error.strerror}: {error.filename}." if error.filename else f"{error}."


def apply_edits(home: Home, edits: Sequence[Edit]) -> None:
    with locked_record(home) as record:
        paths = list(dict.fromkeys(edit.path for edit in edits))
        for path in paths:  # so that a broken file stops the fix before any has changed
            parse_settings(path, read_bytes(path))
        is_the_first_fix = any(edit.key != status_line.KEY for edit in edits) and not _has_a_fix(record)
        if is_the_first_fix or (edits and record.fixed_at is None):
            record.fixed_at = time.time()
        for path in paths:
            edit_file(home, record, path, [edit for edit in edits if edit.path == path])
        _remove_stray_copies(home, record)


def _has_a_fix(record: UndoRecord) -> bool:
    keys = [noted.key for changed in record.files.values() for noted in changed.keys]
    return bool(record.companions) or any(key != status_line.KEY for key in keys)


def edit_file(home: Home, record: UndoRecord, path: Path, edits: Sequence[Edit]) -> None:
    first_time = str(path) not in record.files
    files_before = copy.deepcopy(record.files)
    text_before = read_bytes(path)
    changed = record.files.setdefault(str(path), ChangedFile(created_folder=not path.parent.exists()))

    def edited(text: bytes | None) -> bytes | None:
        if first_time and text is not None:
            back_up(path, text)
        for edit in edits:
            text = with_edit(text, edit, changed)
        save_record(home, record)
        return text

    try:
        update_file(path, edited)
    except OSError:
        if read_bytes(path) == text_before:  # or `status` would take our values for ones that another program undid
            record.files = files_before
            with suppress(OSError):
                save_record(home, record)
        raise
    last_values = {edit.key: edit.value for edit in edits}
    taken_back = [key for key, value in last_values.items() if value is None]
    if taken_back:
        changed.keys = [noted for noted in changed.keys if noted.key not in taken_back]
        save_record(home, record)


def install_companion(home: Home, folder: Path) -> None:
    with locked_record(home) as record:
        if str(folder) not in record.companions:
            record.companions.append(str(folder))
        record.fixed_at = record.fixed_at or time.time()
        save_record(home, record)
        companion.install(home, folder)


def tidy_up(home: Home) -> None:
    """Brings what an earlier release or a kill left behind in line with today's rules. No setting changes."""
    with locked_record(home) as record:
        _remove_stray_copies(home, record)
        for folder in companion_folders(record):
            companion.renew(home, folder)


def companion_folders(record: UndoRecord) -> list[Path]:
    """Where one may be."""
    return list(dict.fromkeys([*map(Path, record.companions), companion.companion_folder(claude_folder())]))


def _remove_stray_copies(home: Home, record: UndoRecord) -> None:
    if record.files:
        save_record(home, record)  # its copy now does the backups' job
    for name in record.files:
        remove_stray_copies(Path(name))
