"""A cache that will expire while its user waits for a limit to reset, and the cheaper way on."""

from collections.abc import Iterable
from typing import NamedTuple

from cachepin.pricing.formatting import share, short_tokens
from cachepin.savings.actions.compact import whole_cost
from cachepin.savings.state import State
from cachepin.usage.alerts import COSTLY_TOKENS
from cachepin.usage.limits import Limit, when


class BeforeReset(NamedTuple):
    sentence: str
    resets: float
    should_compact: bool


def expiry_before_reset(state: State, limits: Iterable[Limit], now: float) -> BeforeReset | None:
    """Keep-warm is no way on: once the limit is reached, its requests are refused too."""
    stopping = [limit for limit in limits if limit.is_about_to_stop_work and limit.resets]
    limit = max(stopping, key=lambda limit: limit.resets or 0, default=None)
    if limit is None or limit.resets is None or state.tokens < COSTLY_TOKENS:
        return None
    if not 0 < state.seconds_left < limit.resets - now:
        return None
    loss = f"expires before the reset {when(limit.resets, now)}, and {short_tokens(state.tokens)} tokens are rebuilt."
    if limit.used >= 1:
        way_on = "A new session then uses less, if you can do without this context."
        return BeforeReset(f"This cache {loss} {way_on}", limit.resets, should_compact=False)
    rebuilding = state.lifetime.cost_of_writing(state.rates, state.tokens)
    # After the wait, the first prompt has expired as well.
    compacting = whole_cost(state) + state.lifetime.cost_of_a_lapse(state.rates, state.first_prompt)
    should_compact = compacting < rebuilding
    way_on = "That is still cheaper than compacting."
    if should_compact:
        way_on = f"Compacting now uses about {share(1 - compacting / rebuilding)} less (an estimate)."
    return BeforeReset(f"If you reach the limit, this cache {loss} {way_on}", limit.resets, should_compact)
