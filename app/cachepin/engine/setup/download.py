"""Downloads a GGUF from Hugging Face, when the user asks for one."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from cachepin.config.windows_file_locks import replace_file
from cachepin.engine.setup.model_choice import ModelChoice, RemoteFile
from cachepin.errors import CachepinError

Progress = Callable[[int, int], object]
"""Takes the bytes done and the bytes in all. It may raise, to pause. The next download goes on from there."""


def download_model(name: str, folder: Path, progress: Progress) -> Path:
    """Returns the file to load. `name` is owner/repository, perhaps with /file.gguf or :quantisation."""
    # Not at the top, because the tray would then hold huggingface_hub in memory all day.
    from cachepin.engine.setup import hub

    choice = ModelChoice.parse(name)
    parts = choice.pick(hub.list_files(choice.repository))
    model_folder = folder / choice.repository
    total = sum(part.size for part in parts)
    in_earlier_parts = 0

    def report(in_this_part: int) -> None:
        progress(in_earlier_parts + in_this_part, total)

    for part in parts:
        target = model_folder / part.name
        if not _has_size(target, part.size):
            # Only a file that has been checked gets the real name.
            unfinished = target.with_suffix(".partial")
            hub.fetch_rest(part, unfinished, report)
            _check(part, unfinished)
            replace_file(unfinished, target)
        in_earlier_parts += part.size
    return model_folder / parts[0].name


def _has_size(path: Path, size: int) -> bool:
    return path.exists() and path.stat().st_size == size


def _check(file: RemoteFile, unfinished: Path) -> None:
    if not _is_intact(file, unfinished):
        unfinished.unlink()
        raise CachepinError(f"{file.name} arrived damaged, and was dropped. Start the download again.")


def _is_intact(file: RemoteFile, path: Path) -> bool:
    if not _has_size(path, file.size):
        return False
    if file.sha256 is None:
        return True
    with path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == file.sha256
