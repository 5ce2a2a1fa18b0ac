"""A plan's limits and the user's budgets: how much is used, at what pace, and by what."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cachepin.pricing import formatting
from cachepin.usage.report import SessionReport

NEARLY_USED = 0.9
_FAR_OVER = 1.1
_LONG_ENOUGH_FOR_A_PACE = 0.1
"""Of a window. Before that, one large request would set the pace."""
_WARNING_AHEAD = 0.2
"""Of a window: an hour of five, and a day and a half of a week."""
_NEXT_TO_NOTHING_LEFT = 0.98
_SHORT_STRETCH_SECONDS = 1800
"""Of work at an even pace: a tenth of five hours."""
_DAY = 86400


class Limit(NamedTuple):
    name: str
    used: float
    """A share."""
    seen: float
    """When it was so."""
    seconds: float
    """The length of its window."""
    resets: float | None
    budget_usd: float | None = None
    """None for a plan's limit."""

    @property
    def is_a_budget(self) -> bool:
        return self.budget_usd is not None

    @property
    def start(self) -> float:
        return (self.resets or self.seen) - self.seconds

    @property
    def used_at_the_reset(self) -> float | None:
        """If use goes on as it has on average in this window."""
        elapsed = (self.seen - self.start) / self.seconds
        if self.resets is None or not (elapsed >= _LONG_ENOUGH_FOR_A_PACE or (elapsed > 0 and self.used >= 0.5)):
            return None
        return self.used / elapsed

    @property
    def reached_at(self) -> float | None:
        """At that pace. None where the reset comes first."""
        expected = self.used_at_the_reset
        if expected is None or expected <= 1:
            return None
        return self.start + self.seconds / expected

    @property
    def deserves_a_warning(self) -> bool:
        is_near = self.reached_at is not None and self.reached_at - self.seen <= self.seconds * _WARNING_AHEAD
        return is_near or self.used >= NEARLY_USED

    @property
    def is_about_to_stop_work(self) -> bool:
        is_soon = (1 - self.used) * self.seconds <= _SHORT_STRETCH_SECONDS
        return not self.is_a_budget and (is_soon or self.used >= _NEXT_TO_NOTHING_LEFT)

    @property
    def sentence(self) -> str:
        return f"{self.state}. {self.pace}"

    @property
    def state(self) -> str:
        if self.budget_usd is not None:
            spent = formatting.dollars(self.used * self.budget_usd)
            return f"{self.name}: {spent} of {formatting.dollars(self.budget_usd)} used"
        reset = "" if self.resets is None else f", resets {when(self.resets, self.seen)}"
        return f"{self.name}: {self.used:.0%} used{reset}"

    @property
    def pace(self) -> str:
        if self.is_a_budget and self.used >= _FAR_OVER:
            return f"That is {self.used:,.1f} times the budget."
        if self.used >= 1:
            return "It is used up."
        if self.reached_at is not None:
            return f"At this pace it is reached {when(self.reached_at, self.seen)}."
        if self.used_at_the_reset is not None:
            return f"At this pace, {self.used_at_the_reset:.0%} will be used by the reset."
        return "It is too early to tell the pace."


def when(moment: float, now: float) -> str:
    if moment - now > 6 * _DAY:
        return time.strftime("on %d %b", time.localtime(moment))
    is_the_same_day = time.localtime(moment).tm_yday == time.localtime(now).tm_yday
    return time.strftime("at %H:%M" if is_the_same_day else "%a %H:%M", time.localtime(moment))


class Taker(NamedTuple):
    session: SessionReport
    share: float
    """Of a plan's whole limit, or of what was spent under a budget."""
    share_in_rebuilds: float


def takers(shares: Mapping[str, float], sessions: Sequence[SessionReport]) -> list[Taker]:
    """The largest first."""
    found = []
    for session in sessions:
        totals = session.totals
        share = shares.get(session.id)
        if share and totals.cost_usd:
            found.append(Taker(session, share, share * (totals.lost_usd or 0) / totals.cost_usd))
    return sorted(found, key=lambda taker: taker.share, reverse=True)
