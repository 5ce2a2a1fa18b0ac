"""What the same calls would have cost under another cache lifetime, and with some of the actions."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Rates
from cachepin.savings.actions import decide, next_decision_in
from cachepin.savings.actions.action import Action, Aftermath
from cachepin.savings.learned import EDGES, HORIZON, LARGE_PROMPT_TOKENS, Gap, Gaps, Learned
from cachepin.savings.state import State, first_prompt_of

_REALLY_COMPACTED = 0.6
"""A real context that falls below this share has been compacted or rewound, and ours is taken to be the same."""
_NEARLY_FREE_READS = 0.011
"""Of the input rate. It is one user's fit of a subscription's meter, which counts a write as plain input."""
_LEANEST = 0.45
"""The largest share of a first prompt that loading on demand has been seen to take off."""
# The share of its tokens that a lean prompt keeps off, and the extra requests for loading, for each request.
_TYPICAL_LEAN = (1, 0.002)
_BAD_LEAN = (0.5, 0.005)
_LOADED_TOKENS = 2000
_OUTPUT_OF_A_LOAD = 100
_NO_SUGGESTIONS_AFTER_ALL = 0.5
"""In the bad case, of what was taken for them. A recap after a break reads the context in the same way."""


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
    reply_seconds: float = 0
    ends_a_users_turn: bool = False
    suggestions: float = 0
    """The prompt suggestions that read its context. A share, where only their sum is known."""


class Scenario(NamedTuple):
    lifetime: Lifetime
    actions: tuple[Action, ...] = ()
    compact_above: int | None = None
    lean_tokens: int = 0
    """What loading on demand takes off a request."""
    has_suggestions: bool = True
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


class _Conversation(msgspec.Struct, gc=False):
    """As the replay has it after a request. It follows the real context's growth, and not its size."""

    first_prompt: int
    started: float = math.inf
    real_tokens: int = 0
    dropped: int = 0
    """How much smaller than the real context ours is."""
    warm_for: float = 0
    """Seconds from its start, for which actions keep its `protected` tokens alive."""
    protected: int = 0
    aftermath: Aftermath | None = None

    def tokens_read(self, turn: Turn, shared: int, lifetime_seconds: int) -> int:
        idle = turn.started - self.started
        kept = turn.kept
        if self.dropped or self.aftermath:
            shared = self._ours_of(shared)
            kept = self._ours_of(kept)
        if idle <= lifetime_seconds:
            return shared
        return max(kept, min(shared, self.protected)) if idle <= self.warm_for else kept

    def _ours_of(self, real_prefix: int) -> int:
        if self.aftermath:
            return min(real_prefix, self.aftermath.found)
        return max(real_prefix - self.dropped, min(real_prefix, self.first_prompt))

    def take(self, taken: Taken, is_the_bad_case: bool) -> None:
        self.warm_for = taken.after.waited + taken.after.lifetime.seconds
        self.protected = taken.after.readable
        if taken.action.aftermath:
            self.aftermath = taken.action.aftermath(taken.after, is_the_bad_case)
            self.dropped += taken.before.tokens - taken.after.tokens - self.aftermath.regained
            self.protected = self.aftermath.found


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
    acts_at_once_above = scenario.compact_above or math.inf
    past = _Past()
    conversations: dict[Hashable, _Conversation] = {}
    prompt_tokens = 0
    read_tokens = 0
    cost = 0.0
    orders = Counter[str]()
    orders_usd = defaultdict[str, float](float)
    for turn in turns:
        rates = _metered(turn.rates) if scenario.reads_are_nearly_free else turn.rates
        conversation = conversations.get(turn.conversation)
        if conversation is None:
            conversation = conversations[turn.conversation] = _Conversation(first_prompt_of(turn.cacheable))
        if turn.cacheable < conversation.real_tokens * _REALLY_COMPACTED:
            conversation.dropped = 0
        shared = turn.shared - turn.doubtful if scenario.is_the_bad_case else turn.shared
        read = conversation.tokens_read(turn, shared, seconds)
        tokens = max(turn.cacheable - conversation.dropped, read)
        written = tokens - read
        hour_tokens = written if lifetime is Lifetime.LONG else 0
        cost += rates.cost(uncached=turn.uncached, read=read, creation=written, creation_1h=hour_tokens)
        if conversation.aftermath:
            cost += conversation.aftermath.usd
        if scenario.lean_tokens:
            cost -= _saved_by_a_lean_prompt(scenario, rates, conversation.first_prompt, read, tokens)
        if turn.suggestions:
            cost += turn.suggestions * _share_of_suggestions(scenario) * rates.cost(read=tokens)
        prompt_tokens += tokens + turn.uncached
        read_tokens += read
        conversation.started = turn.started
        conversation.real_tokens = turn.cacheable
        conversation.warm_for = 0
        conversation.aftermath = None

        gap = turn.gap
        if not scenario.actions or gap is None:
            continue
        if gap.seconds < EDGES[0] and (turn.in_mid_turn or tokens <= acts_at_once_above):
            continue
        state = State(
            tokens=tokens,
            readable=read if turn.in_mid_turn else tokens,
            rates=turn.rates,
            lifetime=lifetime,
            situation=gap.situation._replace(is_large=tokens > LARGE_PROMPT_TOKENS),
            waited=0,
            age=0,
            first_prompt=conversation.first_prompt,
            reply_seconds=turn.reply_seconds,
            is_between_turns=turn.ends_a_users_turn,
            fast=turn.fast,
        )
        learned = Learned(past.at(turn.started), scenario.compact_above)
        for taken in _actions_in(min(gap.seconds, until - turn.started), state, learned, scenario.actions):
            orders[taken.action.name] += 1
            orders_usd[taken.action.name] += taken.action.cost(replace(taken.before, rates=rates))
            conversation.take(taken._replace(after=replace(taken.after, rates=rates)), scenario.is_the_bad_case)
            note(turn, taken)
        past.will_see(turn.started, gap)
    hit_ratio = read_tokens / prompt_tokens if prompt_tokens else None
    return Outcome(hit_ratio, cost + sum(orders_usd.values()), orders, orders_usd)


