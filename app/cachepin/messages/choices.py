"""What a session has chosen for its next request, of the things that are part of the cache's key."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

import msgspec

from cachepin.messages.models import cache_rules, claude_model

FAST = "fast"
STANDARD = "standard"


class Setting(StrEnum):
    """The values are stored in the ledger."""

    MODEL = "model"
    EFFORT = "effort"
    SPEED = "speed"
    CLIENT = "client"


class Choice(msgspec.Struct, gc=False):
    session: str
    setting: str
    value: str
    time: float


class CacheKey(NamedTuple):
    """Of the call that last used a cache. An empty value is not known."""

    model: str
    requested_model: str
    effort: str
    speed: str
    client: str

    def fits(self, chosen: Mapping[str, str]) -> bool:
        """Whether a request with these settings would still find that cache."""
        model = chosen.get(Setting.MODEL)
        if model is not None and is_other_model(model, self.model) and is_other_model(model, self.requested_model):
            return False
        used = {Setting.SPEED: self.speed, Setting.CLIENT: self.client}
        if not cache_rules(self.model).survives_a_change_of_effort:
            used[Setting.EFFORT] = self.effort
        return all(chosen.get(setting, value) == value for setting, value in used.items() if value)


def is_other_model(chosen: str, used: str) -> bool:
    """However the two are spelled: "Opus 5" is "claude-opus-5[1m]"."""
    return (claude_model(chosen) or chosen) != (claude_model(used) or used)
