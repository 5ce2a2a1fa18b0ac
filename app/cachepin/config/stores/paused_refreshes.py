"""The servers and models for which keep-warm has stopped: for a short while, or until the user says so."""

import time

import msgspec

from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home

VERSION = 1


class Pause(msgspec.Struct, frozen=True):
    server: str
    model: str
    reason: str
    since: float = 0
    until: float | None = None
    """None lasts until the user switches keep-warm on again."""

    @property
    def is_in_force(self) -> bool:
        return self.until is None or self.since <= time.time() < self.until

    @property
    def sentence(self) -> str:
        if self.until is not None:
            return f"Keep-warm is taking a short pause for {self.model} at {self.server}, since {self.reason}."
        return (
            f"Keep-warm has stopped for {self.model} at {self.server}, since {self.reason}. "
            "`cachepin fix --keep-warm` tries it again."
        )


class _File(msgspec.Struct):
    version: int = VERSION
    pauses: list[Pause] = []


def load_pauses(home: Home) -> list[Pause]:
    """Those in force."""
    saved = load_json(home.paused_refreshes, _File, version=VERSION) or _File()
    return [pause for pause in saved.pauses if pause.is_in_force]


def save_pauses(home: Home, pauses: list[Pause]) -> None:
    save_json(home.paused_refreshes, _File(pauses=pauses))
