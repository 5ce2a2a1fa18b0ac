"""One of Claude Code's settings files, read as strictly as the client reads it."""

import json
import os
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, NoReturn

from cachepin.config.windows_file_locks import patiently
from cachepin.errors import CachepinError

LARGEST_FILE = 16 * 2**20
HOOK_EVENTS = ("SessionStart", "UserPromptSubmit")
_TYPES = {"env": dict, "hooks": dict, "permissions": dict, "model": str, "disableAllHooks": bool}
_TYPE_WORDS = {dict: "an object", str: "a string", bool: "true or false"}
_WRITE_PERMISSIONS = 0o222


class Level(Enum):
    MANAGED = auto()
    COMMAND_LINE = auto()
    """Given to one launch with `--settings`."""
    GIT_ROOT = auto()
    """The local settings of the repository that the project lies in."""
    LOCAL = auto()
    PROJECT = auto()
    USER = auto()

    @property
    def is_in_a_project(self) -> bool:
        return self in (Level.GIT_ROOT, Level.LOCAL, Level.PROJECT)


class BrokenSettingsError(CachepinError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path} {cause}. Claude Code silently ignores the whole file until that is corrected.")


def read_bytes(path: Path) -> bytes | None:
    if not path.is_file():  # opening a pipe would wait for ever
        return None
    try:
        with patiently(lambda: path.open("rb")) as file:
            return file.read(LARGEST_FILE + 1)
    except FileNotFoundError:
        return None


def parse_settings(path: Path, content: bytes | None) -> dict[str, Any]:
    """A missing or blank file holds no settings."""
    if content and len(content) > LARGEST_FILE:
        raise CachepinError(f"{path} is larger than the 16 MB that cachepin reads of a settings file.")
    values = _parse_json(path, content or b"")
    if not isinstance(values, dict):
        raise BrokenSettingsError(path, "does not hold a JSON object")
    for name, kind in _TYPES.items():
        if name in values and not isinstance(values[name], kind):
            raise BrokenSettingsError(path, f'gives "{name}" a value that is not {_TYPE_WORDS[kind]}')
    for name in ("promptCacheTtl", "subagentPromptCacheTtl"):
        if values.get(name, "5m") not in ("5m", "1h"):
            raise BrokenSettingsError(path, f'gives "{name}" a value other than "5m" or "1h"')
    for event in HOOK_EVENTS:
        if not isinstance(values.get("hooks", {}).get(event, []), list):
            raise BrokenSettingsError(path, f'gives "hooks.{event}" a value that is not a list')
    return values


def _parse_json(path: Path, content: bytes) -> object:
    try:
        text = content.decode("utf-8-sig")
        return json.loads(text, parse_constant=_refuse_constant) if text.strip() else {}
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CachepinError(f"{path} is not UTF-8 (line {line}). Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise BrokenSettingsError(path, f"is not valid JSON: {_json_cause(error)}") from None
    except RecursionError:
        raise BrokenSettingsError(path, "is not valid JSON: it is nested too deeply") from None
    except ValueError as error:
        raise BrokenSettingsError(path, f"is not valid JSON: {error}") from None


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON value")


def _json_cause(error: json.JSONDecodeError) -> str:
    before = error.doc[: error.pos].rstrip()
    after = error.doc[error.pos :]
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

    @classmethod
    def parse(cls, level: Level, path: Path, content: bytes) -> "SettingsFile":
        try:
            return cls(level, path, parse_settings(path, content))
        except CachepinError as error:
            return cls(level, path, fault=str(error))

    @classmethod
    def of_ours(cls, path: Path) -> "SettingsFile":
        """One that we have edited, which is the user's own or a project's local one."""
        return cls.read(Level.LOCAL if path.name == "settings.local.json" else Level.USER, path)

    @property
    def env(self) -> dict[str, str]:
        variables = self.values.get("env", {})
        return {name: value if isinstance(value, str) else json.dumps(value) for name, value in variables.items()}

    @property
    def is_read_only(self) -> bool:
        if not self.path.exists():
            return False
        return not (self.path.stat().st_mode & _WRITE_PERMISSIONS and os.access(self.path, os.W_OK))
