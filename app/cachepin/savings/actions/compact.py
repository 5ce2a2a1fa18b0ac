"""Compaction: between two turns, while the cache is warm, the client replaces a large context by a summary.

The sizes are those of twelve real compactions in public sessions, rounded against us.
"""

from msgspec.structs import replace

from cachepin.savings.actions.action import Action, Aftermath
from cachepin.savings.learned import HORIZON, Learned
from cachepin.savings.state import State

OUTPUT_TOKENS = 8000
KEPT_TOKENS = 16_000
"""The context afterwards, above the session's first prompt."""
BEFORE_A_LAPSE = 0.75
"""Of the threshold. A cache that is about to expire would have to be written again, so a smaller context pays."""
_MOST_OUTPUT_TOKENS = 32_000
_UNCACHED_TOKENS = 2000
"""The last reply, and the client's instruction."""
_QUIET_SECONDS = 10
_NOTICE_SECONDS = 10
# What the agent then reads again, and how many more requests that takes: typically, and in the bad case.
_TYPICAL = (10_000, 6)
_BAD = (60_000, 12)
_OUTPUT_OF_A_REQUEST = 400
_FURTHER_REQUESTS = 50
"""That a large conversation is taken to make, if it goes on."""


def tokens_after(state: State) -> int:
    return min(state.tokens, state.first_prompt + KEPT_TOKENS)


def _due_in(state: State, learned: Learned) -> float | None:
    if not state.is_between_turns or learned.compact_above is None:
        return None
    if state.tokens > learned.compact_above:
        return state.reply_seconds + _QUIET_SECONDS - state.waited
    if state.tokens > learned.compact_above * BEFORE_A_LAPSE:
        return state.lifetime.refresh_after - state.age
    return None


def _cost(state: State) -> float:
    return state.rates.cost(uncached=_UNCACHED_TOKENS, read=state.tokens, output=OUTPUT_TOKENS)


def _aftermath(after: State, is_the_bad_case: bool) -> Aftermath:
    regained, requests = _BAD if is_the_bad_case else _TYPICAL
    usd = requests * after.rates.cost(read=after.tokens + regained, output=_OUTPUT_OF_A_REQUEST)
    return Aftermath(regained, usd, found=0 if is_the_bad_case else after.first_prompt)


def _after(state: State) -> State:
    return replace(state, tokens=tokens_after(state), readable=0, situation=None, age=0)


def whole_cost(state: State) -> float:
    """Typically, with all that follows from it."""
    after = _after(state)
    aftermath = _aftermath(after, is_the_bad_case=False)
    rewritten = max(0, after.tokens - aftermath.found) + aftermath.regained
    return _cost(state) + aftermath.usd + state.lifetime.cost_of_writing(state.rates, rewritten)


def tokens_saved(state: State) -> int:
    """On each later request, typically."""
    regained, _ = _TYPICAL
    return state.tokens - tokens_after(state) - regained


def _gain(state: State, learned: Learned) -> float:
    """Whether it is wanted is the threshold's to say, which the replay has tried. This ranks it beside a refresh."""
    assert state.situation is not None
    odds = learned.gaps.odds(state.situation)
    silent = odds.still_silent_at(state.waited)
    goes_on = (odds.gone_on_by(HORIZON) - odds.gone_on_by(state.waited)) / silent if silent > 0 else 0
    saved = tokens_saved(state)
    saving = _FURTHER_REQUESTS * state.rates.cost(read=saved)
    if state.age >= state.lifetime.refresh_after:
        saving += state.lifetime.cost_of_a_lapse(state.rates, max(0, saved))
    return goes_on * (saving - whole_cost(state) + _cost(state)) - _cost(state)


COMPACT = Action(
    name="compact",
    title="Compaction",
    first_client="2.1.350",  # before it, a resume brought back what our hook had replaced
    obstacle=lambda state: None,
    due_in=_due_in,
    gain=_gain,
    cost=_cost,
    most_output_tokens=_MOST_OUTPUT_TOKENS,
    after=_after,
    notice_seconds=_NOTICE_SECONDS,
    aftermath=_aftermath,
)
