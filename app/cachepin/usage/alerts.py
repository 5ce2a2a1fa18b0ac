"""Which events deserve a notification, and how seldom."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from cachepin.messages.caller import MAIN
from cachepin.messages.models import ONE_HOUR
from cachepin.pricing.formatting import dollars, short_tokens
from cachepin.usage.health import LiveCache
from cachepin.usage.limits import Limit
from cachepin.usage.rebuilds import Rebuild

COSTLY_TOKENS = 50_000
WARNING_SECONDS = 60
QUIET_SECONDS = 600
_FRESH_SECONDS = 300
"""An older rebuild comes from an import of history, and is no news."""
_LONGEST_TITLE = 40


class Topic(Enum):
    REBUILD = auto()
    EXPIRY = auto()
    """Of a cache that can still be kept warm."""
    LIMIT = auto()
    OUTAGE = auto()


class Alert(NamedTuple):
    title: str
    text: str
    session: str | None = None
    topic: Topic = Topic.REBUILD


class Alerts:
    """At most one about a rebuild and one about an expiry in ten minutes."""

    def __init__(self, started: float) -> None:
        self._told_up_to = started
        self._next_rebuild_alert = 0.0
        self._next_expiry_alert = 0.0
        self._limits_told: dict[tuple[str, bool], float] = {}
        """Until when, by name and by whether it was used up."""
        self._resets_told: dict[str, float] = {}
        """Until when, by session."""
        self._next_outage_alert = 0.0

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

    def about_expiry(self, caches: Sequence[LiveCache], titles: Mapping[str, str], now: float) -> Alert | None:
        """One that is due stays silent while a dearer one will expire before the next alert is allowed."""
        soon = [cache for cache in _large(caches) if now < cache.expires <= now + QUIET_SECONDS]
        if not soon or now < self._next_expiry_alert:
            return None
        cache = max(soon, key=lambda cache: (cache.lapse_usd or 0, cache.tokens))
        if cache.expires > now + WARNING_SECONDS:
            return None
        self._next_expiry_alert = now + QUIET_SECONDS
        name = titles.get(cache.session, cache.session)[:_LONGEST_TITLE]
        cost = "" if cache.lapse_usd is None else f", for {dollars(cache.lapse_usd)}"
        text = f"Reply within {cache.countdown(now)}, or {short_tokens(cache.tokens)} tokens are written again{cost}."
        if cache.has_companion:
            return Alert(
                f"The cache of “{name}” expires", f"{text} Click to keep it warm.", cache.session, Topic.EXPIRY
            )
        return Alert(f"The cache of “{name}” expires", text, cache.session)

    def about_limits(self, limits: Sequence[Limit], now: float) -> Alert | None:
        """In each window, once when a limit comes near, and once when it is reached."""
        for limit in limits:
            stage = (limit.name, limit.used >= 1)
            if limit.deserves_a_warning and now >= self._limits_told.get(stage, 0):
                self._limits_told[stage] = max(limit.resets or now + limit.seconds, now + QUIET_SECONDS)
                return Alert(limit.state, limit.pace, topic=Topic.LIMIT)
        return None

    def about_a_reset(self, session: str, title: str, text: str, resets: float, now: float) -> Alert | None:
        """Once for each session whose cache will not last until then."""
        if now < self._resets_told.get(session, 0):
            return None
        self._resets_told[session] = max(resets, now + QUIET_SECONDS)
        return Alert(f"The cache of “{title[:_LONGEST_TITLE]}” will not last", text, session, Topic.LIMIT)

    def about_an_outage(self, outage: str | None, now: float) -> Alert | None:
        """Once, however long it lasts."""
        if outage is None:
            return None
        is_new = now >= self._next_outage_alert
        self._next_outage_alert = now + ONE_HOUR
        return Alert("Requests are failing", outage, topic=Topic.OUTAGE) if is_new else None


def next_expiry_warning(caches: Sequence[LiveCache], now: float) -> float | None:
    """In how many seconds."""
    waits = (cache.expires - WARNING_SECONDS - now for cache in _large(caches))
    return min((wait for wait in waits if wait > 0), default=None)


def _large(caches: Sequence[LiveCache]) -> list[LiveCache]:
    return [cache for cache in caches if cache.agent == MAIN and cache.tokens >= COSTLY_TOKENS]
