"""What a large context costs, and when a smaller one would pay back. All of it is an estimate."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from cachepin.messages.fingerprint import Shape
from cachepin.pricing.lifetimes import Lifetime
from cachepin.pricing.rates import Rates
from cachepin.savings.actions import compact
from cachepin.savings.state import State, first_prompt_of

_RECENT_TURNS = 10


class Request(NamedTuple):
    """Of a main conversation."""

    context: int
    read: int
    output: int
    rates: Rates | None
    lifetime: Lifetime


class ContextCost(NamedTuple):
    tokens: int
    peak: int
    turn_usd: float | None = None
    reading_usd: float | None = None
    """The part of a turn that goes to reading the context."""
    compacting_pays_after: int | None = None
    """Requests. None where it never would."""


def context_cost(requests: Sequence[Request]) -> ContextCost:
    """As things stand after the last one, with the cache alive."""
    last = requests[-1]
    peak = max(request.context for request in requests)
    rates = last.rates
    if rates is None:
        return ContextCost(last.context, peak)
    recent = requests[1:][-_RECENT_TURNS:]
    new = round(median(request.context - request.read for request in recent)) if recent else 0
    output = round(median(request.output for request in requests[-_RECENT_TURNS:]))
    reading = rates.cost(read=last.context)
    turn = reading + last.lifetime.cost_of_writing(rates, new) + rates.cost(output=output)
    state = State(
        tokens=last.context,
        readable=last.context,
        rates=rates,
        lifetime=last.lifetime,
        situation=None,
        waited=0,
        age=0,
        first_prompt=first_prompt_of(requests[0].context),
    )
    saving = rates.cost(read=compact.tokens_saved(state))
    pays_after = math.ceil(compact.whole_cost(state) / saving) if saving > 0 else None
    return ContextCost(last.context, peak, turn, reading, pays_after)


def fixed_sizes(shape: Shape) -> dict[str, int]:
    """In bytes, by what the user would call each part."""
    sizes = defaultdict(int, {"System prompt": shape.system_size})
    for tool in shape.tools:
        is_from_a_server = tool.name.startswith("mcp__")
        sizes[f"MCP server {tool.name.split('__')[1]}" if is_from_a_server else "Built-in tools"] += tool.size
    return dict(sizes)
