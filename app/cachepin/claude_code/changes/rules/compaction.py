"""Compacting between turns, for a user who has agreed to it."""

from cachepin.claude_code.changes.proposal import Change, Proposal
from cachepin.config.configuration import Configuration
from cachepin.config.option_words import SUBSCRIPTION_TERMS
from cachepin.pricing import formatting
from cachepin.savings.actions.compact import COMPACT
from cachepin.savings.steps import StepName

_WHAT_IT_IS = (
    "When a turn ends on a large context, Claude Code compacts it while the cache is warm. It shows that first, and "
    "one key stops it. All that you typed follows the summary word for word. A summary loses other details, and "
    "whether work is as good afterwards has not been measured."
)


def propose_compaction(proposal: Proposal, configuration: Configuration, *, agreed: bool) -> None:
    step = proposal.plan.step(StepName.COMPACT)
    if not agreed:
        if step:
            proposal.notes.append(f"Compacting would pay for you: `cachepin fix --compact`. {proposal.gain_of(step)}")
        return
    if StepName.COMPACT in proposal.today.ruled_out:
        proposal.leave_out(proposal.today.ruled_out[StepName.COMPACT])
        return
    if step:
        gain = proposal.gain_of(step)
    elif configuration.compact == "auto":
        gain = "It is on already. Any pause is lifted."
    else:
        gain = "Little or none in your last 30 days, so it is not recommended for you."
    if proposal.summary.latest.client and not proposal.summary.client_is(oldest=COMPACT.first_client):
        gain += f" It begins once you upgrade to Claude Code {COMPACT.first_client}."
    cap = f"It spends at most {formatting.dollars(configuration.compact_daily_usd)} a day."
    terms = "" if proposal.today.pays_per_token else f" {SUBSCRIPTION_TERMS}"
    reason = f"{_WHAT_IT_IS} {cap}{terms}"
    proposal.changes.append(Change("Compact large contexts between turns", reason, gain, options={"compact": "auto"}))
