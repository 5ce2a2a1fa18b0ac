"""Counters that never fall, from sums that can: calls merge, causes are revised, and prices are edited."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from cachepin.config.files import load_json, save_json
from cachepin.errors import CachepinError

VERSION = 1
_ROUNDING = 1e-9
"""Dollars that are added up in another order differ by less."""


class _Family(msgspec.Struct):
    """Both by label."""

    sums: dict[str, float] = {}
    """As the ledger last had them."""
    counts: dict[str, float] = {}


class _File(msgspec.Struct):
    version: int = VERSION
    families: dict[str, _Family] = {}


class Counters:
    """They are stored, since a restart that began at a lower sum would read as all of history happening again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = _File()
        self._has_changed = False
        with suppress(CachepinError, OSError):
            self._file = load_json(path, _File, version=VERSION) or self._file

    def follow(self, name: str, sums: Mapping[str, float]) -> dict[str, float]:
        """Together the counts rise by as much as the sums together have, so what moves to another label counts once."""
        family = self._file.families.setdefault(name, _Family())
        growth = sum(sums.values()) - sum(family.sums.values())
        for label, value in sums.items():
            rise = min(growth, value - family.sums.get(label, 0))
            if rise > _ROUNDING:
                family.counts[label] = family.counts.get(label, 0) + rise
                growth -= rise
        self._has_changed = self._has_changed or sums != family.sums
        family.sums = dict(sums)
        return {label: family.counts.get(label, 0) for label in sums}

    def save(self) -> None:
        if self._has_changed:
            with suppress(CachepinError, OSError):  # on a full disk they go on in memory
                save_json(self._path, self._file)
                self._has_changed = False
