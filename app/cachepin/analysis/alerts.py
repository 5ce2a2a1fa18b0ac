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


class Alert(NamedTuple):
    title: str
    text: str
    session: str


class Alerts:
    """At most one of each kind in ten minutes."""

    def __init__(self, started: float) -> None:
        self._told_up_to = started
        self._last = {"rebuild": -float(QUIET_SECONDS), "expiry": -float(QUIET_SECONDS)}

    def _may_tell(self, kind: str, now: float) -> bool:
        if may := now - self._last[kind] >= QUIET_SECONDS:
            self._last[kind] = now
        return may

    def about_rebuilds(self, rebuilds: Sequence[Rebuild], now: float) -> Alert | None:
        fresh = [rebuild for rebuild in rebuilds if rebuild.started > max(self._told_up_to, now - _FRESH_SECONDS)]
        self._told_up_to = max([self._told_up_to, *(rebuild.started for rebuild in fresh)])
        worst = max(fresh, key=lambda rebuild: rebuild.lost_tokens, default=None)
        if worst and worst.lost_tokens >= COSTLY_TOKENS and self._may_tell("rebuild", now):
            return Alert(
                f"{worst.cause.label}: {short_tokens(worst.lost_tokens)} tokens rebuilt",
                worst.sentence,
                worst.session,
            )
        return None

    def about_expiry(self, caches: Sequence[LiveCache], now: float) -> Alert | None:
        due = next((cache for cache in _large(caches) if 0 < cache.expires - now <= WARNING_SECONDS), None)
        if due and self._may_tell("expiry", now):
            text = f"Reply within {due.countdown(now)} to keep it, or it is written again."
            return Alert(f"A cache of {short_tokens(due.tokens)} tokens is about to expire", text, due.session)
        return None


def next_expiry_warning(caches: Sequence[LiveCache], now: float) -> float | None:
    """In how many seconds."""
    waits = (cache.expires - WARNING_SECONDS - now for cache in _large(caches))
    return min((wait for wait in waits if wait > 0), default=None)


def _large(caches: Sequence[LiveCache]) -> list[LiveCache]:
    return [cache for cache in caches if cache.agent == MAIN and cache.tokens >= COSTLY_TOKENS]
