"""Loading unused tools and skills on demand, for a user who has agreed to it."""

from cachepin.claude_code.changes.proposal import Change, Proposal
from cachepin.savings.lean import FIRST_CLIENT
from cachepin.savings.steps import StepName

_WHAT_IT_IS = (
    "In new sessions, tools and skills that you have never used go by their name alone, and Claude loads one when it "
    "needs it. `cachepin status` lists them. No real Claude has been seen to work with the shorter prompt."
)


def propose_lean_prompt(proposal: Proposal, *, agreed: bool) -> None:
    step = proposal.plan.step(StepName.LEAN_PROMPT)
    if not agreed:
        if step:
            proposal.notes.append(
                f"Loading on demand would pay for you: `cachepin fix --lean-prompt`. {proposal.gain_of(step)}"
            )
    elif StepName.LEAN_PROMPT in proposal.today.ruled_out:
        proposal.leave_out(proposal.today.ruled_out[StepName.LEAN_PROMPT])
    elif StepName.LEAN_PROMPT not in proposal.today.taken:
        gain = proposal.gain_of(step) if step else "Less than 3% of the cost of your last 30 days."
        if proposal.summary.latest.client and not proposal.summary.client_is(oldest=FIRST_CLIENT):
            gain += f" It begins once you upgrade to Claude Code {FIRST_CLIENT}."
        title = "Load unused tools and skills on demand"
        proposal.changes.append(Change(title, _WHAT_IT_IS, gain, options={"lean_prompt": True}))
