"""What no setting can mend."""

from typing import NamedTuple

from cachepin.analysis.advice import ADVICE
from cachepin.analysis.causes import Cause
from cachepin.claude_code.plan import Plan


class _Mended(NamedTuple):
    last_client_with_it: str
    what_later_ones_do: str


_MENDED = {
    Cause.STAMP: _Mended("2.1.180", "keep the stamp the same within a conversation"),
    Cause.SYSTEM: _Mended("2.1.170", "keep git status and the date out of the system prompt"),
    Cause.TOOLS: _Mended("2.1.170", "keep their tools the same when a session is resumed"),
    Cause.HISTORY: _Mended("2.1.169", "keep earlier messages in place when a session is resumed"),
    Cause.UNKNOWN: _Mended("2.1.170", "resume without a rebuild, and record what cachepin needs to name each cause"),
}


def advise_upgrade(plan: Plan) -> None:
    habits = plan.habits
    gains = []
    for cause, mended in _MENDED.items():
        if habits.lost_to(cause) and habits.client_is(newest=mended.last_client_with_it):
            gains.append(mended.what_later_ones_do)
    if gains:
        client = habits.latest.client
        plan.notes.append(f"Upgrade Claude Code from {client} (`claude update`). Newer ones {'; '.join(gains)}.")


def name_largest_loss(plan: Plan) -> None:
    if plan.habits.causes and plan.changes_only_the_companion:
        largest = plan.habits.causes[0]
        plan.notes.append(
            f"The largest remaining loss of the last 30 days: {largest.cause.label.lower()} ({largest.cause}), "
            f"{largest.tokens:,} tokens, {largest.cost}. {ADVICE[largest.cause]}"
        )
