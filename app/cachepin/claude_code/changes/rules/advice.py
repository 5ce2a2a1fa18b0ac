"""What no setting can mend."""

from cachepin.claude_code.changes.proposal import Plan
from cachepin.diagnosis.advice import MENDED


def advise_upgrade(plan: Plan) -> None:
    habits = plan.habits
    gains = []
    for cause, mended in MENDED.items():
        if habits.lost_to(cause) and habits.client_is(newest=mended.last_client_with_it):
            gains.append(mended.what_later_ones_do)
    if gains:
        client = habits.latest.client
        plan.notes.append(f"Upgrade Claude Code from {client} (`claude update`). Newer ones {'; '.join(gains)}.")


def name_largest_loss(plan: Plan) -> None:
    if plan.habits.remedies and plan.changes_only_the_companion:
        largest = plan.habits.remedies[0]
        lost = largest.lost
        plan.notes.append(
            f"The largest remaining loss of the last 30 days: {lost.cause.label.lower()} ({lost.cause}), "
            f"{lost.tokens:,} tokens, {lost.cost}. {largest.advice.text}"
        )
