"""Judges an A/B test of the billing stamp."""

from enum import StrEnum
from statistics import fmean

import msgspec

from cachepin.messages.usage import Usage
from cachepin.pricing.rates import Rates

CLEAR_GAP = 0.05
"""Hit ratios that lie this far apart differ by more than their short prompts can explain."""
_RATES_IN_TOKENS = Rates.usual(input=1e6, output=0)


class Verdict(StrEnum):
    STAMP_COSTS = "the stamp costs"
    NO_DIFFERENCE = "no difference"
    INCONCLUSIVE = "inconclusive"


class Trial(msgspec.Struct, frozen=True):
    stamp: bool
    read: int | None
    creation: int | None
    hit_ratio: float | None
    equivalent_tokens: int | None
    """The input, counted as tokens at the full rate."""

    @classmethod
    def of(cls, stamp: bool, usage: Usage) -> "Trial":
        if usage.read is None or not usage.prompt:
            return cls(stamp, usage.read, usage.creation, None, None)
        cost = _RATES_IN_TOKENS.cost(
            uncached=usage.input or 0, read=usage.read, creation=usage.creation or 0, creation_1h=usage.creation_1h
        )
        return cls(stamp, usage.read, usage.creation, usage.read / usage.prompt, round(cost))


class Audit(msgspec.Struct, frozen=True, kw_only=True):
    version: int = 1
    time: float
    simulated: bool
    server: str
    verdict: Verdict
    sessions: list[Trial]


def judge(trials: list[Trial]) -> Verdict:
    """A difference needs every session with the stamp to do clearly worse than every one without."""
    stamped = [trial.hit_ratio or 0 for trial in trials if trial.stamp]
    unstamped = [trial.hit_ratio or 0 for trial in trials if not trial.stamp]
    if any(trial.hit_ratio is None for trial in trials) or min(unstamped) == 0:
        return Verdict.INCONCLUSIVE  # the cache did not work even without the stamp
    if max(stamped) + CLEAR_GAP <= min(unstamped):
        return Verdict.STAMP_COSTS
    are_steady = all(max(arm) - min(arm) < CLEAR_GAP for arm in (stamped, unstamped))
    are_alike = abs(fmean(stamped) - fmean(unstamped)) < CLEAR_GAP / 2
    return Verdict.NO_DIFFERENCE if are_steady and are_alike else Verdict.INCONCLUSIVE
