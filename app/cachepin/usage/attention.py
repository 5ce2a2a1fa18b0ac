"""The one thing that needs the user now, if any does."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from cachepin.usage.health import Health, judge_health
from cachepin.usage.limits import Limit
from cachepin.usage.totals import Totals


class Concern(StrEnum):
    """The most pressing first. The values are offered to scripts."""

    FAULT = "fault"
    LIMIT = "limit"
    BUDGET = "budget"
    REBUILDS = "rebuilds"


class Attention(NamedTuple):
    kind: Concern
    sentence: str


def what_needs_attention(problems: Sequence[str], limits: Sequence[Limit], last_hour: Totals) -> Attention | None:
    if problems:
        return Attention(Concern.FAULT, problems[0])
    near = [limit for limit in limits if limit.deserves_a_warning]
    if near:
        worst = max(near, key=lambda limit: (not limit.is_a_budget, limit.used))
        return Attention(Concern.BUDGET if worst.is_a_budget else Concern.LIMIT, worst.sentence)
    health, sentence = judge_health(last_hour, has_problems=False)
    return Attention(Concern.REBUILDS, f"{sentence}.") if health is Health.POOR else None
