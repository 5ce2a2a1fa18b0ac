"""Finds the transcripts under a Claude Code folder."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class FileState(NamedTuple):
    size: int
    modified: int


def state_of(path: str) -> FileState | None:
    """A subagent's name may be written after its transcript, so that file's time counts too."""
    try:
        stat = os.stat(path)  # noqa: PTH116 (pathlib would double the time of a scan)
    except OSError:
        return None
    modified = stat.st_mtime_ns
    if f"{os.sep}agent-" in path:
        with suppress(OSError):
            modified = max(modified, os.stat(path.removesuffix("jsonl") + "meta.json").st_mtime_ns)  # noqa: PTH116
    return FileState(stat.st_size, modified)


def find_transcripts(claude: Path) -> dict[str, FileState]:
    found: dict[str, FileState] = {}
    walked = set()
    for folder, inner, names in os.walk(claude / "projects", followlinks=True):
        if (real := os.path.realpath(folder)) in walked:
            inner.clear()
            continue
        walked.add(real)
        paths = (f"{folder}{os.sep}{name}" for name in names if name.endswith(".jsonl") and not name.startswith("._"))
        found |= {path: state for path in paths if (state := state_of(path))}
    return found
