"""The ways in which a user switches off Claude Code's own compaction. They then get none from us unasked."""

from cachepin.claude_code.settings.combined import Settings

_VARIABLES = ("DISABLE_AUTO_COMPACT", "DISABLE_COMPACT")
_SETTINGS = ("autoCompactEnabled", "idleCompaction")


def what_switches_compaction_off(settings: Settings) -> str | None:
    for name in _VARIABLES:
        if settings.is_on(name):
            return f"{name} is set"
    for name in _SETTINGS:
        found = settings.setting(name)
        if found and found.value is False:
            return f"{name} is false in {found.where}"
    return None
