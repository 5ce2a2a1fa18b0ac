"""The ways in which a user switches off Claude Code's own compaction. They then get none from us unasked.

This is for the plan. In a session the companion asks the client itself, which also knows its flags and variables.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from cachepin.claude_code.settings.combined import Settings
from cachepin.errors import BAD_JSON

_VARIABLES = ("DISABLE_AUTO_COMPACT", "DISABLE_COMPACT")
_SETTINGS = ("autoCompactEnabled", "idleCompaction")


class _Hook(msgspec.Struct):
    runs_unwaited: bool = msgspec.field(default=False, name="async")


class _HookGroup(msgspec.Struct):
    matcher: str = ""
    hooks: list[_Hook] = []

    @property
    def may_block(self) -> bool:
        return self.matcher.strip() != "manual" and not all(hook.runs_unwaited for hook in self.hooks)


class _Hooks(msgspec.Struct, rename="pascal"):
    pre_compact: list[_HookGroup] = []


def what_switches_compaction_off(settings: Settings) -> str | None:
    for name in _VARIABLES:
        if settings.is_on(name):
            return f"{name} is set"
    global_config = _global_config(settings.folder)
    switched_off_there = _switched_off_in(global_config)
    for name in _SETTINGS:
        found = settings.setting(name)
        if found and found.value is False:
            return f"{name} is false in {found.where}"
        if found is None and name in switched_off_there:
            return f"{name} is false in {global_config}"
    for file in settings.files:
        with suppress(msgspec.ValidationError):  # the client runs no such hook either
            if any(group.may_block for group in msgspec.convert(file.values.get("hooks", {}), _Hooks).pre_compact):
                return f"a PreCompact hook in {file.path} may block automatic compaction"
    return None


def _global_config(folder: Path) -> Path:
    within = folder / ".claude.json"
    return Path.home() / ".claude.json" if folder == Path.home() / ".claude" and not within.exists() else within


def _switched_off_in(global_config: Path) -> list[str]:
    with suppress(OSError, *BAD_JSON):
        # Only these values are decoded. The file also holds a login, and may be large.
        values = msgspec.json.decode(global_config.read_bytes(), type=dict[str, msgspec.Raw])
        return [name for name in _SETTINGS if name in values and msgspec.json.decode(values[name]) is False]
    return []
