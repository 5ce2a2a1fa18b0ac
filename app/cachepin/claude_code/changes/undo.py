"""Takes back our changes to the settings.

Routes and hooks are found in the settings themselves. The record adds the other keys, and the exact bytes.
"""

import copy
import json
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cachepin.claude_code.changes import companion, status_line
from cachepin.claude_code.changes.apply import companion_folders, describe, edit_file, locked_record
from cachepin.claude_code.changes.edits import (
    Edit,
    holds_our_value,
    with_edit,
    without_empty_containers,
    without_hooks,
    without_key,
    without_status_line,
)
from cachepin.claude_code.hook import MARK
from cachepin.claude_code.hook_entry import our_hooks
from cachepin.claude_code.routing.routes_in_settings import URL_KEY, url_before_us
from cachepin.claude_code.settings import variables
from cachepin.claude_code.settings.combined import LOCAL_FILE, Settings
from cachepin.claude_code.settings.file import HOOK_EVENTS, Level, SettingsFile, read_bytes
from cachepin.claude_code.settings.saving import backup_path, remove_stray_copies, update_file
from cachepin.claude_code.settings.undo_record import (
    ChangedFile,
    ChangedKey,
    Container,
    Key,
    UndoRecord,
    save_record_if_possible,
)
from cachepin.config.claude_folders import other_folders_to_fix
from cachepin.config.paths import Home
from cachepin.config.stores import routes
from cachepin.config.windows_file_locks import delete_file
from cachepin.errors import CachepinError

PICK_UP_SECONDS = 3.0
"""Running sessions see an edit in about half this time."""


@dataclass
class Undone:
    restored: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    leaves_sessions_routed: bool = False
    """A route was removed, and not replaced. Running sessions keep it."""

    @property
    def lines(self) -> list[str]:
        lines = [f"{'Restored' if path.suffix else 'Removed'} {path}" for path in self.restored] or [
            "There is nothing to undo."
        ]
        if self.leaves_sessions_routed:
            lines.append("Running sessions keep their server until you restart them, and cachepin relays for them.")
        return lines + self.notes


def undo_everything(home: Home, projects: Iterable[Path] = (), *, wait: float = PICK_UP_SECONDS) -> Undone:
    """`projects` are searched besides the recorded ones. Raises CachepinError if anything of ours may be left."""
    undone = Undone()
    faults = []
    folders = other_folders_to_fix(home)
    with locked_record(home) as record:
        for path in _unrecorded_files(record, projects, folders):
            _adopt(record, path, undone)
        faults += _set_moved_projects_aside(record)
        ready = []
        handed_back = False
        for path in map(Path, list(record.files)):
            try:
                _note_route(home, record, path, undone)
                handed_back |= _hand_back_variables(home, record, path, record.files[str(path)].keys)
                ready.append(path)
            except (CachepinError, OSError) as error:
                faults.append(f"{error} Then run `cachepin undo` again.")
        if handed_back:
            time.sleep(wait)
        for path in ready:
            try:
                _restore_file(home, record, path)
                undone.restored.append(path)
            except CachepinError as error:
                faults.append(f"{path} could not be restored: {error} Then run `cachepin undo` again.")
            except OSError as error:
                faults.append(f"{path} could not be restored. {describe(error)} Then run `cachepin undo` again.")
        companions = [*companion_folders(record), *map(companion.companion_folder, folders)]
        undone.restored += [folder for folder in companions if companion.remove(folder)]
        record.companions = []
        save_record_if_possible(home, record)
    if faults:
        raise CachepinError(" ".join(faults))
    return undone


def undo_key(home: Home, key: Key) -> None:
    with locked_record(home) as record:
        notes = {Path(name): changed.noted(key) for name, changed in record.files.items()}
        concerned = {path: noted for path, noted in notes.items() if noted is not None}
        handed_back = [_hand_back_variables(home, record, path, [noted]) for path, noted in concerned.items()]
        if any(handed_back):
            time.sleep(PICK_UP_SECONDS)
        for path, noted in concerned.items():
            if record.files[str(path)].keys == [noted]:
                _restore_file(home, record, path)
            elif path.exists():
                edit_file(home, record, path, [Edit(path, key, None)])


def _unrecorded_files(record: UndoRecord, projects: Iterable[Path], folders: Iterable[Path]) -> list[Path]:
    """Those with a route or a hook of ours that the record does not know under their present name."""
    candidates = [folder / "settings.json" for folder in folders]
    for project in (None, *projects):
        candidates += [file.path for file in Settings.read(project).files if file.level is not Level.MANAGED]
    for project in _missing_projects(record).values():  # a renamed one lies beside its old place
        candidates += sorted(project.parent.glob(f"*/{LOCAL_FILE.as_posix()}"))
    known = {Path(name).resolve() for name in record.files}
    found = []
    for path in candidates:
        if path.resolve() not in known and _holds_a_trace(path):
            found.append(path)
        known.add(path.resolve())
    return found


def _missing_projects(record: UndoRecord) -> dict[str, Path]:
    projects = {name: Path(name).parent.parent for name in record.files if Path(name).name == LOCAL_FILE.name}
    return {name: project for name, project in projects.items() if not project.exists()}


