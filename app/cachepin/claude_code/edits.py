"""Puts our keys into one settings document, and takes them out again. Text in, text out."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cachepin.claude_code import json_edit
from cachepin.claude_code.hook_entry import EVENTS, hook_group, our_hooks
from cachepin.claude_code.undo_record import ChangedFile, ChangedKey, Container


@dataclass(frozen=True)
class Edit:
    """A string for a key. Under "hooks", the string is our hook's command."""

    path: Path
    key: tuple[str, ...]
    value: str
    effective_before: str = ""


def with_edit(text: bytes | None, edit: Edit, record: ChangedFile) -> bytes:
    """Notes in `record` what it takes to go back."""
    if text is None or b"{" not in text:
        record.created, record.blank = text is None, (text or b"").decode()
        text = (text or b"") + b"{}\n"
    if edit.key[0] == "hooks":
        return _with_hook(text, edit, record)
    current = json_edit.raw_value(text, edit.key)
    noted = next((noted for noted in record.keys if noted.key == edit.key), None)
    if noted is None or (current != noted.before and not _is_ours(current, noted)):
        record.keys = [other for other in record.keys if other is not noted]
        record.keys.append(noted := ChangedKey(edit.key, current, [], edit.effective_before))
    if edit.value not in noted.ours:
        noted.ours.append(edit.value)
    if current is not None:
        return json_edit.replace(text, edit.key, json.dumps(edit.value, ensure_ascii=False))
    return json_edit.add(_with_container(text, edit.key[:-1], {}, record), edit.key[:-1], edit.key[-1], edit.value)


def _with_hook(text: bytes, edit: Edit, record: ChangedFile) -> bytes:
    for group, index, _ in _hooks_in(text, edit.key):
        place: json_edit.Key = (*edit.key, group, "hooks", index, "command")
        return json_edit.replace(text, place, json.dumps(edit.value, ensure_ascii=False))
    return json_edit.add(_with_container(text, edit.key, [], record), edit.key, None, hook_group(edit.value))


def _with_container(text: bytes, key: tuple[str, ...], empty: object, record: ChangedFile) -> bytes:
    current = json_edit.raw_value(text, key)
    if current is None:
        text = json_edit.add(_with_container(text, key[:-1], {}, record), key[:-1], key[-1], empty)
    if (current is None or _is_empty(current)) and all(noted.key != key for noted in record.containers):
        record.containers.append(Container(key, current))
    return text


def without_our_keys(text: bytes, record: ChangedFile, only: Sequence[tuple[str, ...]] = ()) -> bytes | None:
    """A key that the user has changed since is theirs, and stays. None where the file itself was ours."""
    if b"{" not in text:
        return text
    for event in () if only else EVENTS:
        for group, index, _ in reversed(_hooks_in(text, ("hooks", event))):
            siblings = ("hooks", event, group, "hooks")
            alone = json_edit.locate(text, (*siblings, 1)) is None
            text = json_edit.remove(text, siblings[:-1] if alone else (*siblings, index))
    for noted in still_ours(text, record)[::-1]:
        if not only or noted.key in only:
            text = _restored(text, noted.key, noted.before)
    for container in sorted(record.containers, key=lambda container: -len(container.key)):
        if _is_empty(json_edit.raw_value(text, container.key)):
            text = _restored(text, container.key, container.before)
    if record.blank is not None and _is_empty(json_edit.raw_value(text, ())):
        return None if record.created else record.blank.encode()
    return text


def still_ours(text: bytes, record: ChangedFile) -> list[ChangedKey]:
    return [noted for noted in record.keys if b"{" in text and _is_ours(json_edit.raw_value(text, noted.key), noted)]


def _restored(text: bytes, key: tuple[str, ...], before: str | None) -> bytes:
    return json_edit.remove(text, key) if before is None else json_edit.replace(text, key, before)


def _hooks_in(text: bytes, key: tuple[str, ...]) -> list[tuple[int, int, str]]:
    return our_hooks(json.loads(json_edit.raw_value(text, key) or "[]"))


def _is_ours(raw: str | None, noted: ChangedKey) -> bool:
    return raw is not None and json.loads(raw) in noted.ours


def _is_empty(raw: str | None) -> bool:
    return raw is not None and raw[0] in "[{" and not raw[1:-1].strip()
