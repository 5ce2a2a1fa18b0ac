"""Claude Code's settings at every level, combined as the client combines them."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cachepin.claude_code.settings.file import Level, SettingsFile
from cachepin.claude_code.settings.managed import managed_settings
from cachepin.config.paths import claude_folder
from cachepin.config.repositories import git_root
from cachepin.messages.versions import is_between

LOCAL_FILE = Path(".claude", "settings.local.json")
SHARED_FILE = Path(".claude", "settings.json")
_FIRST_CLIENT_TO_READ_THE_GIT_ROOT = "2.1.211"


@dataclass(frozen=True)
class Found:
    """A value, and the file that gives it. No file means the shell."""

    value: Any
    file: SettingsFile | None

    @property
    def where(self) -> str:
        return str(self.file.path) if self.file else "the shell"

    @property
    def managed(self) -> bool:
        return self.file is not None and self.file.level is Level.MANAGED

    @property
    def is_on(self) -> bool:
        return str(self.value).strip().lower() in ("1", "true", "yes", "on")

    @property
    def is_off(self) -> bool:
        return str(self.value).strip().lower() in ("0", "false", "no", "off")


@dataclass(frozen=True)
class Settings:
    files: tuple[SettingsFile, ...]
    """Strongest first. The user's own is always there."""
    shell: Mapping[str, str]

    @classmethod
    def read(
        cls,
        project: Path | None,
        shell: Mapping[str, str] = os.environ,
        *,
        folder: Path | None = None,
        client: str | None = None,
        user: str = "settings.json",
    ) -> "Settings":
        """`folder` is the client's own, and `client` its version. By default they are ours, and a current one."""
        user_file = (folder or claude_folder()) / user
        files = managed_settings()
        if project is not None:
            root = git_root(project) if _reads_the_git_root(client) else None
            if root is not None and root != project.resolve():
                files.append(SettingsFile.read(Level.GIT_ROOT, root / LOCAL_FILE))
            files.append(SettingsFile.read(Level.LOCAL, project / LOCAL_FILE))
            if (project / SHARED_FILE).resolve() != user_file.resolve():
                files.append(SettingsFile.read(Level.PROJECT, project / SHARED_FILE))
        files.append(SettingsFile.read(Level.USER, user_file))
        return cls(tuple(files), shell)

    @property
    def folder(self) -> Path:
        """The client's own."""
        return self.at(Level.USER).path.parent

    def at(self, level: Level) -> SettingsFile:
        return next(file for file in self.files if file.level is level)

    def variable(self, name: str) -> Found | None:
        """Settings beat the shell, and an empty value counts as none."""
        holder = next((file for file in self.files if name in file.env), None)
        value = holder.env[name] if holder else self.shell.get(name)
        return Found(value, holder) if value else None

    def is_on(self, name: str) -> bool:
        found = self.variable(name)
        return found is not None and found.is_on

    def is_off(self, name: str) -> bool:
        found = self.variable(name)
        return found is not None and found.is_off

    def setting(self, name: str) -> Found | None:
        return next((Found(file.values[name], file) for file in self.files if name in file.values), None)

    def environment(self) -> dict[str, str]:
        """The variables as the client has them."""
        environment = dict(self.shell)
        for file in reversed(self.files):
            environment |= file.env
        return environment


def what_disables_hooks(settings: Settings, place: str) -> str | None:
    """`place` is where ours come from: "hooks" in the settings, or the "skills" folder."""
    for name in ("disableAllHooks", "allowManagedHooksOnly", "strictPluginOnlyCustomization"):
        found = settings.setting(name)
        if found is None:
            continue
        lists_the_place = isinstance(found.value, list) and place in found.value
        if found.value is True or lists_the_place:
            return f"{name} is set in {found.where}"
    return None


def _reads_the_git_root(client: str | None) -> bool:
    if sys.platform == "win32":
        return False
    return client is None or is_between(client, _FIRST_CLIENT_TO_READ_THE_GIT_ROOT, "999")
