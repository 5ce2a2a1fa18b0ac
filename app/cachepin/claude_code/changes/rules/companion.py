"""The companion, and what it makes possible: fixes in place, and keep-warm."""

from cachepin.claude_code.changes import companion
from cachepin.claude_code.changes.companion_limits import CompanionLimits, companion_limits
from cachepin.claude_code.changes.proposal import Change, FixOptions, Plan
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


def plan_companion(plan: Plan, options: FixOptions, home: Home, configuration: Configuration) -> None:
    limits = companion_limits(plan.settings, plan.habits.latest.client)
    plan.notes += limits.notes
    if options.keep_warm and not limits.may_keep_warm:
        plan.leaves_something_out = True
    if not limits.can_be_installed:
        return
    folder = companion.companion_folder(plan.settings.folder)
    if not companion.is_current(home, folder):
        reason = f"It runs inside Claude Code, from {folder}, in sessions that start from now on. It spends nothing."
        plan.changes.append(Change("Install the companion", reason, _gain_of_installing(limits), companion=folder))
    if not limits.is_guarded:
        _remember_the_shells_server(plan, home)
    plan.keeps_warm = limits.keeps_warm_now and (options.keep_warm or configuration.keep_warm)
    plan.asked_to_keep_warm = plan.keeps_warm and options.keep_warm
    if options.keep_warm and limits.may_keep_warm:
        _switch_keep_warm_on(plan, configuration, limits)
    elif limits.keeps_warm_now and not configuration.keep_warm:
        _offer_keep_warm(plan)


def _gain_of_installing(limits: CompanionLimits) -> str:
    if not limits.client_loads_it:
        return f"None until you upgrade to Claude Code {companion.FIRST_CLIENT}."
    seeing = "You see plan use and the cache's time left."
    return seeing if limits.is_guarded else f"Requests to other models are fixed whichever alias you use. {seeing}"


def _remember_the_shells_server(plan: Plan, home: Home) -> None:
    """The companion finds out most servers by itself, but not one that answers under Claude's names."""
    server = plan.routing.server
    if plan.route or not plan.routing.comes_from_the_shell or server.is_anthropic:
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
    plan.changes.append(Change(title, plan.routing.evidence or "", gain, server=server))


def _switch_keep_warm_on(plan: Plan, configuration: Configuration, limits: CompanionLimits) -> None:
    gain = plan.habits.keep_warm_gain
    if not limits.keeps_warm_now:
        expected = f"None until you upgrade to Claude Code {companion.FIRST_CLIENT_THAT_REFRESHES}."
    elif gain.requests < FEWEST_REQUESTS:
        expected = "Your history is too short to tell. It starts from what public sessions show, and learns from yours."
    elif gain.is_worth_recommending:
        expected = _in_your_history(gain)
    else:
        expected = f"Little or none, so it is not recommended for you. {_in_your_history(gain)}"
    reason = _what_is_agreed_to(
        plan, f"It spends at most {formatting.dollars(configuration.keep_warm_daily_usd)} a day."
    )
    plan.changes.append(Change("Keep caches warm", reason, expected, options={"keep_warm": True}))


def _offer_keep_warm(plan: Plan) -> None:
    gain = plan.habits.keep_warm_gain
    if gain.is_worth_recommending:
        plan.keep_warm_offer = _what_is_agreed_to(plan, _in_your_history(gain))
        plan.notes.append(f"Keep-warm would pay for you: `cachepin fix --keep-warm`. {_in_your_history(gain)}")


def _what_is_agreed_to(plan: Plan, figures: str) -> str:
    pays_per_token = plan.habits.login is not None and billing_of_login(plan.habits.login) is Billing.BY_THE_TOKEN
    terms = "" if pays_per_token else f" {SUBSCRIPTION_TERMS}"
    return f"{_WHAT_KEEP_WARM_IS} {figures}{terms}"


def _in_your_history(gain: KeepWarmGain) -> str:
    return (
        f"Simulated on your last 30 days, at list prices: {gain.refreshes:,} refreshes for "
        f"{formatting.dollars(gain.refresh_usd)}, and after paying for them {formatting.dollars(gain.net_usd)} saved "
        f"({gain.share:.1%} of the input cost), against the better lifetime alone."
    )
