"""The cache lifetimes that a history favours."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.history import Group, History, is_a_clear_gain
from cachepin.savings.today import Today


class LifetimeChange(NamedTuple):
    groups: Sequence[Group]
    wanted: Lifetime
    requests: int
    cost_usd: float
    saves_usd: float
    is_in_the_history: bool
    """Against that history, it saves nothing."""


def lifetime_changes(history: History, today: Today, *, warm: bool, is_warm_new: bool) -> Iterator[LifetimeChange]:
    sets = [[Group.MAIN], [Group.SUBAGENTS]] if today.sets_lifetimes_apart else [list(Group)]
    for groups in sets:
        # Where one switch serves both, the subagents show how it stands: a subscriber's main conversation ignores it.
        wanted = today.lifetimes[groups[-1]].other
        if wanted is Lifetime.SHORT and not today.pays_per_token:
            continue
        requests = sum(history.groups[group].requests for group in groups)
        cost = sum(history.groups[group].cost(today.lifetimes[group], warm=warm) for group in groups)
        saving = cost - sum(history.groups[group].cost(wanted, warm=warm) for group in groups)
        is_worth_a_change = is_a_clear_gain(requests, cost, saving)
        if is_warm_new and saving > 0:  # the two are one choice, so it is their gain together that counts
            cost_with_neither = sum(history.groups[group].cost(today.lifetimes[group]) for group in groups)
            is_worth_a_change |= is_a_clear_gain(requests, cost_with_neither, cost_with_neither - cost + saving)
        if is_worth_a_change:
            used = [history.groups[group] for group in groups if history.groups[group].requests]
            yield LifetimeChange(groups, wanted, requests, cost, saving, all(one.had(wanted) for one in used))
