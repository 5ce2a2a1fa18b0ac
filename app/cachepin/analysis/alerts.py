"""Which events deserve a notification, and how seldom."""

from collections.abc import Sequence
from typing import NamedTuple

from cachepin.analysis.health import LiveCache
from cachepin.analysis.rebuilds import Rebuild
from cachepin.analysis.words import short_tokens
from cachepin.messages.caller import MAIN

COSTLY_TOKENS = 50_000
WARNING_SECONDS = 60
QUIET_SECONDS = 600
_FRESH_SECONDS = 300
"""An older rebuild comes from an import of history, and is no news."""


class Alert(NamedTuple):
    title: str
    text: str
    session: str


class Alerts:
    """At most one of each kind in ten minutes."""

    def __init__(self, started: float) -> None:
        self._told_up_to = started
        self._next_rebuild_alert = 0.0
        self._next_expiry_alert = 0.0

    def about_rebuilds(self, rebuilds: Sequence[Rebuild], now: float) -> Alert | None:
        oldest = max(self._told_up_to, now - _FRESH_SECONDS)
        fresh = [rebuild for rebuild in rebuilds if rebuild.started > oldest]
        if not fresh:
            return None
        self._told_up_to = max(rebuild.started for rebuild in fresh)
        worst = max(fresh, key=lambda rebuild: rebuild.lost_tokens)
        if worst.lost_tokens < COSTLY_TOKENS or now < self._next_rebuild_alert:
            return None
        self._next_rebuild_alert = now + QUIET_SECONDS
        title = f"{worst.cause.label}: {short_tokens(worst.lost_tokens)} tokens rebuilt"
        return Alert(title, worst.sentence, worst.session)

    def about_expiry(self, caches: Sequence[LiveCache], now: float) -> Alert | None:
        due = [cache for cache in _large(caches) if now < cache.expires <= now + WARNING_SECONDS]
        if not due or now < self._next_expiry_alert:
            return None
        self._next_expiry_alert = now + QUIET_SECONDS
        cache = due[0]
        title = f"A cache of {short_tokens(cache.tokens)} tokens is about to expire"
        return Alert(title, f"Reply within {cache.countdown(now)} to keep it, or it is written again.", cache.session)


def next_expiry_warning(caches: Sequence[LiveCache], now: float) -> float | None:
    """In how many seconds."""
    waits = (cache.expires - WARNING_SECONDS - now for cache in _large(caches))
    return min((wait for wait in waits if wait > 0), default=None)


def _large(caches: Sequence[LiveCache]) -> list[LiveCache]:
    return [cache for cache in caches if cache.agent == MAIN and cache.tokens >= COSTLY_TOKENS]
