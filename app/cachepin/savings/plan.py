"""The steps that the replay recommends for a history."""

from collections.abc import Mapping
from dataclasses import replace

from cachepin.pricing import formatting
from cachepin.savings.actions.compact import BEFORE_A_LAPSE
from cachepin.savings.actions.refresh import REFRESH
from cachepin.savings.history import SMALLEST_GAIN, Group, History, is_a_clear_gain
from cachepin.savings.lifetime_choice import lifetime_changes
from cachepin.savings.replay import Scenario
from cachepin.savings.steps import Plan, Step, StepName
from cachepin.savings.threshold import learn_threshold, with_compaction
from cachepin.savings.today import Today

SetUp = Mapping[Group, Scenario]


def make_plan(history: History, today: Today) -> Plan:
    planner = _Planner(history, today)
    planner.add_lifetime_and_keep_warm()
    planner.add_compaction()
    planner.add_lean_prompt()
    planner.add_no_suggestions()
    return Plan(history.cost_usd, planner.steps, today.is_subscriber, planner.notes)


def _with_the_lifetimes_of_the_history(history: History, today: Today) -> Today:
    """A better lifetime that the history had anyway is no saving against it."""
    lifetimes = dict(today.lifetimes)
    for change in lifetime_changes(history, today, warm=StepName.KEEP_WARM in today.taken, is_warm_new=False):
        if change.is_in_the_history:
            lifetimes |= dict.fromkeys(change.groups, change.wanted)
    return replace(today, lifetimes=lifetimes)


