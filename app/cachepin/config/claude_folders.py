"""Claude Code's config folders. People keep several, for several accounts or servers."""

import os
import re
from pathlib import Path

from cachepin.config.configuration import configuration_or_defaults
from cachepin.config.paths import Home, claude_folder
from cachepin.messages import cowork

_SIGN_OF_A_COPY = re.compile(r"(?<![a-z])(bak|backups?|old|copy|orig)(?![a-z])", re.IGNORECASE)


def folders_to_read(home: Home) -> list[Path]:
    """Our own first. One that CLAUDE_CONFIG_DIR puts somewhere unusual stands apart from those at home."""
    added = _added(home)
    is_one_of_them = claude_folder() in added or claude_folder().parent in (Path.home(), Path.home() / ".config")
    at_home = [*_found(), *_cowork_folders()] if is_one_of_them else []
    return _distinct([claude_folder(), *added, *at_home])


def other_folders_to_fix(home: Home) -> list[Path]:
    """Whoever names a folder in CLAUDE_CONFIG_DIR means that one, and those that they have added."""
    is_the_default = claude_folder() == Path.home() / ".claude"
    return _distinct([claude_folder(), *_added(home), *(_found() if is_the_default else ())])[1:]


def _added(home: Home) -> list[Path]:
    names = configuration_or_defaults(home).claude_folders.split(os.pathsep)
    return [Path(name) for name in names if os.path.isdir(name)]  # noqa: PTH112


def _found() -> list[Path]:
    candidates = [*sorted(Path.home().glob(".claude*")), Path.home() / ".config" / "claude"]
    return [folder for folder in candidates if _is_in_use(folder) and not _SIGN_OF_A_COPY.search(folder.name)]


def _cowork_folders() -> list[Path]:
    """The desktop app sets these sessions up itself, so they are read, and never fixed."""
    local = _named_by("LOCALAPPDATA", "AppData/Local")
    parents = [
        Path.home() / "Library" / "Application Support",
        _named_by("XDG_CONFIG_HOME", ".config"),
        _named_by("APPDATA", "AppData/Roaming"),
        local / "Packages" / cowork.STORE_PACKAGE / "LocalCache" / "Roaming",
    ]
    candidates = [parent / "Claude" / cowork.SESSIONS_FOLDER for parent in parents]
    return list(filter(os.path.isdir, candidates))


def _named_by(variable: str, at_home: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / at_home)


def _is_in_use(folder: Path) -> bool:
    return os.path.isdir(folder / "projects")  # noqa: PTH112 (pathlib raises for a folder that cannot be read)


def _distinct(folders: list[Path]) -> list[Path]:
    by_real_path: dict[Path, Path] = {}
    for folder in folders:
        by_real_path.setdefault(folder.resolve(), folder)
    return list(by_real_path.values())
