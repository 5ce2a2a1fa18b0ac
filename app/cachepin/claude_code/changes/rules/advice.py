"""What no setting can mend."""

from cachepin.claude_code.changes.proposal import Proposal
from cachepin.diagnosis.advice import MENDED


def advise_upgrade(proposal: Proposal) -> None:
    habits = proposal.habits
    gains = []
    for cause, mended in MENDED.items():
        if habits.lost_to(cause) and habits.client_is(newest=mended.last_client_with_it):
            gains.append(mended.what_later_ones_do)
    if gains:
        client = habits.latest.client
        proposal.notes.append(f"Upgrade Claude Code from {client} (`claude update`). Newer ones {'; '.join(gains)}.")


def name_largest_loss(proposal: Proposal) -> None:
    if proposal.habits.remedies and proposal.changes_only_the_companion:
        largest = proposal.habits.remedies[0]
        lost = largest.lost
        proposal.notes.append(
            f"The largest remaining loss of the last 30 days: {lost.cause.label.lower()} ({lost.cause}), "
            f"{lost.tokens:,} tokens, {lost.cost}. {largest.advice.text}"
        )
