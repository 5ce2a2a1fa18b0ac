"""The tools and skills that are sent whole for good: those that were used, and those that the user brought back."""

from collections.abc import Set

import msgspec

from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home

VERSION = 1
_NAME = "lean-prompt.json"


class _File(msgspec.Struct):
    version: int = VERSION
    whole: list[str] = []


def load_kept_whole(home: Home) -> set[str]:
    return set((load_json(home.root / _NAME, _File, version=VERSION) or _File()).whole)


def keep_whole(home: Home, names: Set[str]) -> set[str]:
    """Gives all that are kept."""
    from filelock import FileLock

    home.create()
    with FileLock(home.lock("lean-prompt")):
        kept = load_kept_whole(home)
        if not names <= kept:
            save_json(home.root / _NAME, _File(whole=sorted(kept | names)))
    return kept | names
