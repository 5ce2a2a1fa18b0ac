"""What a session shows: a quiet line about its cache, and the reason for holding a prompt."""

import math

from cachepin.pricing import formatting
from cachepin.service.companion.caches import Cache
from cachepin.usage.alerts import COSTLY_TOKENS


def session_line(cache: Cache, *, subscriber: bool) -> str:
    if cache.state.seconds_left <= 0:
        return f"cache lapsed · the next prompt rebuilds {_stake(cache, subscriber)}"
    minutes = math.floor(cache.state.seconds_left / 60)
    left = f"{minutes} min" if minutes else "under a minute"
    return f"cache warm for {left} · a lapse would rebuild {_stake(cache, subscriber)}"


def seconds_until_the_line_changes(cache: Cache) -> float | None:
    return cache.state.seconds_left % 60 + 0.1 if cache.state.seconds_left > 0 else None


def reason_to_hold(cache: Cache, *, subscriber: bool) -> str | None:
    if cache.state.seconds_left > 0 or cache.state.tokens < COSTLY_TOKENS:
        return None
    lapsed_for = formatting.duration(-cache.state.seconds_left)
    return (
        f"cachepin held this prompt once. The cache lapsed {lapsed_for} ago, so it would "
        f"rebuild {_stake(cache, subscriber)}. Send it again to go on. Cheaper ways: /clear starts afresh for almost "
        "nothing, and /compact pays for this history once more and makes every later turn smaller."
    )


def _stake(cache: Cache, subscriber: bool) -> str:
    tokens = f"{formatting.short_tokens(cache.state.tokens)} tokens"
    if subscriber or cache.cost_of_a_lapse is None:
        return tokens
    return f"{tokens} ({formatting.dollars(cache.cost_of_a_lapse)})"
