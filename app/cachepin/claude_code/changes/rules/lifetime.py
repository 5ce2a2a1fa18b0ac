"""The cache lifetime that the user's own history favours."""

from cachepin.claude_code.changes.edits import Edit
from cachepin.claude_code.changes.proposal import Proposal
from cachepin.claude_code.changes.today import ALL_LONG, FORCE_SHORT, LIFETIME_SETTINGS, LIFETIME_VARIABLES
from cachepin.pricing import formatting
from cachepin.pricing.lifetimes import Lifetime
from cachepin.savings.history import Group
from cachepin.savings.lifetime_choice import LifetimeChange, lifetime_changes

_FIRST_CLIENT_WITH_A_CHOICE = "2.1.108"


def choose_lifetime(proposal: Proposal) -> None:
    history = proposal.summary.history
    warm = proposal.keeps_warm
    for change in lifetime_changes(history, proposal.today, warm=warm, is_warm_new=proposal.asked_to_keep_warm):
        _propose(proposal, change)


def _propose(proposal: Proposal, change: LifetimeChange) -> None:
    who = " and ".join(group.label for group in change.groups)
    replayed = f"A replay of your last 30 days ({change.requests:,} requests)"
    reason = f"{replayed} shows that this would have cost less."
    share = change.saves_usd / change.cost_usd
    gain = f"Simulated: {share:.1%} of their input cost, {formatting.dollars(change.saves_usd)} at list prices."
    if change.is_in_the_history:
        reason = f"{replayed} favours it over what is set now."
        gain = "None against your history, which had this lifetime already."
    if not proposal.summary.client_is(oldest=_FIRST_CLIENT_WITH_A_CHOICE):
        proposal.leave_out(
            f"Upgrade Claude Code, so that it can keep the cache for {change.wanted.label} for {who}: {reason} {gain}"
        )
        return
    title = f"Keep the cache of {who} for {change.wanted.label}"
    edits = _edits(proposal, change.groups[0], change.wanted)
    proposal.add(title, f"{reason} Running sessions rebuild once.", gain, edits)


def _edits(proposal: Proposal, group: Group, wanted: Lifetime) -> tuple[Edit, ...]:
    lifted: tuple[Edit, ...] = ()
    if proposal.settings.is_on(FORCE_SHORT):
        lifted = proposal.edits_for({FORCE_SHORT: "0"})
        if not lifted:  # it is not ours to lift, and beats everything else
            return ()
    if proposal.today.sets_lifetimes_apart:
        if proposal.settings.variable(LIFETIME_VARIABLES[group]):
            return lifted + proposal.edits_for({LIFETIME_VARIABLES[group]: wanted.value})
        return lifted + proposal.edits_for_setting(LIFETIME_SETTINGS[group], wanted.value)
    if wanted is Lifetime.LONG:
        return lifted + proposal.edits_for({ALL_LONG: "1"})
    if proposal.settings.is_on(ALL_LONG):
        return proposal.edits_for({ALL_LONG: "0"})
    return proposal.edits_for({FORCE_SHORT: "1"})
