"""The companion, and what it makes possible: fixes in place, and keep-warm."""

from cachepin.claude_code.changes import companion
from cachepin.claude_code.changes.companion_limits import CompanionLimits, companion_limits
from cachepin.claude_code.changes.proposal import Change, FixOptions, Proposal
from cachepin.config.configuration import Configuration
from cachepin.config.option_words import SUBSCRIPTION_TERMS
from cachepin.config.paths import Home
from cachepin.config.stores.known_servers import load_known_servers
from cachepin.pricing import formatting
from cachepin.savings.actions.refresh import REFRESH
from cachepin.savings.history import FEWEST_REQUESTS
from cachepin.savings.steps import StepName
from cachepin.servers.server import Billing, billing_of_login

_WHAT_KEEP_WARM_IS = (
    "Shortly before a cache expires, Claude Code sends one small request with your own credential to renew it, "
    "for as long as that is likely to save more than it costs."
)


def propose_companion(proposal: Proposal, options: FixOptions, home: Home, configuration: Configuration) -> None:
    limits = companion_limits(proposal.settings, proposal.summary.latest.client)
    asked_to_keep_warm = StepName.KEEP_WARM in options.steps
    proposal.notes += limits.notes
    if asked_to_keep_warm and not limits.may_keep_warm:
        proposal.leaves_something_out = True
    if not limits.can_be_installed:
        return
    folder = companion.companion_folder(proposal.settings.folder)
    if not companion.is_current(home, folder):
        reason = f"It runs inside Claude Code, from {folder}, in sessions that start from now on. It spends nothing."
        proposal.changes.append(Change("Install the companion", reason, _gain_of_installing(limits), companion=folder))
    if not limits.is_guarded:
        _remember_the_shells_server(proposal, home)
    proposal.keeps_warm = limits.keeps_warm_now and (asked_to_keep_warm or configuration.keep_warm)
    proposal.asked_to_keep_warm = proposal.keeps_warm and asked_to_keep_warm
    if asked_to_keep_warm and limits.may_keep_warm:
        _switch_keep_warm_on(proposal, configuration, limits)
    elif limits.keeps_warm_now and not configuration.keep_warm:
        _offer_keep_warm(proposal)


def _gain_of_installing(limits: CompanionLimits) -> str:
    if not limits.client_loads_it:
        return f"None until you upgrade to Claude Code {companion.FIRST_CLIENT}."
    seeing = "You see plan use and the cache's time left."
    return seeing if limits.is_guarded else f"Requests to other models are fixed whichever alias you use. {seeing}"


def _remember_the_shells_server(proposal: Proposal, home: Home) -> None:
    """The companion finds out most servers by itself, but not one that answers under Claude's names."""
    server = proposal.routing.server
    if proposal.route or not proposal.routing.comes_from_the_shell or server.is_anthropic:
        return
    known = load_known_servers(home).get(server.address)
    is_news = known is None or (known.answers != server.answers and (server.stated or not known.stated))
    if not is_news or (server.only_claude_answers and not server.stated):
        return
    if server.only_claude_answers:
        title = f"Leave requests to {server.label} as they are"
        gain = "None: no body that goes there is changed."
    else:
        title = f"Have the companion fix requests to {server.label}"
        gain = "Turns, sessions and subagents reuse what the server has already read."
    proposal.changes.append(Change(title, proposal.routing.evidence or "", gain, server=server))


def _switch_keep_warm_on(proposal: Proposal, configuration: Configuration, limits: CompanionLimits) -> None:
    step = proposal.plan.step(StepName.KEEP_WARM)
    if not limits.keeps_warm_now:
        expected = f"None until you upgrade to Claude Code {REFRESH.first_client}."
    elif step:
        expected = proposal.gain_of(step)
    elif configuration.keep_warm:
        expected = "It is on already. Any pause is lifted."
    elif proposal.summary.history.requests < FEWEST_REQUESTS:
        expected = "Your history is too short to tell. It starts from what public sessions show, and learns from yours."
    else:
        expected = "Little or none, so it is not recommended for you. `cachepin advise` has the figures."
    cap = f"It spends at most {formatting.dollars(configuration.keep_warm_daily_usd)} a day."
    terms = "" if billing_of_login(proposal.summary.login) is Billing.BY_THE_TOKEN else f" {SUBSCRIPTION_TERMS}"
    reason = f"{_WHAT_KEEP_WARM_IS} {cap}{terms}"
    proposal.changes.append(Change("Keep caches warm", reason, expected, options={"keep_warm": True}))


def _offer_keep_warm(proposal: Proposal) -> None:
    step = proposal.plan.step(StepName.KEEP_WARM)
    if step:
        proposal.notes.append(f"Keep-warm would pay for you: `cachepin fix --keep-warm`. {proposal.gain_of(step)}")
