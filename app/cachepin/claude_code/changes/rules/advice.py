"""What no setting can mend."""

from cachepin.claude_code.changes.proposal import Proposal
from cachepin.diagnosis.advice import MENDED


def advise_upgrade(proposal: Proposal) -> None:
    summary = proposal.summary
    gains = []
    for cause, mended in MENDED.items():
        if summary.lost_to(cause) and summary.client_is(newest=mended.last_client_with_it):
            gains.append(mended.what_later_ones_do)
    if gains:
        client = summary.latest.client
        proposal.notes.append(f"Upgrade Claude Code from {client} (`claude update`). Newer ones {'; '.join(gains)}.")


def name_largest_loss(proposal: Proposal) -> None:
    largest = proposal.summary.largest_loss
    if largest and proposal.changes_only_the_companion:
        lost = largest.lost
        proposal.notes.append(
            f"The largest remaining loss of the last 30 days: {lost.cause.label.lower()} ({lost.cause}), "
            f"{lost.tokens:,} tokens, {lost.cost}. {largest.advice}"
        )
