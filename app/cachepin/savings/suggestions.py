"""The few things to do that are worth most in a history."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from cachepin.diagnosis.causes import Cause
from cachepin.pricing import formatting
from cachepin.savings.context import LARGE_CONTEXT_TOKENS
from cachepin.savings.remedies import Remedy

_SMALLEST_GAIN_USD = 0.01


class Means(Enum):
    """What a suggestion's button does."""

    THE_FIX = auto()
    KEEP_WARM = auto()
    SEE_THE_REBUILDS = auto()
    SEE_THE_SESSIONS = auto()


class Suggestion(NamedTuple):
    title: str
    text: str
    gain: str
    usd: float | None
    means: Means
    cause: Cause | None = None


def suggest(remedies: Sequence[Remedy], gain_of_compacting: float) -> list[Suggestion]:
    """The largest gain first. Those with no price follow, in the order of their loss."""
    found = [_from_a_remedy(remedy) for remedy in remedies if remedy.advice.avoidable and remedy.saving_usd != 0]
    if gain_of_compacting >= _SMALLEST_GAIN_USD:
        found.append(
            Suggestion(
                title=f"Compact at {formatting.short_tokens(LARGE_CONTEXT_TOKENS)} tokens",
                text="Every turn reads the whole context again. Run /compact, or /clear between tasks.",
                gain=f"about {formatting.dollars(gain_of_compacting)}, estimated",
                usd=gain_of_compacting,
                means=Means.SEE_THE_SESSIONS,
            )
        )
    return sorted(found, key=lambda suggestion: suggestion.usd or 0, reverse=True)


def _from_a_remedy(remedy: Remedy) -> Suggestion:
    lost = remedy.lost
    choice = remedy.choice
    if choice is not None:
        who = "subagents'" if remedy.is_for_subagents else "conversations'"
        title = f"Keep {who} caches {'warm' if choice.is_warm else f'for {choice.lifetime.label}'}"
        gain = f"{formatting.dollars(remedy.saving_usd)}, simulated"
        means = Means.KEEP_WARM if choice.is_warm else Means.THE_FIX
        return Suggestion(title, remedy.saving, gain, remedy.saving_usd, means, lost.cause)
    amount = (
        lost.cost
        if lost.usd is not None or lost.seconds is not None
        else f"{formatting.short_tokens(lost.tokens)} tokens"
    )
    means = Means.THE_FIX if remedy.advice.by_the_click else Means.SEE_THE_REBUILDS
    title = f"Avoid: {lost.cause.label.lower()}"
    return Suggestion(title, remedy.advice.text, f"up to {amount}", remedy.saving_usd, means, lost.cause)
