"""The companion, and what it makes possible: fixes in place, and keep-warm."""

from cachepin.claude_code.changes import companion
from cachepin.claude_code.changes.companion_limits import CompanionLimits, companion_limits
from cachepin.claude_code.changes.proposal import Change, FixOptions, Proposal
from cachepin.config.configuration import Configuration
from cachepin.config.option_words import SUBSCRIPTION_TERMS
from cachepin.config.paths import Home
from cachepin.config.stores.known_servers import load_known_servers
from cachepin.pricing import formatting
from cachepin.savings.history_summary import KeepWarmGain
from cachepin.savings.replay import FEWEST_REQUESTS
from cachepin.servers.server import Billing, billing_of_login

_WHAT_KEEP_WARM_IS = (
    "Shortly before a cache expires, Claude Code sends one small request with your own credential to renew it, "
    "for as long as that is likely to save more than it costs."
)


def propose_companion(proposal: Proposal, options: FixOptions, home: Home, configuration: Configuration) -> None:
    limits = companion_limits(proposal.settings, proposal.habits.latest.client)
    proposal.notes += limits.notes
    if options.keep_warm and not limits.may_keep_warm:
        proposal.leaves_something_out = True
    if not limits.can_be_installed:
        return
    folder = companion.companion_folder(proposal.settings.folder)
    if not companion.is_current(home, folder):
        reason = f"It runs inside Claude Code, from {folder}, in sessions that start from now on. It spends nothing."
        proposal.changes.append(Change("Install the companion", reason, _gain_of_installing(limits), companion=folder))
    if not limits.is_guarded:
        _remember_the_shells_server(proposal, home)
    proposal.keeps_warm = limits.keeps_warm_now and (options.keep_warm or configuration.keep_warm)
    proposal.asked_to_keep_warm = proposal.keeps_warm and options.keep_warm
    if options.keep_warm and limits.may_keep_warm:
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
    gain = proposal.habits.keep_warm_gain
    if not limits.keeps_warm_now:
        expected = f"None until you upgrade to Claude Code {companion.FIRST_CLIENT_THAT_REFRESHES}."
    elif gain.requests < FEWEST_REQUESTS:
        expected = "Your history is too short to tell. It starts from what public sessions show, and learns from yours."
    elif gain.is_worth_recommending:
        expected = _in_your_history(gain)
    else:
        expected = f"Little or none, so it is not recommended for you. {_in_your_history(gain)}"
    reason = _what_is_agreed_to(
        proposal, f"It spends at most {formatting.dollars(configuration.keep_warm_daily_usd)} a day."
    )
    proposal.changes.append(Change("Keep caches warm", reason, expected, options={"keep_warm": True}))


def _offer_keep_warm(proposal: Proposal) -> None:
    gain = proposal.habits.keep_warm_gain
    if gain.is_worth_recommending:
        proposal.keep_warm_offer = _what_is_agreed_to(proposal, _in_your_history(gain))
        proposal.notes.append(f"Keep-warm would pay for you: `cachepin fix --keep-warm`. {_in_your_history(gain)}")


def _what_is_agreed_to(proposal: Proposal, figures: str) -> str:
    pays_per_token = (
        proposal.habits.login is not None and billing_of_login(proposal.habits.login) is Billing.BY_THE_TOKEN
    )
    terms = "" if pays_per_token else f" {SUBSCRIPTION_TERMS}"
    return f"{_WHAT_KEEP_WARM_IS} {figures}{terms}"


def _in_your_history(gain: KeepWarmGain) -> str:
    return (
        f"Simulated on your last 30 days, at list prices: {gain.refreshes:,} refreshes for "
        f"{formatting.dollars(gain.refresh_usd)}, and after paying for them {formatting.dollars(gain.net_usd)} saved "
        f"({gain.share:.1%} of the input cost), against the better lifetime alone."
    )
