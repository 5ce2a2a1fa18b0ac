"""The git repository that a folder belongs to."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_THE_CLIENTS_OWN_WORKTREE = re.compile(r"[/\\]\.claude[/\\]worktrees[/\\].*")


def git_root(project: Path) -> Path | None:
    """For a worktree, that of the main checkout. A home that is a repository does not count."""
    project = project.resolve()
    for folder in (project, *project.parents):
        with suppress(OSError):
            if (folder / ".git").exists():
                root = _main_checkout(folder)
                return None if root == Path.home().resolve() else root
    return None


def _main_checkout(checkout: Path) -> Path:
    link = checkout / ".git"
    if not link.is_file():
        return checkout
    with suppress(OSError, ValueError):
        git_folder = checkout / link.read_text("utf-8").removeprefix("gitdir:").strip()
        common = (git_folder / (git_folder / "commondir").read_text("utf-8").strip()).resolve()
        if common.name == ".git":
            return common.parent
    return checkout  # a submodule, or the worktree of a bare repository


def outside_its_worktree(directory: str) -> str:
    """By the name alone, which still works once the worktree is deleted."""
    return _THE_CLIENTS_OWN_WORKTREE.sub("", directory)


@lru_cache(maxsize=256)
def repository_of(directory: str) -> str | None:
    folder = Path(outside_its_worktree(directory))
    with suppress(OSError, ValueError, RuntimeError):
        root = git_root(folder) if folder.is_absolute() and folder.is_dir() else None
        return str(root) if root else None
    return None
