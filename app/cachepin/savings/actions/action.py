"""What every action provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from cachepin.savings.learned import Learned
from cachepin.savings.state import State


class Aftermath(NamedTuple):
    """What a conversation pays for a smaller context, if it goes on."""

    regained: int
    """Tokens that come back into the context."""
    usd: float
    found: int
    """The most that its next request finds in the cache."""


@dataclass(frozen=True)
class Action:
    """A request that we can order for one conversation."""

    name: str
    """That of its option, its step in the plan, and its orders."""
    title: str
    first_client: str
    obstacle: Callable[[State], str | None]
    """Why it cannot work in this conversation."""
    due_in: Callable[[State, Learned], float | None]
    """In how many seconds it is next to be weighed. None is never."""
    gain: Callable[[State, Learned], float | None]
    """What it is expected to save if it is taken now, in dollars. None where it is not wanted."""
    cost: Callable[[State], float]
    most_output_tokens: int
    after: Callable[[State], State]
    notice_seconds: float = 0
    """For how long the user is shown that it is coming."""
    aftermath: Callable[[State, bool], Aftermath] | None = None
    """For one that shortens the context: from the state after it, and whether this is the bad case."""
