"""What the same calls would have cost under another cache lifetime, and with some of the actions."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec

from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Rates
from cachepin.savings.actions import decide, next_decision_in
from cachepin.savings.actions.action import Action
from cachepin.savings.learned import EDGES, HORIZON, Gap, Gaps, Learned
from cachepin.savings.state import State

_NEARLY_FREE_READS = 0.011
"""Of the input rate. It is one user's fit of a subscription's meter, which counts a write as plain input."""


class Turn(msgspec.Struct, frozen=True, gc=False):
    """One request of the user's own."""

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
    doubtful: int = 0
    """The part of `shared` that the bad case does without."""
    fast: bool = False


class Scenario(NamedTuple):
    lifetime: Lifetime
    actions: tuple[Action, ...] = ()
    is_the_bad_case: bool = False
    reads_are_nearly_free: bool = False


class Taken(NamedTuple):
    action: Action
    before: State
    after: State


class Outcome(NamedTuple):
    hit_ratio: float | None
    """Of the user's own requests."""
    input_cost_usd: float
    """With all that the actions cost."""
    orders: Counter[str]
    orders_usd: dict[str, float]


class _Entry(msgspec.Struct, gc=False):
    """What a conversation's last request, and our actions since, left in the cache."""

    started: float
    warm_for: float = 0
    """Seconds from its start, for which actions keep its `protected` tokens alive."""
    protected: int = 0


class _Past:
    """Hands the actions each gap only once it has ended."""

    def __init__(self) -> None:
        self._gaps = Gaps()
        self._pending: list[tuple[float, Gap]] = []

    def will_see(self, started: float, gap: Gap) -> None:
        if gap.seconds >= EDGES[0]:
            heapq.heappush(self._pending, (started + min(gap.seconds, HORIZON), gap))

    def at(self, now: float) -> Gaps:
        while self._pending and self._pending[0][0] <= now:
            _, gap = heapq.heappop(self._pending)
            self._gaps.learn(gap)
        return self._gaps


def replay(
    turns: Iterable[Turn],
    scenario: Scenario,
    until: float = math.inf,
    note: Callable[[Turn, Taken], object] = lambda turn, taken: None,
) -> Outcome:
    """`turns` come in the order of time, and `until` is the present."""
    lifetime = scenario.lifetime
    seconds = lifetime.seconds
    past = _Past()
    entries: dict[Hashable, _Entry] = {}
    prompt_tokens = 0
    read_tokens = 0
    cost = 0.0
    orders = Counter[str]()
    orders_usd = defaultdict[str, float](float)
    for turn in turns:
        rates = _metered(turn.rates) if scenario.reads_are_nearly_free else turn.rates
        shared = turn.shared - turn.doubtful if scenario.is_the_bad_case else turn.shared
        read = _tokens_read(turn, shared, entries.get(turn.conversation), seconds)
        written = turn.cacheable - read
        hour_tokens = written if lifetime is Lifetime.LONG else 0
        cost += rates.cost(uncached=turn.uncached, read=read, creation=written, creation_1h=hour_tokens)
        prompt_tokens += turn.cacheable + turn.uncached
        read_tokens += read
        entry = entries[turn.conversation] = _Entry(turn.started)
        if not scenario.actions or turn.gap is None or turn.gap.seconds < EDGES[0]:
            continue
        silence = min(turn.gap.seconds, until - turn.started)
        learned = Learned(past.at(turn.started))
        for taken in _actions_in(silence, _state_after(turn, read, lifetime), learned, scenario.actions):
            orders[taken.action.name] += 1
            orders_usd[taken.action.name] += taken.action.cost(msgspec.structs.replace(taken.before, rates=rates))
            entry.warm_for = taken.after.waited + seconds
            entry.protected = taken.after.readable
            note(turn, taken)
        past.will_see(turn.started, turn.gap)
    hit_ratio = read_tokens / prompt_tokens if prompt_tokens else None
    return Outcome(hit_ratio, cost + sum(orders_usd.values()), orders, orders_usd)


@lru_cache(maxsize=256)
def _metered(rates: Rates) -> Rates:
    return Rates(rates.input, rates.input * _NEARLY_FREE_READS, rates.input, rates.input, rates.output)


def _tokens_read(turn: Turn, shared: int, before: _Entry | None, lifetime_seconds: int) -> int:
    if before is None or turn.started - before.started <= lifetime_seconds:
        return shared
    if turn.started - before.started <= before.warm_for:
        return max(turn.kept, min(shared, before.protected))
    return turn.kept


def _state_after(turn: Turn, read: int, lifetime: Lifetime) -> State:
    return State(
        tokens=turn.cacheable,
        readable=read if turn.in_mid_turn else turn.cacheable,
        rates=turn.rates,
        lifetime=lifetime,
        situation=turn.gap.situation if turn.gap else None,
        waited=0,
        age=0,
        fast=turn.fast,
    )


def _actions_in(silence: float, state: State, learned: Learned, actions: Sequence[Action]) -> Iterator[Taken]:
    """The clock moves from one decision to the next. No action is told how long the silence will be."""
    while True:
        wait = next_decision_in(state, learned, actions)
        if wait is None or state.waited + wait >= silence:
            return
        state = state.later(wait)
        decision = decide(state, learned, actions)
        if decision is not None:
            taken = Taken(decision.action, state, decision.action.after(state))
            yield taken
            state = taken.after
