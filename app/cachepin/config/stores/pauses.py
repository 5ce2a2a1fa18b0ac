"""The servers and models for which an action has stopped: for a short while, or until the user says so."""

import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.savings.actions import ACTIONS
from cachepin.savings.actions.action import Action
from cachepin.savings.actions.refresh import REFRESH

VERSION = 1


class Pause(msgspec.Struct, frozen=True):
    server: str
    model: str
    reason: str
    since: float = 0
    until: float | None = None
    """None lasts until the user switches its action on again."""
    action: str = REFRESH.name

    @property
    def is_in_force(self) -> bool:
        return self.until is None or self.since <= time.time() < self.until

    @property
    def sentence(self) -> str:
        title = next((action.title for action in ACTIONS if action.name == self.action), self.action)
        if self.until is not None:
            return f"{title} is taking a short pause for {self.model} at {self.server}, since {self.reason}."
        return (
            f"{title} has stopped for {self.model} at {self.server}, since {self.reason}. "
            f"`cachepin fix --{self.action.replace('_', '-')}` tries it again."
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


def lift_pauses(home: Home, actions: Sequence[Action]) -> None:
    if not actions:
        return
    others = []
    with suppress(CachepinError):  # a file that cannot be read goes too
        others = [pause for pause in load_pauses(home) if pause.action not in [action.name for action in actions]]
    home.paused_refreshes.unlink(missing_ok=True)
    if others:
        save_pauses(home, others)
