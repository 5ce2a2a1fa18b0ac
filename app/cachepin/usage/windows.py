"""The windows of a plan that were seen, and which sessions used each."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cachepin.messages.failures import WindowName

_SAME_RESET_SECONDS = 3600
"""Sources round a reset differently, and two windows are at least five hours apart."""


class Sighting(NamedTuple):
    """What one session was told of a window."""

    seen: float
    session: str
    used: float
    resets: float | None


class CallCost(NamedTuple):
    started: float
    session: str
    usd: float


@dataclass
class Window:
    name: WindowName
    account: str
    resets: float | None
    sightings: list[Sighting]
    """In the order of time."""

    @property
    def used(self) -> float:
        return max(one.used for one in self.sightings)

    @property
    def reached_at(self) -> float | None:
        return next((one.seen for one in self.sightings if one.used >= 1), None)

    @property
    def end(self) -> float:
        """With no reset, its last sighting stands in."""
        return self.resets or self.sightings[-1].seen

    @property
    def start(self) -> float:
        return self.end - self.name.seconds

    def as_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "account": self.account,
            "resets_at": self.resets,
            "used": self.used,
            "reached_at": self.reached_at,
        }

    def holds(self, sighting: Sighting) -> bool:
        if self.resets and sighting.resets:
            return abs(self.resets - sighting.resets) <= _SAME_RESET_SECONDS
        if sighting.resets:
            return self.sightings[0].seen >= sighting.resets - self.name.seconds
        if self.resets:
            return sighting.seen < self.resets
        has_fallen = sighting.used < self.sightings[-1].used
        return not has_fallen and sighting.seen < self.sightings[0].seen + self.name.seconds


def windows_of(name: WindowName, account: str, sightings: Iterable[Sighting]) -> list[Window]:
    windows: list[Window] = []
    for sighting in sorted(sightings, key=lambda one: one.seen):
        # A session that has been idle may still tell of an earlier window.
        candidates = windows if sighting.resets else windows[-1:]
        window = next((window for window in reversed(candidates) if window.holds(sighting)), None)
        if window is None:
            windows.append(Window(name, account, sighting.resets, [sighting]))
        else:
            window.resets = window.resets or sighting.resets
            window.sightings.append(sighting)
    return windows


def shares_of(window: Window, calls: Sequence[CallCost]) -> dict[str, float]:
    """By session, as shares of the whole limit. The `calls` come in the order of time.

    Each rise goes to the calls that led up to it, by list price, so an idle session gets none of it.
    A rise with no calls before it is use elsewhere, and goes to nobody.
    """
    shares = defaultdict[str, float](float)
    pending = defaultdict[str, float](float)
    level = 0.0
    next_call = 0
    for sighting in window.sightings:
        while next_call < len(calls) and calls[next_call].started <= sighting.seen:
            pending[calls[next_call].session] += calls[next_call].usd
            next_call += 1
        if sighting.used <= level:
            pending.pop(sighting.session, None)  # it was told that its calls so far did not move the meter
            continue
        whole = sum(pending.values())
        for session, usd in pending.items():
            if usd:
                shares[session] += (sighting.used - level) * usd / whole
        pending.clear()
        level = sighting.used
    return shares
