"""Notices when what we set no longer holds."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from cachepin.claude_code.hook_entry import our_hooks
from cachepin.claude_code.routing.routes_in_settings import URL_KEY
from cachepin.claude_code.settings.combined import Settings
from cachepin.claude_code.settings.file import HOOK_EVENTS, SettingsFile
from cachepin.claude_code.settings.undo_record import ChangedKey, UndoRecord


def find_overrides(record: UndoRecord, projects: Iterable[Path]) -> list[str]:
    """Also any settings file that the client ignores because it is broken."""
    views = [Settings.read(project) for project in (None, *projects)]
    warnings = [file.fault for view in views for file in view.files if file.fault]
    for name, changed in record.files.items():
        edited = SettingsFile.of_ours(Path(name))
        if edited.fault:
            continue
        for noted in changed.keys:
            warnings += _warnings_about(edited, noted, views)
    return list(dict.fromkeys(warnings))


def _value(file: SettingsFile, noted: ChangedKey) -> object:
    return file.env.get(noted.name) if noted.is_variable else file.values.get(noted.name)


def _warnings_about(edited: SettingsFile, noted: ChangedKey, views: list[Settings]) -> Iterator[str]:
    if _value(edited, noted) not in noted.ours:
        yield f"Something else has changed {noted.name} in {edited.path} since the fix. Fix again to set it anew."
        return
    hooks = edited.values.get("hooks", {})
    if noted.key == URL_KEY and not all(our_hooks(hooks.get(event)) for event in HOOK_EVENTS):
        yield f"The hook that starts cachepin is gone from {edited.path}. Fix again to put it back."
    for view in views:
        if all(file.path != edited.path for file in view.files):
            continue
        strongest = next((file for file in view.files if _value(file, noted) is not None), edited)
        if _value(strongest, noted) not in noted.ours:
            yield f"{strongest.path} overrides cachepin's {noted.name}."
