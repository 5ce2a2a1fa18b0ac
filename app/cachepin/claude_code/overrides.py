"""Notices when what we set no longer holds."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from cachepin.claude_code.hook_entry import EVENTS, our_hooks
from cachepin.claude_code.routing import BASE_URL
from cachepin.claude_code.settings import Settings, SettingsFile
from cachepin.claude_code.undo_record import ChangedKey, UndoRecord


def find_overrides(record: UndoRecord, projects: Iterable[Path]) -> list[str]:
    """Also any settings file that the client ignores because it is broken."""
    views = [Settings.read(project, {}) for project in (None, *projects)]
    found = [file.fault for view in views for file in view.files if file.fault]
    for name, changed in record.files.items():
        own = SettingsFile.read("user", Path(name))
        for noted in changed.keys if not own.fault else ():
            found += _overriding(own, noted, views)
    return list(dict.fromkeys(found))


def _value(file: SettingsFile, key: tuple[str, ...]) -> object:
    return file.env.get(key[1]) if key[0] == "env" else file.values.get(key[0])


def _overriding(own: SettingsFile, noted: ChangedKey, views: list[Settings]) -> Iterator[str]:
    name = noted.key[-1]
    if _value(own, noted.key) not in noted.ours:
        yield f"Something else has changed {name} in {own.path} since the fix. Fix again to set it anew."
        return
    if name == BASE_URL and not all(our_hooks(own.values.get("hooks", {}).get(event)) for event in EVENTS):
        yield f"The hook that starts cachepin is gone from {own.path}. Fix again to put it back."
    for view in views:
        paths = [file.path for file in view.files]
        stronger = view.files[: paths.index(own.path)] if own.path in paths else ()
        first = next((file for file in stronger if _value(file, noted.key) is not None), None)
        if first and _value(first, noted.key) not in noted.ours:
            yield f"{first.path} overrides cachepin's {name}."
