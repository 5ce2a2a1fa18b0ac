"""What the same calls would have cost under each cache lifetime, with and without keep-warm."""

import heapq
from collections.abc import Hashable, Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

import msgspec

from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Rates
from cachepin.savings.keep_warm import Refresh, is_worth_it
from cachepin.savings.learned import EDGES, HORIZON, Gap, Gaps

# With fewer requests or a smaller gain, the difference between two choices may be one long break.
FEWEST_REQUESTS = 200
SMALLEST_GAIN = 0.03
# A gain this large, over this many requests, is no single break either.
_LARGE_GAIN = 0.5
_FEWEST_REQUESTS_FOR_A_LARGE_GAIN = 8
_LARGE_SAVING_USD = 5
DAYS = 30


def is_a_clear_gain(requests: int, cost: float, saving: float) -> bool:
    if requests >= FEWEST_REQUESTS:
        return saving > 0 and saving >= cost * SMALLEST_GAIN
    return requests >= _FEWEST_REQUESTS_FOR_A_LARGE_GAIN and saving >= max(cost * _LARGE_GAIN, _LARGE_SAVING_USD)


class Choice(StrEnum):
    SHORT = "5m"
    LONG = "1h"
    SHORT_AND_WARM = "5m+warm"
    LONG_AND_WARM = "1h+warm"

    @classmethod
    def of(cls, lifetime: Lifetime, *, warm: bool) -> "Choice":
        return cls(f"{lifetime}+warm" if warm else lifetime)

    @property
    def lifetime(self) -> Lifetime:
        return Lifetime(self.removesuffix("+warm"))

    @property
    def is_warm(self) -> bool:
        return self.endswith("+warm")


class Turn(NamedTuple):
    conversation: Hashable
    started: float
    cacheable: int
    shared: int
    """What the conversation's request before it supplies, if that entry is still there."""
    rates: Rates
    gap: Gap | None = None
    """The silence after it. None where the conversation was known to be over."""
    in_mid_turn: bool = False
    """Its reply called a tool."""
    uncached: int = 0
    kept: int = 0
    """What it reads even after a lapse: something else kept that alive."""


class Outcome(msgspec.Struct, frozen=True):
    hit_ratio: float | None
    """Of the user's own requests."""
    input_cost_usd: float
    """With that of the refreshes."""
    refreshes: int = 0
    refresh_usd: float = 0


class _Entry(NamedTuple):
    started: float
    warm_for: float = 0
    """Seconds from its start, for which refreshes keep its `protected` tokens alive."""
    protected: int = 0


class _Past:
    """Hands the policy each gap only once it has ended."""

    def __init__(self, gaps: Gaps) -> None:
        self._gaps = gaps
        self._pending: list[tuple[float, Gap]] = []

    def will_see(self, started: float, gap: Gap) -> None:
        heapq.heappush(self._pending, (started + min(gap.seconds, HORIZON), gap))

    def at(self, now: float) -> Gaps:
        while self._pending and self._pending[0][0] <= now:
            _, gap = heapq.heappop(self._pending)
            self._gaps.learn(gap)
        return self._gaps


def replay(turns: Iterable[Turn], choice: Choice, until: float = float("inf"), gaps: Gaps | None = None) -> Outcome:
    """`turns` come in the order of time, and `until` is the present. `gaps` are what is known before the first."""
    lifetime = choice.lifetime
    lifetime_seconds = lifetime.seconds
    is_warm = choice.is_warm
    past = _Past(gaps or Gaps())
    entries: dict[Hashable, _Entry] = {}
    prompt_tokens = 0
    read_tokens = 0
    cost = 0.0
    refreshes = 0
    refresh_cost = 0.0
    for turn in turns:
        read = _tokens_read(turn, entries.get(turn.conversation), lifetime_seconds)
        written = turn.cacheable - read
        cost += turn.rates.cost(
            uncached=turn.uncached, read=read, creation=written, creation_1h=written if lifetime is Lifetime.LONG else 0
        )
        prompt_tokens += turn.cacheable + turn.uncached
        read_tokens += read
        entries[turn.conversation] = _Entry(turn.started)
        if not is_warm or turn.gap is None or turn.gap.seconds < EDGES[0]:
            continue
        refresh = Refresh.after(read, written, in_mid_turn=turn.in_mid_turn, rates=turn.rates, lifetime=lifetime)
        silence = min(turn.gap.seconds, until - turn.started)
        count = _refreshes_sent(refresh, past.at(turn.started), turn.gap, silence)
        past.will_see(turn.started, turn.gap)
        refreshes += count
        refresh_cost += count * refresh.cost
        warm_for = count * lifetime.refresh_after + lifetime_seconds
        entries[turn.conversation] = _Entry(turn.started, warm_for, refresh.protected)
    hit_ratio = read_tokens / prompt_tokens if prompt_tokens else None
    return Outcome(hit_ratio, cost + refresh_cost, refreshes, refresh_cost)


def _tokens_read(turn: Turn, before: _Entry | None, lifetime_seconds: int) -> int:
    if before is None or turn.started - before.started <= lifetime_seconds:
        return turn.shared
    if turn.started - before.started <= before.warm_for:
        return max(turn.kept, min(turn.shared, before.protected))
    return turn.kept


def _refreshes_sent(refresh: Refresh, known: Gaps, gap: Gap, silence: float) -> int:
    """The policy is told what the agent waits for, and never for how long."""
    count = 0
    waited = refresh.lifetime.refresh_after
    while waited < silence and is_worth_it(refresh, known.odds(gap.situation), waited):
        count += 1
        waited += refresh.lifetime.refresh_after
    return count


class WhatIf(msgspec.Struct, frozen=True):
    requests: int
    current: Lifetime | None
    """The lifetime that the latest writes had."""
    outcomes: dict[Choice, Outcome]
    was_kept_warm: bool = False

    def cost(self, lifetime: Lifetime, *, warm: bool = False) -> float:
        return self.outcomes[Choice.of(lifetime, warm=warm)].input_cost_usd

    def gain_over(self, current: Lifetime) -> float:
        """The share of the input cost that the other lifetime would have saved; below zero where it costs more."""
        return 1 - self.cost(current.other) / self.cost(current) if self.cost(current) else 0

    def better_than(self, current: Lifetime | None) -> Lifetime | None:
        if current is None:
            return None
        saving = self.cost(current) - self.cost(current.other)
        return current.other if is_a_clear_gain(self.requests, self.cost(current), saving) else None

    @property
    def best(self) -> Choice | None:
        """The cheapest of the four. Of equals, the one that sends no refresh."""
        if not self.requests:
            return None
        return min(Choice, key=lambda choice: self.outcomes[choice].input_cost_usd)


class Replays(NamedTuple):
    main: WhatIf
    subagents: WhatIf


def what_if(
    turns: Sequence[Turn], current: Lifetime | None, now: float = float("inf"), *, was_kept_warm: bool = False
) -> WhatIf:
    return WhatIf(len(turns), current, {choice: replay(turns, choice, now) for choice in Choice}, was_kept_warm)
