"""A period's calls, and what they would have cost in each scenario."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from cachepin.messages.caller import MAIN
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.actions.refresh import REFRESH
from cachepin.savings.replay import Outcome, Scenario, Turn, replay

DAYS = 30
# With fewer requests or a smaller gain, the difference between two choices may be one long break.
FEWEST_REQUESTS = 200
SMALLEST_GAIN = 0.03
# A gain this large, over this many requests, is no single break either.
_LARGE_GAIN = 0.5
_FEWEST_REQUESTS_FOR_A_LARGE_GAIN = 8
_LARGE_SAVING_USD = 5


def is_a_clear_gain(requests: int, cost: float, saving: float) -> bool:
    if requests >= FEWEST_REQUESTS:
        return saving > 0 and saving >= cost * SMALLEST_GAIN
    return requests >= _FEWEST_REQUESTS_FOR_A_LARGE_GAIN and saving >= max(cost * _LARGE_GAIN, _LARGE_SAVING_USD)


class Group(StrEnum):
    """Each has a cache lifetime of its own."""

    MAIN = "main"
    SUBAGENTS = "subagents"

    @classmethod
    def of(cls, agent: str) -> "Group":
        return cls.MAIN if agent == MAIN else cls.SUBAGENTS

    @property
    def label(self) -> str:
        return "main conversations" if self is Group.MAIN else "subagents"


@dataclass
class GroupHistory:
    turns: Sequence[Turn] = ()
    current: Lifetime | None = None
    """The lifetime that the latest writes had."""
    was_kept_warm: bool = False
    until: float = math.inf
    usual: Lifetime | None = None
    """The one that most requests had."""
    _outcomes: dict[Scenario, Outcome] = field(default_factory=dict)

    @property
    def requests(self) -> int:
        return len(self.turns)

    def had(self, lifetime: Lifetime) -> bool:
        """At its end, or for most of it."""
        return lifetime in (self.current, self.usual)

    def outcome(self, scenario: Scenario) -> Outcome:
        if scenario not in self._outcomes:
            self._outcomes[scenario] = replay(self.turns, scenario, self.until)
        return self._outcomes[scenario]

    def cost(self, lifetime: Lifetime, *, warm: bool = False) -> float:
        return self.outcome(Scenario(lifetime, (REFRESH,) if warm else ())).input_cost_usd

    @property
    def better_lifetime(self) -> Lifetime | None:
        """Than the current one, with no action."""
        if self.current is None:
            return None
        cost = self.cost(self.current)
        return (
            self.current.other if is_a_clear_gain(self.requests, cost, cost - self.cost(self.current.other)) else None
        )


@dataclass(frozen=True)
class TokensOff:
    """What loading on demand would take off a request."""

    main: int = 0
    subagents: int = 0
    """One that runs in the background has none of the tools, but lists the skills."""
    by_upgrading: int = 0
    """The part of `main` that goes with the newer client that the step needs."""

    def of(self, group: Group) -> int:
        return self.main if group is Group.MAIN else self.subagents


@dataclass
class History:
    cost_usd: float = 0
    """All that the period cost."""
    groups: dict[Group, GroupHistory] = field(default_factory=lambda: {group: GroupHistory() for group in Group})
    tokens_off: TokensOff = field(default_factory=TokensOff)

    @property
    def requests(self) -> int:
        return sum(group.requests for group in self.groups.values())
