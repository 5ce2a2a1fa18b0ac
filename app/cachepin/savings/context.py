"""What a large context costs, and when a smaller one would pay back. All of it is an estimate."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import median
from typing import NamedTuple

from cachepin.messages.fingerprint import Shape
from cachepin.pricing.rates import Rates

SUMMARY_TOKENS = 5000
"""What a compaction is taken to write."""
REGAINED_TOKENS = 20_000
"""What an agent is taken to read again afterwards, since the summary has lost the files."""
_LARGEST_OPENING = 40_000
"""A first request above this has resumed a conversation, and says nothing of the fixed part."""
_RECENT_TURNS = 10


class Step(NamedTuple):
    """One request of a main conversation."""

    conversation: Hashable
    context: int
    read: int
    output: int
    rates: Rates | None
    lasts_an_hour: bool

    def writing(self, rates: Rates, tokens: int) -> float:
        return rates.cost(creation=tokens, creation_1h=tokens if self.lasts_an_hour else 0)


class ContextCost(NamedTuple):
    tokens: int
    peak: int
    turn_usd: float | None = None
    reading_usd: float | None = None
    """The part of a turn that goes to reading the context."""
    compacting_pays_after: int | None = None
    """Turns. None where it never would."""
    afresh_pays_after: int | None = None


def _opening(first: Step) -> int:
    return min(first.context, _LARGEST_OPENING)


def _cost_of_compacting(step: Step, rates: Rates, context: int) -> float:
    return rates.cost(read=context, output=SUMMARY_TOKENS) + step.writing(rates, SUMMARY_TOKENS + REGAINED_TOKENS)


def context_cost(steps: Sequence[Step]) -> ContextCost:
    """As things stand after the last step, with the cache alive."""
    last = steps[-1]
    peak = max(step.context for step in steps)
    rates = last.rates
    if rates is None:
        return ContextCost(last.context, peak)
    recent = steps[1:][-_RECENT_TURNS:]
    new = round(median(step.context - step.read for step in recent)) if recent else 0
    output = round(median(step.output for step in steps[-_RECENT_TURNS:]))
    reading = rates.cost(read=last.context)
    turn = reading + last.writing(rates, new) + rates.cost(output=output)

    def turns_to_pay(cost: float, context_after: int) -> int | None:
        saving = rates.cost(read=last.context - context_after)
        return math.ceil(cost / saving) if saving > 0 else None

    afresh = _opening(steps[0]) + REGAINED_TOKENS
    return ContextCost(
        tokens=last.context,
        peak=peak,
        turn_usd=turn,
        reading_usd=reading,
        compacting_pays_after=turns_to_pay(_cost_of_compacting(last, rates, last.context), afresh + SUMMARY_TOKENS),
        afresh_pays_after=turns_to_pay(last.writing(rates, afresh), afresh),
    )


def fixed_sizes(shape: Shape) -> dict[str, int]:
    """In bytes, by what the user would call each part."""
    sizes = defaultdict(int, {"System prompt": shape.system_size})
    for tool in shape.tools:
        is_from_a_server = tool.name.startswith("mcp__")
        sizes[f"MCP server {tool.name.split('__')[1]}" if is_from_a_server else "Built-in tools"] += tool.size
    return dict(sizes)
