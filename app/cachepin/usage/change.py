"""The cost of a request in one period against that in another.

The requests of a session share its context and its model, so it is the sessions that count as evidence.
"""

import math
from collections.abc import Sequence
from enum import StrEnum
from statistics import NormalDist, variance
from typing import NamedTuple

import msgspec

FEWEST_SESSIONS = 5
FEWEST_REQUESTS = 50
"""Both on each side."""
_NORMAL_QUANTILE = NormalDist().inv_cdf(0.975)
_LEAST_ERROR = 0.01
"""Sessions that are all alike do not make a difference of a cent a change."""


class SessionCost(NamedTuple):
    usd: float
    requests: int


class Verdict(StrEnum):
    """The values are offered to scripts."""

    LESS = "less"
    MORE = "more"
    UNCLEAR = "unclear"


class Change(msgspec.Struct, frozen=True):
    ratio: float | None = None
    """None where a side has no priced request."""
    low: float | None = None
    high: float | None = None
    """A 95% interval. None where there is too little to draw one from."""
    verdict: Verdict = Verdict.UNCLEAR


def change_between(before: Sequence[SessionCost], after: Sequence[SessionCost]) -> Change:
    earlier = _whole(before)
    later = _whole(after)
    if not all((*earlier, *later)):
        return Change()
    ratio = (later.usd / later.requests) / (earlier.usd / earlier.requests)
    fewer, more = sorted((_at_work(before), _at_work(after)), key=len)
    if len(fewer) < FEWEST_SESSIONS or min(earlier.requests, later.requests) < FEWEST_REQUESTS:
        return Change(ratio)
    # A few sessions often lack the rare dear one, and then look steadier than they are.
    of_more = _variance(more)
    of_fewer = max(_variance(fewer), of_more * len(more) / len(fewer))
    margin = _t_quantile(len(fewer) - 1) * max(math.sqrt(of_more + of_fewer), _LEAST_ERROR)
    low = ratio * math.exp(-margin)
    high = ratio * math.exp(margin)
    if high < 1:
        return Change(ratio, low, high, Verdict.LESS)
    return Change(ratio, low, high, Verdict.MORE if low > 1 else Verdict.UNCLEAR)


def _whole(sessions: Sequence[SessionCost]) -> SessionCost:
    return SessionCost(sum(one.usd for one in sessions), sum(one.requests for one in sessions))


def _at_work(sessions: Sequence[SessionCost]) -> list[SessionCost]:
    return [one for one in sessions if one.usd and one.requests]


def _variance(sessions: Sequence[SessionCost]) -> float:
    """Of the logarithm of their cost per request, from leaving each out in turn (the jackknife)."""
    whole = _whole(sessions)
    without_each = [math.log((whole.usd - one.usd) / (whole.requests - one.requests)) for one in sessions]
    return variance(without_each) * (len(sessions) - 1) ** 2 / len(sessions)


def _t_quantile(freedom: int) -> float:
    """Student's, by the first terms of its series. From four degrees of freedom on, it is within 2%."""
    z = _NORMAL_QUANTILE
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
