"""Keep-warm: a request of one token, which renews the cache shortly before it expires."""

from msgspec.structs import replace

from cachepin.savings.actions.action import Action
from cachepin.savings.learned import HORIZON, Learned, surviving_share
from cachepin.savings.state import State

_OWN_INPUT_TOKENS = 10
_OWN_OUTPUT_TOKENS = 1


def _obstacle(state: State) -> str | None:
    if state.fast:
        return "Claude Code drops fast mode from a refresh, which would then rebuild the cache"
    if state.has_thinking_budget:
        return "a refresh of one token cannot hold its budget for thinking"
    return None


def _due_in(state: State, learned: Learned) -> float:
    return state.lifetime.refresh_after - state.age


def _cost(state: State) -> float:
    uncached = state.tokens - state.readable + _OWN_INPUT_TOKENS
    return state.rates.cost(uncached=uncached, read=state.readable, output=_OWN_OUTPUT_TOKENS)


def _gain(state: State, learned: Learned) -> float | None:
    """It may pay only together with later ones, so this is the gain of the fewest that pay."""
    assert state.situation is not None
    odds = learned.gaps.odds(state.situation)
    seconds = state.lifetime.seconds
    interval = state.lifetime.refresh_after
    margin = seconds - interval
    cost = _cost(state)
    cost_of_a_lapse = state.lifetime.cost_of_a_lapse(state.rates, state.readable)
    waited = state.waited
    net = 0.0
    while waited < HORIZON:
        # Only a request that comes after the old expiry, and before the new one, gains from this refresh.
        gaining = odds.gone_on_by(waited + seconds) - odds.gone_on_by(waited + margin)
        net += gaining * surviving_share(waited + margin) * cost_of_a_lapse
        net -= odds.still_silent_at(waited) * cost
        if net > 0:
            return net / odds.still_silent_at(state.waited)
        waited += interval
    return None


REFRESH = Action(
    name="keep_warm",
    title="Keep-warm",
    first_client="2.1.339",
    obstacle=_obstacle,
    due_in=_due_in,
    gain=_gain,
    cost=_cost,
    most_output_tokens=_OWN_OUTPUT_TOKENS,
    after=lambda state: replace(state, age=0),
)
