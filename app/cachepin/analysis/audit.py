"""Judges an A/B test of the billing stamp."""

from statistics import fmean
from typing import Literal

import msgspec

from cachepin.messages.usage import Usage

Verdict = Literal["the stamp costs", "no difference", "inconclusive"]
CLEAR_GAP = 0.05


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
        cost = (usage.input or 0) + usage.read * 0.1 + (usage.creation or 0) * 1.25 + usage.creation_1h * 0.75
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
    ratios = {stamp: [trial.hit_ratio or 0 for trial in trials if trial.stamp == stamp] for stamp in (True, False)}
    if any(trial.hit_ratio is None for trial in trials) or not min(ratios[False]):
        return "inconclusive"  # the cache did not work even without the stamp
    if max(ratios[True]) + CLEAR_GAP <= min(ratios[False]):
        return "the stamp costs"
    spread = max(max(arm) - min(arm) for arm in ratios.values())
    alike = abs(fmean(ratios[True]) - fmean(ratios[False])) < CLEAR_GAP / 2 and spread < CLEAR_GAP
    return "no difference" if alike else "inconclusive"
