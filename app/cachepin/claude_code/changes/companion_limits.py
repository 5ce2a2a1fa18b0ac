"""What keeps the companion from loading, or from doing all of its work."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from cachepin.claude_code.changes import companion
from cachepin.claude_code.settings import variables
from cachepin.claude_code.settings.combined import Settings, what_disables_hooks
from cachepin.claude_code.settings.file import Level, SettingsFile
from cachepin.claude_code.settings.managed import managed_settings
from cachepin.errors import BAD_JSON
from cachepin.messages.versions import is_between
from cachepin.savings.actions.compact import COMPACT
from cachepin.savings.actions.refresh import REFRESH

UNDER_A_GUARD = (
    "Under an organisation's guard the companion still reports usage and shows the cache's time left. It cannot fix "
    "requests in place, which `cachepin run -- claude` still does, and there is no keep-warm."
)
_WITHOUT_IT = "All else works as before."
_GUARDS_NAME = "cc-plugin-sec-default@builtin"
_ORGANISATIONS = ("team", "enterprise")


@dataclass(frozen=True)
class CompanionLimits:
    notes: list[str]
    can_be_installed: bool = True
    is_guarded: bool = False
    client_loads_it: bool = True
    client_refreshes: bool = True

    @property
    def may_keep_warm(self) -> bool:
        """Now, or once the client has been upgraded."""
        return self.can_be_installed and not self.is_guarded

    @property
    def keeps_warm_now(self) -> bool:
        return self.may_keep_warm and self.client_refreshes


def companion_limits(settings: Settings, client: str | None) -> CompanionLimits:
    """`client` is the version that the latest session had."""
    policies = _policies(settings)
    blocker = _what_blocks_it(settings, policies)
    if blocker:
        note = f"{blocker}, so the companion cannot load, and there is no keep-warm. {_WITHOUT_IT}"
        return CompanionLimits([note], can_be_installed=False)
    guard = _what_brings_the_guard(settings, policies)
    loads = client is None or is_between(client, companion.FIRST_CLIENT, "999")
    refreshes = client is None or is_between(client, REFRESH.first_client, "999")
    notes = []
    if not loads:
        notes.append(
            f"The companion needs Claude Code {companion.FIRST_CLIENT}, and keep-warm "
            f"{REFRESH.first_client}. Your latest session had {client}, which has neither. "
            f"{_WITHOUT_IT}"
        )
    elif not refreshes:
        notes.append(
            f"Keep-warm needs Claude Code {REFRESH.first_client}, and your latest session had "
            f"{client}. The rest of the companion works there."
        )
    if client and not is_between(client, COMPACT.first_client, "999"):
        notes.append(f"Compacting needs Claude Code {COMPACT.first_client}.")
    if guard:
        notes.append(f"Claude Code loads your organisation's guard, because of {guard}. {UNDER_A_GUARD}")
    return CompanionLimits(notes, is_guarded=guard is not None, client_loads_it=loads, client_refreshes=refreshes)


def _policies(settings: Settings) -> list[SettingsFile]:
    """Strongest first: the client's copy of what the organisation's server sets, then this machine's."""
    remote = SettingsFile.read(Level.MANAGED, settings.folder / "remote-settings.json")
    return [file for file in (remote, *managed_settings()) if file.values]


def _what_blocks_it(settings: Settings, policies: list[SettingsFile]) -> str | None:
    for policy in policies:
        values = policy.values
        option = _within(values, "pluginConfigs", _GUARDS_NAME, "options", "allowManagedModsOnly")
        if option is True or values.get("allowManagedModsOnly") is True:
            return f"allowManagedModsOnly is set in {policy.path}"
        if _names_the_skills_folder(values.get("blockedMarketplaces")):
            return f"blockedMarketplaces in {policy.path} lists skills-dir"
    strict = [policy for policy in policies if isinstance(policy.values.get("strictKnownMarketplaces"), list)]
    if strict and not any(_names_the_skills_folder(policy.values["strictKnownMarketplaces"]) for policy in strict):
        return f"strictKnownMarketplaces in {strict[0].path} does not list skills-dir"
    folder = companion.companion_folder(settings.folder)
    if companion.is_someone_elses(folder):
        return f"{folder} holds something else"
    return what_disables_hooks(settings, "skills")


def _names_the_skills_folder(sources: object) -> bool:
    return isinstance(sources, list) and any(_within(source, "source") == "skills-dir" for source in sources)


def _what_brings_the_guard(settings: Settings, policies: list[SettingsFile]) -> str | None:
    if policies:
        return f"the managed settings in {policies[0].path}"
    if any(map(settings.variable, variables.KEYS)):  # a key is used in place of the login
        return None
    kind = _kind_of_subscription(settings.folder)
    return f"your {kind.capitalize()} login" if kind in _ORGANISATIONS else None


def _kind_of_subscription(folder: Path) -> str:
    is_the_default_folder = folder == Path.home() / ".claude"
    places = [(folder / ".claude.json", "oauthAccount", "organizationType")]
    if is_the_default_folder:
        places.append((Path.home() / ".claude.json", "oauthAccount", "organizationType"))
    places.append((folder / ".credentials.json", "claudeAiOauth", "subscriptionType"))
    for path, section, name in places:
        with suppress(OSError, LookupError, *BAD_JSON):
            # Only this one value is decoded. The files also hold a login, and may be large.
            sections = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
            fields = msgspec.json.decode(sections[section], type=dict[str, msgspec.Raw])
            return msgspec.json.decode(fields[name], type=str).removeprefix("claude_")
    return ""


def _within(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
