"""Finds the transcripts under a Claude Code folder."""

import os
import stat
from contextlib import suppress
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

from cachepin.messages import cowork


class FileState(NamedTuple):
    size: int
    modified: int


class Search(NamedTuple):
    found: dict[str, FileState]
    unreadable: dict[str, str]
    """The cause, for each file or folder."""


def _is_utf8(path: str) -> bool:
    return path.isascii() or path == path.encode(errors="replace").decode()


def _state_of(path: str) -> FileState | None:
    """None for anything but a regular file: opening a pipe would wait for ever."""
    status = os.stat(path)  # noqa: PTH116 (pathlib would double the time of a scan)
    if not stat.S_ISREG(status.st_mode):
        return None
    modified = status.st_mtime_ns
    if f"{os.sep}agent-" in path:  # a subagent's name may be written after its transcript
        with suppress(OSError):
            modified = max(modified, os.stat(path.removesuffix("jsonl") + "meta.json").st_mtime_ns)  # noqa: PTH116
    return FileState(status.st_size, modified)


def state_of(path: str) -> FileState | None:
    """None where there is no transcript that can be read."""
    with suppress(OSError, ValueError):
        return _state_of(path) if _is_utf8(path) else None
    return None


def folder_to_watch(claude: Path) -> Path:
    return claude if claude.name == cowork.SESSIONS_FOLDER else claude / "projects"


def is_a_transcript(path: Path) -> bool:
    """Of a .jsonl file in a watched folder. Cowork keeps other files there too, such as an audit of its messages."""
    return cowork.SESSIONS_FOLDER not in path.parts or (".claude", "projects") in pairwise(path.parts)


def _project_folders(claude: Path) -> list[Path]:
    if claude.name != cowork.SESSIONS_FOLDER:
        return [claude / "projects"]
    return [projects for pattern in cowork.PROJECTS for projects in claude.glob(pattern)]


def find_transcripts(claude: Path) -> Search:
    search = Search({}, {})

    def note(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            search.unreadable[_shown(str(error.filename))] = error.strerror or str(error)

    walked = set()
    walks = (os.walk(projects, onerror=note, followlinks=True) for projects in _project_folders(claude))
    for folder, inner, names in chain.from_iterable(walks):
        real_folder = os.path.realpath(folder)
        if real_folder in walked:
            inner.clear()
            continue
        walked.add(real_folder)
        for name in names:
            if name.endswith(".jsonl") and not name.startswith("._"):  # macOS keeps attributes under that prefix
                try:
                    _add(f"{folder}{os.sep}{name}", search)
                except OSError as error:
                    note(error)
    return search


def _add(path: str, search: Search) -> None:
    if not _is_utf8(path):
        search.unreadable[_shown(path)] = "its name is not UTF-8"
        return
    state = _state_of(path)
    if state is not None:
        search.found[path] = state


def _shown(path: str) -> str:
    return path.encode(errors="replace").decode()