def _holds_a_trace(path: Path) -> bool:
    file = SettingsFile.of_ours(path)
    if file.fault:  # once it is corrected, a route in it would be back in force
        with suppress(OSError):
            text = read_bytes(path) or b""
            return routes.PREFIX.encode() in text or MARK.encode() in text
        return False
    has_hook = any(our_hooks(file.values.get("hooks", {}).get(event)) for event in HOOK_EVENTS)
    line = file.values.get("statusLine")
    has_status_line = isinstance(line, dict) and status_line.is_ours(line.get("command"))
    return has_hook or has_status_line or routes.parse_route_url(file.env.get(variables.BASE_URL)) is not None


def _adopt(record: UndoRecord, path: Path, undone: Undone) -> None:
    """A project that was moved or copied takes over the entry that holds its route."""
    file = SettingsFile.of_ours(path)
    url = file.env.get(variables.BASE_URL)
    missing = _missing_projects(record)
    for name, changed in (record.files | record.moved).items():
        noted = changed.noted(URL_KEY)
        if noted is not None and url in noted.ours and Path(name).name == path.name:
            record.files[str(path)] = copy.deepcopy(changed)
            record.moved.pop(name, None)
            if name in missing:
                del record.files[name]
            return
    record.files[str(path)] = _entry_for_an_unknown_file(file)
    left = [name for name in variables.SET_WITH_A_ROUTE if name in file.env and name != variables.TOKEN]
    if left:
        undone.notes.append(
            f"The record of the fix is lost, so these stay in {path}, though cachepin may have set them: "
            f"{', '.join(left)}."
        )


def _entry_for_an_unknown_file(file: SettingsFile) -> ChangedFile:
    """Whatever is empty without our route and hooks was most likely made for them."""
    keys = [("env",), ("hooks",), *(("hooks", event) for event in HOOK_EVENTS)]
    entry = ChangedFile(containers=[Container(key, None) for key in keys])
    if file.env.get(variables.TOKEN) == variables.PLACEHOLDER_TOKEN:
        entry.keys.append(ChangedKey(("env", variables.TOKEN), None, [variables.PLACEHOLDER_TOKEN]))
    if file.level is Level.LOCAL:
        entry.created = True
        entry.blank = ""
    return entry


def _set_moved_projects_aside(record: UndoRecord) -> list[str]:
    faults = []
    for name, project in _missing_projects(record).items():
        record.moved[name] = record.files.pop(name)
        faults.append(
            f"The project {project} is gone. If it was moved, it still has cachepin's settings: "
            "run `cachepin undo` inside it. If it was deleted, there is nothing more to do."
        )
    return faults


def _note_route(home: Home, record: UndoRecord, path: Path, undone: Undone) -> None:
    """The route in the file decides what comes back, since a switcher may have put another of ours there."""
    file = SettingsFile.of_ours(path)
    if file.fault:
        backup = f" The file as it was before the fix is {backup_path(path)}." if backup_path(path).exists() else ""
        raise CachepinError(file.fault + backup)
    url = file.env.get(variables.BASE_URL, "")
    route_url = routes.parse_route_url(url)
    if route_url is None:
        return
    before = url_before_us(home, record, file)
    changed = record.files[str(path)]
    noted = changed.noted(URL_KEY)
    if noted is None:
        noted = ChangedKey(URL_KEY, None)
        changed.keys.append(noted)
    if noted.value_before != before:
        noted.before = None if before is None else json.dumps(before, ensure_ascii=False)
    noted.ours = [url]
    with suppress(OSError):  # running sessions then keep their fixes until they end
        routes.mark_undone(home, route_url.name)
    if before is None:
        undone.leaves_sessions_routed = True


def _hand_back_variables(home: Home, record: UndoRecord, path: Path, keys: list[ChangedKey]) -> bool:
    """A running session keeps a variable that is removed, so it first gets the value that it had before us.

    Never the URL: sessions were launched for different servers, and one value would send them all to one.
    """
    text = read_bytes(path) or b""
    added = [noted for noted in keys if noted.is_variable and noted.before is None and holds_our_value(text, noted)]
    if any(noted.key == URL_KEY for noted in added):  # its sessions stay on our route, and need what goes with it
        added = [noted for noted in added if noted.name not in (variables.BASE_URL, *variables.SET_WITH_A_ROUTE)]
    if not added:
        return False

    def handed_back(text: bytes | None) -> bytes | None:
        for noted in added:
            text = with_edit(text, Edit(path, noted.key, noted.effective_before), record.files[str(path)])
        save_record_if_possible(home, record)
        return text

    try:
        update_file(path, handed_back)
    except OSError:  # this may need room, which taking the variables out does not
        return False
    return True


def _restore_file(home: Home, record: UndoRecord, path: Path) -> None:
    changed = record.files[str(path)]

    def restored(text: bytes | None) -> bytes | None:
        if text is None or b"{" not in text:
            return text
        text = without_status_line(without_hooks(text))
        for noted in reversed(changed.keys):
            text = without_key(text, noted)
        return without_empty_containers(text, changed)

    update_file(path, restored)
    if _holds_a_trace(path):
        raise CachepinError("another program has put cachepin's route back. End that program.")
    remove_stray_copies(path)
    delete_file(backup_path(path))
    if changed.created_folder:
        with suppress(OSError):
            path.parent.rmdir()
    del record.files[str(path)]
    save_record_if_possible(home, record)
