"""Puts our keys into one settings document, and takes them out again. Text in, text out."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

from cachepin.claude_code.changes import status_line
from cachepin.claude_code.hook_entry import OurHook, hook_entry, our_hooks
from cachepin.claude_code.settings import json_edit
from cachepin.claude_code.settings.file import HOOK_EVENTS
from cachepin.claude_code.settings.undo_record import ChangedFile, ChangedKey, Container, Key


@dataclass(frozen=True)
class Edit:
    path: Path
    key: Key
    value: str | bool | None
    """Under "hooks" and "statusLine", our own command. None takes back a value that we set earlier."""
    effective_before: str = ""


def with_edit(text: bytes | None, edit: Edit, record: ChangedFile) -> bytes:
    """Notes in `record` what it takes to go back."""
    if text is None or b"{" not in text:
        record.created = text is None
        record.blank = (text or b"").decode()
        text = (text or b"") + b"{}\n"
    if edit.value is None:
        return without_key(text, record.noted(edit.key))
    if edit.key[0] == "hooks":
        return _with_hook(text, edit.key, str(edit.value), record)
    if edit.key == status_line.KEY:
        return _with_status_line(text, str(edit.value))
    current = json_edit.raw_value(text, edit.key)
    _note(record, edit, edit.value, current)
    if current is not None:
        return json_edit.replace(text, edit.key, _as_json(edit.value))
    *container, name = edit.key
    text = _with_container(text, tuple(container), {}, record)
    return json_edit.add(text, tuple(container), name, edit.value)


def _note(record: ChangedFile, edit: Edit, value: str | bool, current: str | None) -> None:
    noted = record.noted(edit.key)
    if noted is not None and current != noted.before and not _is_ours(current, noted):
        record.keys.remove(noted)  # the user has set it since, and that is what undo goes back to
        noted = None
    if noted is None:
        noted = ChangedKey(edit.key, current, [], edit.effective_before, time.time())
        record.keys.append(noted)
    if value not in noted.ours:
        noted.ours.append(value)


def _with_hook(text: bytes, key: Key, command: str, record: ChangedFile) -> bytes:
    hooks = _hooks_in(text, key)
    if not hooks:
        text = _with_container(text, key, [], record)
        return json_edit.add(text, key, None, {"hooks": [hook_entry(command)]})
    if hooks[0].command == command:
        return text
    entry = json.dumps(hook_entry(command), ensure_ascii=False)
    return json_edit.replace(text, (*key, hooks[0].group, "hooks", hooks[0].position), entry)


def _status_line_in(text: bytes) -> str | None:
    line = json.loads(json_edit.raw_value(text, ("statusLine",)) or "{}")
    command = line.get("command") if isinstance(line, dict) else None
    return command if isinstance(command, str) else None


def _with_status_line(text: bytes, ours: str) -> bytes:
    current = _status_line_in(text)
    command = status_line.with_ours(status_line.without_ours(current), ours)
    if current is None:
        return json_edit.add(text, (), "statusLine", {"type": "command", "command": command})
    return json_edit.replace(text, status_line.KEY, _as_json(command))


def without_status_line(text: bytes) -> bytes:
    current = _status_line_in(text)
    if not status_line.is_ours(current):
        return text
    theirs = status_line.without_ours(current)
    if theirs is None:
        return json_edit.remove(text, ("statusLine",))
    return json_edit.replace(text, status_line.KEY, _as_json(theirs))


def _with_container(text: bytes, key: Key, empty: object, record: ChangedFile) -> bytes:
    current = json_edit.raw_value(text, key)
    if current is None:
        text = _with_container(text, key[:-1], {}, record)
        text = json_edit.add(text, key[:-1], key[-1], empty)
    is_noted = any(container.key == key for container in record.containers)
    if (current is None or _is_empty(current)) and not is_noted:
        record.containers.append(Container(key, current))
    return text


def holds_our_value(text: bytes, noted: ChangedKey) -> bool:
    return b"{" in text and _is_ours(json_edit.raw_value(text, noted.key), noted)


def without_key(text: bytes, noted: ChangedKey | None) -> bytes:
    """A key that the user has changed since is theirs, and stays."""
    if noted is None or not holds_our_value(text, noted):
        return text
    return _restored(text, noted.key, noted.before)


def without_hooks(text: bytes) -> bytes:
    for event in HOOK_EVENTS:
        for hook in reversed(_hooks_in(text, ("hooks", event))):
            group: json_edit.Key = ("hooks", event, hook.group)
            is_alone = json_edit.locate(text, (*group, "hooks", 1)) is None
            text = json_edit.remove(text, group if is_alone else (*group, "hooks", hook.position))
    return text


def without_empty_containers(text: bytes, record: ChangedFile) -> bytes | None:
    """Those that we made, the innermost first. None where the file itself was ours."""
    for container in sorted(record.containers, key=lambda container: len(container.key), reverse=True):
        if _is_empty(json_edit.raw_value(text, container.key)):
            text = _restored(text, container.key, container.before)
    if record.blank is not None and _is_empty(json_edit.raw_value(text, ())):
        return None if record.created else record.blank.encode()
    return text


def _restored(text: bytes, key: Key, before: str | None) -> bytes:
    return json_edit.remove(text, key) if before is None else json_edit.replace(text, key, before)


def _hooks_in(text: bytes, key: Key) -> list[OurHook]:
    return our_hooks(json.loads(json_edit.raw_value(text, key) or "[]"))


def _as_json(value: str | bool) -> str:
    return json.dumps(value, ensure_ascii=False)


def _is_ours(raw: str | None, noted: ChangedKey) -> bool:
    return raw is not None and json.loads(raw) in noted.ours


def _is_empty(raw: str | None) -> bool:
    return raw is not None and raw[0] in "[{" and not raw[1:-1].strip()
