"""Installs the companion: a small mod that runs inside Claude Code, from a folder that the client loads by itself."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from cachepin.claude_code import hook
from cachepin.config.files import write_atomically
from cachepin.config.paths import Home, resource
from cachepin.config.windows_file_locks import delete_file
from cachepin.errors import BAD_JSON

FIRST_CLIENT = "2.1.333"
_MARKER = "cachepin.json"
_MANIFEST = Path(".claude-plugin", "plugin.json")
_ENTRY = Path("hooks", "register.ts")


class _Installation(msgspec.Struct):
    """Tells the companion where the service is. It also marks the folder as ours."""

    home: str
    identity: str
    start: list[str]
    made_the_skills_folder: bool
    version: int = 1


def companion_folder(claude: Path) -> Path:
    return claude / "skills" / "cachepin"


def is_installed(folder: Path) -> bool:
    return (folder / _MARKER).is_file()


def is_someone_elses(folder: Path) -> bool:
    return folder.exists() and not is_installed(folder) and any(folder.iterdir())


def _installation(folder: Path) -> _Installation | None:
    with suppress(OSError, *BAD_JSON):
        return msgspec.json.decode((folder / _MARKER).read_bytes(), type=_Installation)
    return None


def _hook_files(folder: Path) -> list[Path]:
    """Relative to the folder. Hidden files are no part of a release: one may be a draft that is being written."""
    return sorted(path.relative_to(folder) for path in folder.glob("hooks/**/[!.]*") if path.is_file())


def _wanted_files(home: Home, folder: Path) -> dict[Path, bytes]:
    """In the order of writing. The entry and the manifest come last, so that no session loads half a companion."""
    earlier = _installation(folder)
    made_the_skills_folder = earlier.made_the_skills_folder if earlier else not folder.parent.exists()
    program = [sys.executable]
    if not getattr(sys, "frozen", False):
        program += ["-I", "-S", hook.__file__]
    start = [*program, hook.START_FLAG, str(home.root), home.identity]
    files = {
        Path(_MARKER): msgspec.json.encode(_Installation(str(home.root), home.identity, start, made_the_skills_folder))
    }
    source = resource("companion")
    others = [name for name in _hook_files(source) if name != _ENTRY]
    for name in (*others, _ENTRY, _MANIFEST):
        files[name] = (source / name).read_bytes()
    return files


def _outdated_files(home: Home, folder: Path) -> dict[Path, bytes]:
    wanted = {folder / name: content for name, content in _wanted_files(home, folder).items()}
    return {path: content for path, content in wanted.items() if not path.is_file() or path.read_bytes() != content}


def _dropped_files(folder: Path) -> list[Path]:
    released = _hook_files(resource("companion"))
    return [folder / name for name in _hook_files(folder) if name not in released]


def is_current(home: Home, folder: Path) -> bool:
    return not _outdated_files(home, folder) and not _dropped_files(folder)


def install(home: Home, folder: Path) -> None:
    for path, content in _outdated_files(home, folder).items():
        write_atomically(path, content)
    for path in _dropped_files(folder):
        delete_file(path)
        with suppress(OSError):
            os.removedirs(path.parent)  # only those that are empty now


def renew(home: Home, folder: Path) -> None:
    """After an upgrade. One that another cachepin installed stays as it is."""
    installed = _installation(folder)
    if installed is not None and installed.identity == home.identity:
        install(home, folder)


def remove(folder: Path) -> bool:
    """Whether there was one. The marker goes last, so that a kill leaves a folder that is still known as ours."""
    if not is_installed(folder):
        return False
    installed = _installation(folder)
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        elif entry.name != _MARKER:
            delete_file(entry)
    delete_file(folder / _MARKER)
    folder.rmdir()
    if installed is not None and installed.made_the_skills_folder:
        with suppress(OSError):
            folder.parent.rmdir()
    return True
