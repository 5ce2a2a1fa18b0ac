"""The cheapest way through a break whose length the user has named."""

import math
import re
from typing import NamedTuple

from cachepin.pricing import formatting
from cachepin.savings.actions.action import Action
from cachepin.savings.actions.compact import COMPACT, whole_cost
from cachepin.savings.actions.refresh import REFRESH
from cachepin.service.companion.ordering import Ordering
from cachepin.service.companion.session_view import SessionView

LONGEST_SECONDS = 86400
_LENGTH = re.compile(r"(?:(\d{1,4}(?:\.\d{1,4})?) ?h(?:ours?|rs?)?)? ?(?:(\d{1,4}) ?m(?:in(?:ute)?s?)?)?")


class WayThrough(NamedTuple):
    action: Action | None
    """None where nothing is to be sent."""
    sentence: str


def seconds_in(length: str) -> float | None:
    """None for anything but a length such as 45m, 1h or 1h30m, of a day at most."""
    match = _LENGTH.fullmatch(length)
    seconds = float(match[1] or 0) * 3600 + int(match[2] or 0) * 60 if match else 0
    return seconds if 0 < seconds <= LONGEST_SECONDS else None


def way_through(view: SessionView, seconds: float, ordering: Ordering, *, may_compact: bool) -> WayThrough:
    state = view.state
    if view.has_expired or view.is_given_up:
        return WayThrough(None, "sends nothing, since there is no warm cache to keep.")
    if state.seconds_left >= seconds:
        return WayThrough(None, "sends nothing, since the cache lasts that long by itself.")
    interval = state.lifetime.refresh_after
    refreshes = math.ceil((seconds - max(0, interval - state.age)) / interval)
    costs = {REFRESH: refreshes * REFRESH.cost(state)}
    if may_compact:
        # After the break, the first prompt has expired as well.
        costs[COMPACT] = whole_cost(state) + state.lifetime.cost_of_a_lapse(state.rates, state.first_prompt)
    expiry = f"an expiry, which would rebuild {view.tokens}{view.price(state.cost_of_a_lapse)}"
    refusals = []
    for action, usd in sorted(costs.items(), key=lambda item: item[1]):
        if usd >= state.cost_of_a_lapse and view.cache.rates_at_most_tokens is not None:
            break
        before_the_last_usd = usd - REFRESH.cost(state) if action is REFRESH else 0
        refusal = ordering.refusal(action, view.report, view.cache, before_the_last_usd)
        if refusal is not None:
            refusals.append(refusal)
        elif action is REFRESH:
            requests = formatting.counted(refreshes, "small request") + view.price(usd)
            return WayThrough(REFRESH, f"keeps the cache warm with {requests}. That costs less than {expiry}.")
        else:
            return WayThrough(COMPACT, f"compacts now{view.price(usd)}. That costs less than {expiry}.")
    if refusals:
        return WayThrough(None, f"sends nothing, and the cache will expire. {' '.join(dict.fromkeys(refusals))}")
    return WayThrough(None, f"sends nothing, since the cheapest way is {expiry}.")