class _Planner:
    def __init__(self, history: History, today: Today) -> None:
        self.steps: list[Step] = []
        self.notes: list[str] = []
        self._history = history
        self._today = today = _with_the_lifetimes_of_the_history(history, today)
        actions = (REFRESH,) if StepName.KEEP_WARM in today.taken else ()
        self._set_up: SetUp = {group: Scenario(today.lifetimes[group], actions) for group in Group}
        """With the steps so far."""

    def add_lifetime_and_keep_warm(self) -> None:
        """Keep-warm has to beat the better lifetime alone, and may favour another one."""
        is_warm = StepName.KEEP_WARM in self._today.taken
        alone = self._with_better_lifetimes(warm=is_warm)
        warm = self._with_better_lifetimes(warm=True) if self._is_open(StepName.KEEP_WARM) else alone
        if not (self._is_clear(alone, warm) and self._is_recommended(alone, warm)):
            self._add_lifetimes(alone)
            return
        self._add_lifetimes({group: self._set_up[group]._replace(lifetime=warm[group].lifetime) for group in Group})
        title = "Keep the cache warm through breaks"
        if self._changed_lifetimes(warm):
            title += f", and {self._changed_lifetimes(warm)}"
        self._add(StepName.KEEP_WARM, True, title, warm)

    def add_compaction(self) -> None:
        main = self._history.groups[Group.MAIN]
        without = self._set_up[Group.MAIN]
        threshold = self._today.compact_above or learn_threshold(main, without)
        if StepName.COMPACT in self._today.taken:
            if threshold is not None:
                self._set_up = {**self._set_up, Group.MAIN: with_compaction(without, threshold)}
            return
        largest = max((turn.cacheable for turn in main.turns), default=0)
        if threshold is None or largest <= threshold * BEFORE_A_LAPSE:
            if largest:
                why = "it would have cost more than it saved" if threshold is None else "they are small"
                self.notes.append(f"Leave your contexts alone, and don't compact for cost: {why}.")
            return
        title = f"Compact between turns above {formatting.short_tokens(threshold)} tokens, and keep your words"
        wanted = {**self._set_up, Group.MAIN: with_compaction(without, threshold)}
        if StepName.COMPACT in self._today.ruled_out:
            self.notes.append(self._today.ruled_out[StepName.COMPACT])
        else:
            self._add(StepName.COMPACT, threshold, title, wanted)

    def add_lean_prompt(self) -> None:
        off = self._history.tokens_off
        if not (off.main and self._is_open(StepName.LEAN_PROMPT)):
            return
        title = f"Load unused tools and skills on demand: {formatting.short_tokens(off.main)} tokens off each request"
        wanted = {group: scenario._replace(lean_tokens=off.of(group)) for group, scenario in self._set_up.items()}
        self._add(StepName.LEAN_PROMPT, off.main, title, wanted)
        if off.by_upgrading and self._set_up == wanted:
            self.notes.append(
                "Loading on demand needs a newer Claude Code, and the upgrade alone takes off "
                f"{formatting.short_tokens(off.by_upgrading)} of those tokens."
            )

    def add_no_suggestions(self) -> None:
        has_some = any(turn.suggestions for turn in self._history.groups[Group.MAIN].turns)
        if has_some and self._is_open(StepName.NO_SUGGESTIONS):
            wanted = {**self._set_up, Group.MAIN: self._set_up[Group.MAIN]._replace(has_suggestions=False)}
            self._add(StepName.NO_SUGGESTIONS, True, "Do without the suggested next prompt after each turn", wanted)

    def _with_better_lifetimes(self, *, warm: bool) -> SetUp:
        lifetimes = dict(self._today.lifetimes)
        if self._is_open(StepName.LIFETIME):
            is_warm_new = warm and StepName.KEEP_WARM not in self._today.taken
            for change in lifetime_changes(self._history, self._today, warm=warm, is_warm_new=is_warm_new):
                lifetimes |= dict.fromkeys(change.groups, change.wanted)
        return {group: Scenario(lifetimes[group], (REFRESH,) if warm else ()) for group in Group}

    def _add_lifetimes(self, wanted: SetUp) -> None:
        if self._is_clear(self._set_up, wanted):
            first = next(group for group in Group if wanted[group] != self._set_up[group])
            words = self._changed_lifetimes(wanted)
            self._add(StepName.LIFETIME, wanted[first].lifetime.value, words[:1].upper() + words[1:], wanted)

    def _changed_lifetimes(self, wanted: SetUp) -> str:
        changed = [group for group in Group if wanted[group].lifetime is not self._set_up[group].lifetime]
        changed = [group for group in changed if self._history.groups[group].requests]
        return " and ".join(f"let the cache of {group.label} last {wanted[group].lifetime.label}" for group in changed)

    def _is_open(self, name: StepName) -> bool:
        return name not in self._today.taken and name not in self._today.ruled_out

    def _add(self, name: StepName, value: str | int | bool, title: str, wanted: SetUp) -> None:
        if self._is_recommended(self._set_up, wanted):
            saves = self._saving(self._set_up, wanted)
            at_least = min(saves, self._saving(self._set_up, wanted, bad=True))
            self.steps.append(Step(name, value, title, saves, at_least))
            self._set_up = wanted

    def _is_clear(self, before: SetUp, after: SetUp) -> bool:
        return is_a_clear_gain(self._history.requests, self._history.cost_usd, self._saving(before, after))

    def _is_recommended(self, before: SetUp, after: SetUp) -> bool:
        if self._saving(before, after) <= self._history.cost_usd * SMALLEST_GAIN:
            return False
        if self._saving(before, after, bad=True) < 0:
            return False
        if not self._today.is_subscriber:
            return True
        # Anthropic gives no formula for a subscription's meter, so a step has to hold under both that are reported.
        metered_usd = self._history.cost_usd - self._cost(before) + self._cost(before, metered=True)
        saves_enough = self._saving(before, after, metered=True) >= metered_usd * SMALLEST_GAIN
        return saves_enough and self._saving(before, after, bad=True, metered=True) >= 0

    def _saving(self, before: SetUp, after: SetUp, *, bad: bool = False, metered: bool = False) -> float:
        changed = [group for group in Group if before[group] != after[group]]
        cost_before = self._cost({group: before[group] for group in changed}, bad=bad, metered=metered)
        return cost_before - self._cost({group: after[group] for group in changed}, bad=bad, metered=metered)

    def _cost(self, set_up: SetUp, *, bad: bool = False, metered: bool = False) -> float:
        cost = 0.0
        for group, scenario in set_up.items():
            case = scenario._replace(is_the_bad_case=bad, reads_are_nearly_free=metered)
            cost += self._history.groups[group].outcome(case).input_cost_usd
        return cost
