"""How long a user's conversations stay silent, and how often they go on afterwards.

The defaults come from 350 sessions of callanjfox/kv-cache-tester (Callan Fox, WEKA; Apache-2.0).
`tests/benchmarks/keep_warm_policy.py --defaults` prints them.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cachepin.messages.waiting import Waiting

EDGES = (240, 300, 420, 600, 900, 1200, 1800, 2700, 3600, 5400, 7200, 10800, 14400, 28800)
"""Seconds. Gaps are counted between each two of these. A shorter one needs no refresh."""
HORIZON = EDGES[-1]
"""A conversation that is silent for longer is taken to be over."""
DEFAULTS_WEIGHT = 20
"""In each situation, the defaults count as this many of the user's own gaps."""
LARGE_PROMPT_TOKENS = 120_000
"""Conversations above this are more often left for good."""
BREAK_SECONDS = 300

# Of 1,000 gaps that reach the first edge, how many end between each two edges. The rest never end.
# By whether the prompt is large, and whether the conversation has had a break before.
_AFTER_A_TOOL_CALL = {
    (False, False): (101, 269, 84, 92, 25, 67, 59, 126, 8, 0, 8, 0, 0),
    (False, True): (109, 269, 93, 256, 34, 28, 41, 34, 3, 0, 0, 3, 0),
    (True, False): (136, 152, 76, 197, 30, 91, 61, 30, 0, 0, 0, 0, 0),
    (True, True): (122, 218, 64, 210, 43, 21, 40, 21, 8, 3, 0, 0, 3),
}
_AFTER_A_FINISHED_TURN = {
    (False, False): (67, 160, 109, 101, 134, 67, 34, 67, 42, 8, 17, 8, 17),
    (False, True): (80, 143, 103, 67, 62, 89, 76, 94, 27, 31, 4, 22, 13),
    (True, False): (81, 116, 70, 105, 23, 93, 105, 35, 0, 0, 35, 0, 0),
    (True, True): (61, 109, 90, 96, 77, 77, 48, 35, 35, 13, 6, 13, 22),
}
_SURVIVING_SHARES = {1200: 0.89, 2400: 0.84, 3600: 0.72, math.inf: 0.61}
_SURVIVING_SHARES_UNLESS_SHRUNK = {1200: 0.93, 2400: 0.87, 3600: 0.78, math.inf: 0.62}


class Situation(NamedTuple):
    """All that the policy knows about a gap when it begins."""

    waiting: Waiting
    is_large: bool
    had_a_break: bool

    @classmethod
    def of(cls, waiting: Waiting, prompt_tokens: int, longest_gap_before: float) -> "Situation":
        return cls(waiting, prompt_tokens > LARGE_PROMPT_TOKENS, longest_gap_before > BREAK_SECONDS)


class Gap(NamedTuple):
    situation: Situation
    seconds: float
    """From the start of one request to that of the next, or to the session's end. Infinite if neither came."""
    went_on: bool


def default_shares(situation: Situation) -> list[float]:
    table = _AFTER_A_FINISHED_TURN if situation.waiting is Waiting.USER else _AFTER_A_TOOL_CALL
    counts = table[situation.is_large, situation.had_a_break]
    # The data cannot tell a running tool from a prompt for permission. One that is known to be running does end.
    surely_ends = situation.waiting in (Waiting.RUNNING_TOOL, Waiting.SUBAGENT)
    total = sum(counts) if surely_ends else 1000
    return [count / total for count in counts]


def surviving_share(seconds: float) -> float:
    """Of a prompt, how much still begins the next one after such a gap. People also compact, rewind and resume."""
    return next(share for longest, share in _SURVIVING_SHARES.items() if seconds <= longest)


def surviving_share_unless_shrunk(seconds: float) -> float:
    """Afterwards, a compaction shows in the next prompt's size. What is left to guess is of the smaller prompt."""
    return next(share for longest, share in _SURVIVING_SHARES_UNLESS_SHRUNK.items() if seconds <= longest)


class Odds:
    """The gaps of one situation."""

    def __init__(self, defaults: Sequence[float]) -> None:
        self._total = float(DEFAULTS_WEIGHT)
        self._going_on = [share * DEFAULTS_WEIGHT for share in defaults]
        self._closed = [0.0 for _ in defaults]

    def learn(self, gap: Gap) -> None:
        if gap.seconds < EDGES[0]:
            return
        self._total += 1
        if gap.seconds < HORIZON:
            counts = self._going_on if gap.went_on else self._closed
            counts[bisect_right(EDGES, gap.seconds) - 1] += 1

    def gone_on_by(self, seconds: float) -> float:
        return _up_to(self._going_on, seconds)

    def still_silent_at(self, seconds: float) -> float:
        return self._total - _up_to(self._going_on, seconds) - _up_to(self._closed, seconds)


def _up_to(counts: list[float], seconds: float) -> float:
    """Gaps are taken to lie evenly between two edges."""
    index = bisect_right(EDGES, seconds) - 1
    if index < 0:
        return 0
    if index >= len(counts):
        return sum(counts)
    part = (seconds - EDGES[index]) / (EDGES[index + 1] - EDGES[index])
    return sum(counts[:index]) + counts[index] * part


class Gaps:
    def __init__(self, defaults: Callable[[Situation], Sequence[float]] = default_shares) -> None:
        self._defaults = defaults
        self._odds: dict[Situation, Odds] = {}

    def learn(self, gap: Gap) -> None:
        self.odds(gap.situation).learn(gap)
        if gap.situation.waiting is Waiting.TOOL:  # history cannot tell which of these two it was
            self.odds(gap.situation._replace(waiting=Waiting.PERMISSION)).learn(gap)
            if gap.seconds < HORIZON:
                self.odds(gap.situation._replace(waiting=Waiting.RUNNING_TOOL)).learn(gap)

    def odds(self, situation: Situation) -> Odds:
        if situation not in self._odds:
            self._odds[situation] = Odds(self._defaults(situation))
        return self._odds[situation]


class Learned(NamedTuple):
    """All that the actions know of the user."""

    gaps: Gaps
    compact_above: int | None = None
    """Tokens. None where no threshold pays."""
