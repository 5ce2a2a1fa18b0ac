"""One conversation between two requests. The companion's reports and the ledger both build it."""

import msgspec

from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Rates
from cachepin.savings.learned import Situation

_LARGEST_FIRST_PROMPT = 80_000
_USUAL_FIRST_PROMPT = 40_000


def first_prompt_of(first_request: int) -> int:
    """One that is larger than any team's has resumed a conversation, and says nothing."""
    return first_request if first_request <= _LARGEST_FIRST_PROMPT else _USUAL_FIRST_PROMPT


class State(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    tokens: int
    """Its context, as its last request left it in the cache."""
    readable: int
    """What a request of ours would read of that. In mid-turn it finds only what the last request itself had read."""
    rates: Rates
    lifetime: Lifetime
    situation: Situation | None
    """None where no further request is to be expected on this prefix."""
    waited: float
    """Seconds since its last request began."""
    age: float
    """Seconds since that request, or one of ours, renewed the cache."""
    first_prompt: int = 0
    """The tokens that every request of it begins with."""
    reply_seconds: float = 0
    is_between_turns: bool = False
    """It is a user's own conversation, whose turn has ended, and no tool or subagent is at work."""
    fast: bool = False
    has_thinking_budget: bool = False

    @property
    def seconds_left(self) -> float:
        return self.lifetime.seconds - self.age

    @property
    def cost_of_a_lapse(self) -> float:
        return self.lifetime.cost_of_a_lapse(self.rates, self.tokens)

    def later(self, seconds: float) -> "State":
        return msgspec.structs.replace(self, waited=self.waited + seconds, age=self.age + seconds)
