"""Reads Claude Code's settings at every level, as the client does."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NoReturn

from cachepin.config.paths import claude_folder
from cachepin.errors import CachepinError

Level = Literal["managed", "local", "project", "user"]
LARGEST_FILE = 16 * 2**20
_TYPES = {"env": dict, "hooks": dict, "permissions": dict, "model": str, "disableAllHooks": bool}
_TYPE_WORDS = {dict: "an object", str: "a string", bool: "true or false"}


class BrokenSettingsError(CachepinError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path} {cause}. Claude Code silently ignores the whole file until that is corrected.")


def read_bytes(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(LARGEST_FILE + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None


def parse_settings(path: Path, content: bytes | None) -> dict[str, Any]:
    """A missing or blank file holds no settings."""
    if content and len(content) > LARGEST_FILE:
        raise CachepinError(f"{path} is larger than the 16 MB that cachepin reads of a settings file.")
    try:
        text = (content or b"").decode("utf-8-sig")
        values = json.loads(text, parse_constant=_refuse_constant) if text.strip() else {}
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CachepinError(f"{path} is not UTF-8 (line {line}). Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise BrokenSettingsError(path, f"is not valid JSON: {_json_cause(error)}") from None
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        raise BrokenSettingsError(path, f"is not valid JSON: {cause}") from None
    if not isinstance(values, dict):
        raise BrokenSettingsError(path, "does not hold a JSON object")
    for name, kind in _TYPES.items():
        if name in values and not isinstance(values[name], kind):
            raise BrokenSettingsError(path, f'gives "{name}" a value that is not {_TYPE_WORDS[kind]}')
    for name in ("promptCacheTtl", "subagentPromptCacheTtl"):
        if values.get(name, "5m") not in ("5m", "1h"):
            raise BrokenSettingsError(path, f'gives "{name}" a value other than "5m" or "1h"')
    for event in ("SessionStart", "UserPromptSubmit"):
        if not isinstance(values.get("hooks", {}).get(event, []), list):
            raise BrokenSettingsError(path, f'gives "hooks.{event}" a value that is not a list')
    return values


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON value")


def _json_cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*", "#")):
        return f"line {error.lineno} has a comment"
    if before.endswith(",") and after.startswith(("}", "]")):
        line = before.count("\n") + 1
        return f"line {line} has a trailing comma"
    return f"line {error.lineno}, column {error.colno}: {error.msg[0].lower()}{error.msg[1:]}"


@dataclass(frozen=True)
class SettingsFile:
    level: Level
    path: Path
    values: dict[str, Any] = field(default_factory=dict)
    fault: str | None = None

    @classmethod
    def read(cls, level: Level, path: Path) -> "SettingsFile":
        try:
            return cls(level, path, parse_settings(path, read_bytes(path)))
        except CachepinError as error:
            return cls(level, path, fault=str(error))
        except OSError as error:
            return cls(level, path, fault=f"{path} cannot be read: {error.strerror}.")

    @property
    def env(self) -> dict[str, str]:
        items = self.values.get("env", {}).items()
        return {name: value if isinstance(value, str) else json.dumps(value) for name, value in items}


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
        return self.file is not None and self.file.level == "managed"

    @property
    def is_on(self) -> bool:
        return str(self.value).strip().lower() in ("1", "true", "yes", "on")

    @property
    def is_off(self) -> bool:
        return str(self.value).strip().lower() in ("0", "false", "no", "off")


@dataclass(frozen=True)
class Settings:
    files: tuple[SettingsFile, ...]
    """Strongest first. The user's own is always there, and last."""
    shell: Mapping[str, str]

    @classmethod
    def read(cls, project: Path | None, shell: Mapping[str, str] = os.environ) -> "Settings":
        managed, user = _managed_folder(), claude_folder() / "settings.json"
        drop_ins = sorted((managed / "managed-settings.d").glob("*.json"), reverse=True)
        levels: list[tuple[Level, Path]] = [
            ("managed", path) for path in (*drop_ins, managed / "managed-settings.json")
        ]
        if project is not None:
            levels.append(("local", project / ".claude" / "settings.local.json"))
            if (shared := project / ".claude" / "settings.json").resolve() != user.resolve():
                levels.append(("project", shared))
        return cls(tuple(SettingsFile.read(*level) for level in (*levels, ("user", user))), shell)

    def at(self, level: Level) -> SettingsFile:
        return next(file for file in self.files if file.level == level)

    def variable(self, name: str) -> Found | None:
        """Settings beat the shell, and an empty value counts as none."""
        holders = [Found(file.env[name], file) for file in self.files if name in file.env]
        found = holders[0] if holders else Found(self.shell.get(name), None)
        return found if found.value else None

    def setting(self, name: str) -> Found | None:
        return next((Found(file.values[name], file) for file in self.files if name in file.values), None)


def network_environment() -> dict[str, str]:
    """Our own variables under those of the user's settings, where a company's proxy and CA often stand."""
    environment = dict(os.environ)
    for file in reversed(Settings.read(None).files):
        for name, value in file.env.items():
            environment.pop(name.lower(), None)
            environment[name] = value
    return environment


def _managed_folder() -> Path:
    by_platform = {"darwin": "/Library/Application Support/ClaudeCode", "win32": r"C:\Program Files\ClaudeCode"}
    return Path(os.environ.get("CACHEPIN_MANAGED_SETTINGS_DIR") or by_platform.get(sys.platform, "/etc/claude-code"))
