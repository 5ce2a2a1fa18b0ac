"""The servers and models for which keep-warm has stopped, until the user switches it on again."""

import msgspec

from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home

VERSION = 1


class Pause(msgspec.Struct, frozen=True):
    server: str
    model: str
    reason: str

    @property
    def sentence(self) -> str:
        return (
            f"Keep-warm has stopped for {self.model} at {self.server}, since {self.reason}. "
            "`cachepin fix --keep-warm` tries it again."
        )


class _File(msgspec.Struct):
    version: int = VERSION
    pauses: list[Pause] = []


def load_pauses(home: Home) -> list[Pause]:
    return (load_json(home.paused_refreshes, _File, version=VERSION) or _File()).pauses


def save_pauses(home: Home, pauses: list[Pause]) -> None:
    save_json(home.paused_refreshes, _File(pauses=pauses))
