"""Switching prompt suggestions off, for a user who has agreed to it."""

from cachepin.claude_code.changes.proposal import Proposal
from cachepin.claude_code.changes.today import SUGGESTIONS
from cachepin.savings.steps import StepName

_WHAT_IT_IS = (
    "After each turn, Claude Code reads your whole context once more to suggest your next prompt. "
    "You give up that grey suggestion in the empty prompt box."
)


def propose_no_suggestions(proposal: Proposal, *, agreed: bool) -> None:
    step = proposal.plan.step(StepName.NO_SUGGESTIONS)
    if not agreed:
        if step:
            proposal.notes.append(
                "Doing without prompt suggestions would pay for you: `cachepin fix --no-suggestions`. "
                + proposal.gain_of(step)
            )
    elif StepName.NO_SUGGESTIONS in proposal.today.ruled_out:
        proposal.leave_out(proposal.today.ruled_out[StepName.NO_SUGGESTIONS])
    elif StepName.NO_SUGGESTIONS not in proposal.today.taken:
        gain = proposal.gain_of(step) if step else "Less than 3% of your cost, as far as your last 30 days show."
        proposal.add("Switch prompt suggestions off", _WHAT_IT_IS, gain, proposal.edits_for_setting(SUGGESTIONS, False))
