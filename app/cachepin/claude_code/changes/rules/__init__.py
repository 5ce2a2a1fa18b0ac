"""The click's rules, one subject to a file, and their order. Each looks at a proposal and adds to it."""

from cachepin.claude_code.changes.proposal import Proposal
from cachepin.claude_code.changes.rules import advice, attribution, caching, lifetime

# These follow `route`, which decides where requests will go.
FOR_CLAUDE = (caching.enable_caching, caching.enable_tool_search, lifetime.choose_lifetime, attribution.remove_stamp)
FOR_EVERYONE = (advice.advise_upgrade, advice.name_largest_loss)


def apply_rules(proposal: Proposal) -> None:
    if proposal.routing.server.only_claude_answers:
        for rule in FOR_CLAUDE:
            rule(proposal)
    for rule in FOR_EVERYONE:
        rule(proposal)
