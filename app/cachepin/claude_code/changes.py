"""Writes edits to the user's settings files, and undoes them.

The undo record is saved before each file is, and undo touches only values that are ours, so a kill
at any step leaves files that undo can restore.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock

from cachepin.claude_code.edits import Edit, still_ours, with_edit, without_our_keys
from cachepin.claude_code.settings import parse_settings, read_bytes
from cachepin.claude_code.undo_record import ChangedFile, UndoRecord, load_record, save_record
from cachepin.config.files import write_atomically
from cachepin.config.paths import Home
from cachepin.errors import CachepinError

PICK_UP_SECONDS = 3.0
"""Running sessions see an edit in about half this time."""
_ATTEMPTS = 50


def backup_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.cachepin-backup")


def apply_edits(home: Home, edits: Sequence[Edit]) -> None:
    with _record(home) as record:
        paths = list(dict.fromkeys(edit.path for edit in edits))
        for path in paths:  # so that a broken file stops the fix before any has changed
            parse_settings(path, read_bytes(path))
        if paths:
            record.fixed_at = time.time()
        for path in paths:
            _edit_file(home, record, path, [edit for edit in edits if edit.path == path])


def undo_edits(home: Home, keys: Sequence[tuple[str, ...]] = (), *, wait: float = PICK_UP_SECONDS) -> list[Path]:
    """Undoes `keys`, or everything, and gives the files concerned."""
    with _record(home) as record:
        chosen = {Path(name): _part(changed, keys) for name, changed in record.files.items()}
        faults, waiting = {}, False
        for path, changed in chosen.items():
            try:
                waiting |= _hand_back_variables(home, record, path, changed)
            except (CachepinError, OSError) as error:
                faults[path] = error
        time.sleep(wait if waiting else 0)
        for path in chosen:
            if path not in faults:
                _restore_file(record, path, keys)
                save_record(home, record)
        for fault in faults.values():
            raise CachepinError(f"{fault} Then run `cachepin undo` again.")
        return list(chosen)


@contextmanager
def _record(home: Home) -> Iterator[UndoRecord]:
    try:
        with FileLock(home.lock("undo")):
            yield load_record(home)
    except OSError as error:
        raise CachepinError(f"Claude Code's settings cannot be changed: {error}.") from None


def _part(changed: ChangedFile, keys: Sequence[tuple[str, ...]]) -> ChangedFile:
    return ChangedFile([noted for noted in changed.keys if not keys or noted.key in keys])


def _edit_file(home: Home, record: UndoRecord, path: Path, edits: Sequence[Edit]) -> None:
    first_time = str(path) not in record.files
    changed = record.files.setdefault(str(path), ChangedFile(created_folder=not path.parent.exists()))

    def edited(text: bytes | None) -> bytes | None:
        if first_time and text is not None:
            write_atomically(backup_path(path), text, like=path.stat())
        for edit in edits:
            text = with_edit(text, edit, changed)
        save_record(home, record)
        return text

    _update(path, edited)


def _hand_back_variables(home: Home, record: UndoRecord, path: Path, changed: ChangedFile) -> bool:
    """A running session keeps a variable that is removed, so it first gets the value that it had before us."""
    text = read_bytes(path) or b""
    parse_settings(path, text)
    variables = [noted for noted in still_ours(text, changed) if noted.key[0] == "env" and noted.before is None]
    if variables:
        _edit_file(home, record, path, [Edit(path, noted.key, noted.effective_before) for noted in variables])
    return bool(variables)


def _restore_file(record: UndoRecord, path: Path, keys: Sequence[tuple[str, ...]]) -> None:
    changed = record.files[str(path)]
    _update(path, lambda text: None if text is None else without_our_keys(text, changed, keys))
    changed.keys = [noted for noted in changed.keys if keys and noted.key not in keys]
    if not changed.keys:
        del record.files[str(path)]
        if read_bytes(backup_path(path)) == read_bytes(path):
            backup_path(path).unlink(missing_ok=True)
        if changed.created_folder:
            with suppress(OSError):
                path.parent.rmdir()


def _update(path: Path, change: Callable[[bytes | None], bytes | None]) -> None:
    """Starts over if another program writes the file meanwhile. Links are followed, and stay links."""
    target = path.resolve()

    def differs_from(content: bytes | None) -> bool:
        return read_bytes(target) != content

    for _ in range(_ATTEMPTS):
        before = read_bytes(target)
        parse_settings(path, before)
        after, overtaken = change(before), partial(differs_from, before)
        if after == before:
            return
        parse_settings(path, after)
        stat = None if before is None else target.stat()
        if overtaken():
            continue
        if after is None:
            target.unlink()
        elif stat and stat.st_nlink > 1:
            target.write_bytes(after)  # replacing the file would part it from its other names
        elif not write_atomically(target, after, like=stat, unless=overtaken):
            continue
        return
    raise CachepinError(f"{path} keeps changing under us. Try again in a moment.")
