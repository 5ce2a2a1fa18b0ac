"""Each piece of advice that a history calls for, with what it would have saved there."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from cachepin.diagnosis.advice import Advice
from cachepin.diagnosis.causes import SHORTENED_LIFETIMES, Cause
from cachepin.messages.caller import MAIN
from cachepin.pricing import formatting
from cachepin.savings.replay import Choice, Replays, WhatIf
from cachepin.usage.rebuilds import CauseTotals, Rebuild, dearest_first, sum_rebuilds


class Remedy(msgspec.Struct, frozen=True):
    lost: CauseTotals
    rebuilds: Sequence[Rebuild]
    advice: Advice
    saving_usd: float | None
    saving: str
    """The same as a sentence."""
    choice: Choice | None = None
    """What would have cost less, for expiries."""

    @property
    def is_for_subagents(self) -> bool:
        return self.rebuilds[0].agent != MAIN

    @property
    def outlook(self) -> str:
        if not self.advice.avoidable:
            return self.saving
        if self.advice.by_the_click and self.saving_usd != 0:
            return f'{self.saving} "Fix Claude Code cache" can do this.'
        return f"{self.saving} The fix cannot do this for you."


def find_remedies(rebuilds: Iterable[Rebuild], replays: Replays) -> list[Remedy]:
    """For the dearest loss first. `replays` cover the same period."""
    groups = defaultdict(list)
    for rebuild in rebuilds:
        if rebuild.lost_tokens:
            groups[_key(rebuild)].append(rebuild)
    remedies = [_remedy(group, replays) for group in groups.values()]
    return dearest_first(remedies, lambda remedy: remedy.lost)


def _key(rebuild: Rebuild) -> tuple[Cause, object]:
    """One choice of lifetime covers all expiries of the main conversations, and another those of subagents."""
    return rebuild.cause, rebuild.agent == MAIN if _calls_for_a_choice(rebuild) else rebuild.advice


def _calls_for_a_choice(rebuild: Rebuild) -> bool:
    return rebuild.cause is Cause.EXPIRED and rebuild.detail not in SHORTENED_LIFETIMES


def _remedy(group: list[Rebuild], replays: Replays) -> Remedy:
    lost = sum_rebuilds(group)
    advice = max(group, key=lambda rebuild: rebuild.lost_tokens).advice
    if _calls_for_a_choice(group[0]):
        replay = replays.main if group[0].agent == MAIN else replays.subagents
        saved, sentence = _from_the_replay(replay)
        return Remedy(lost, group, advice, saved, sentence, replay.best if saved else None)
    if not advice.avoidable:
        return Remedy(lost, group, advice, 0, "No saving can be promised.")
    amount = f"{lost.tokens:,} tokens" if lost.usd is None and lost.seconds is None else lost.cost
    return Remedy(lost, group, advice, lost.usd, f"That would have saved up to {amount}.")


def _from_the_replay(replay: WhatIf) -> tuple[float | None, str]:
    """A longer lifetime and refreshes cost money too, so the loss itself is never saved."""
    best = replay.best
    if best is None or replay.current is None:
        return None, "The saving is not known, as these calls are unpriced."
    if best is Choice.of(replay.current, warm=replay.was_kept_warm):
        if replay.was_kept_warm:
            return 0, "With keep-warm, your lifetime is the cheapest choice (simulated)."
        return 0, "Neither another lifetime nor keep-warm would have cost less (simulated)."
    cost = replay.cost(replay.current, warm=replay.was_kept_warm)
    cheapest = replay.outcomes[best].input_cost_usd
    figures = f"{formatting.dollars(cheapest)} against {formatting.dollars(cost)} for input, simulated"
    return cost - cheapest, f"With {best} you would have saved {formatting.dollars(cost - cheapest)} ({figures})."