def _saved_by_a_lean_prompt(scenario: Scenario, rates: Rates, first_prompt: int, read: int, tokens: int) -> float:
    works, loads = _BAD_LEAN if scenario.is_the_bad_case else _TYPICAL_LEAN
    share = works * min(scenario.lean_tokens / first_prompt, _LEANEST)
    unread = round(share * min(read, first_prompt))
    unwritten = round(share * first_prompt) - unread
    saved = rates.cost(read=unread) + scenario.lifetime.cost_of_writing(rates, unwritten)
    load = rates.cost(read=tokens, output=_OUTPUT_OF_A_LOAD) + scenario.lifetime.cost_of_writing(rates, _LOADED_TOKENS)
    return saved - loads * load


def _share_of_suggestions(scenario: Scenario) -> float:
    if scenario.has_suggestions:
        return 1
    return _NO_SUGGESTIONS_AFTER_ALL if scenario.is_the_bad_case else 0


@lru_cache(maxsize=256)
def _metered(rates: Rates) -> Rates:
    return Rates(rates.input, rates.input * _NEARLY_FREE_READS, rates.input, rates.input, rates.output)


def _actions_in(silence: float, state: State, learned: Learned, actions: Sequence[Action]) -> Iterator[Taken]:
    """The clock moves from one decision to the next. No action is told how long the silence will be."""
    while True:
        wait = next_decision_in(state, learned, actions)
        if wait is None or state.waited + wait >= silence:
            return
        state = state.later(wait)
        decision = decide(state, learned, actions)
        if decision is not None and state.waited + decision.action.notice_seconds < silence:
            taken = Taken(decision.action, state, decision.action.after(state))
            yield taken
            state = taken.after
