"""Whether requests go through the proxy, and all that has to go with that."""

from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from cachepin.analysis.causes import Cause
from cachepin.claude_code.edits import Edit
from cachepin.claude_code.hook_entry import EVENTS, hook_command, our_hooks
from cachepin.claude_code.plan import Change, FixOptions, Plan
from cachepin.claude_code.routing import BASE_URL, obstacle_to_routing
from cachepin.claude_code.settings import Settings, SettingsFile
from cachepin.config.configuration import Configuration
from cachepin.config.paths import Home
from cachepin.config.routes import routed_url
from cachepin.fixes import FIXES, betas
from cachepin.messages.upstream import is_anthropic_url

LOST_BEHIND_A_PROXY = (
    "Behind any proxy, Claude Code loses Remote Control, server-managed settings and HIPAA eligibility. "
    "cachepin charts and explains your cache without one."
)
_RUN_INSTEAD = "Use `cachepin run -- claude` for one session, or `cachepin fix --global` for all."
_RESTORED = {
    "ENABLE_TOOL_SEARCH": "true",
    "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING": "1",
    "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1",
}


def plan_route(plan: Plan, options: FixOptions, home: Home, configuration: Configuration) -> None:
    routing, history = plan.routing, plan.habits
    address, from_shell = routing.upstream.address, routing.source is not None and routing.source.file is None
    if routing.source is None and not (options.url or options.proxy or routing.cloud):
        if history.other_model or history.provider == "customEndpoint":
            plan.question = "url"
            plan.notes.append(
                f"Your latest session used {history.other_model or 'a server of your own'}, whose URL is in no "
                "settings file. Use `cachepin run -- claude`, or `cachepin fix --upstream URL`."
            )
        return
    if routing.evidence is None:
        plan.question = "kind"
        plan.notes.append(
            f"Nothing shows whether {address} runs Claude, so it is assumed to. If it does not, run "
            "`cachepin fix --upstream-kind compatible`."
        )
    if not (options.proxy or routing.port or routing.upstream.kind != "anthropic"):
        plan.notes += [f"{BASE_URL} comes from the shell. {_RUN_INSTEAD}"] * (from_shell and routing.evidence is None)
    elif obstacle := obstacle_to_routing(plan.settings, routing) or obstacle_to_the_hook(plan.settings):
        plan.question = None
        plan.notes.append(obstacle)
    elif from_shell and not (options.everywhere or options.url):
        plan.question = plan.question or "everywhere"
        plan.notes.append(
            f"{BASE_URL} comes from the shell, and a setting would override it everywhere. {_RUN_INSTEAD}"
        )
    else:
        route_through_us(plan, home, configuration.port)
        _complete(plan, configuration)
        if options.hold_betas:
            gain = plan.past_loss(
                Cause.BETAS, "No rebuild from a token that comes and goes, where the server keys on it."
            )
            plan.changes.append(Change(betas.TITLE, betas.HELP, gain, options={"betas": "hold"}))


def route_through_us(plan: Plan, home: Home, port: int) -> None:
    routing = plan.routing
    target, url, command = plan.file_for(routing.source), routed_url(routing.upstream, port), hook_command(home, port)
    edits = [
        Edit(target.path, ("hooks", event), command)
        for event in EVENTS
        if command not in [ours for *_, ours in our_hooks(target.values.get("hooks", {}).get(event))]
    ]
    edits += plan.edits_for(loopback_exemption(plan.settings), target)
    if target.env.get(BASE_URL) != url:  # last, so that no session is sent to us before the rest is in place
        edits.append(Edit(target.path, ("env", BASE_URL), url, routing.url_before_us))
    plan.route = routing.upstream
    if routing.upstream.kind == "anthropic":
        gain = "Side requests and plan use are counted too. Bodies go through unchanged, so this alone saves nothing."
    else:
        gain = plan.past_loss(Cause.STAMP, "Turns, sessions and subagents reuse what the server has already read.")
    reason = f"{routing.evidence or 'You asked for the proxy.'} A silent hook starts the service whenever it is down."
    plan.add(f"Route Claude Code through cachepin to {routing.server}", reason, gain, tuple(edits))


def _complete(plan: Plan, configuration: Configuration) -> None:
    upstream, target = plan.routing.upstream, plan.file_for(plan.routing.source)
    if is_anthropic_url(upstream.url):
        plan.warning = None if plan.routing.port else LOST_BEHIND_A_PROXY
        title = "Keep tool search, fine-grained tool streaming and hint headers"
        edits = plan.edits_for(restored_features(plan.settings), target)
        plan.add(title, "Claude Code switches them off behind a proxy.", "They work as they did.", edits)
    elif upstream.kind == "compatible":
        _switch_tool_search_off(plan, target)
        if off := [fix for fix in FIXES if fix.default and fix.name not in configuration.switches.on]:
            title, reason = f"Switch on: {', '.join(fix.title for fix in off)}", " ".join(fix.help for fix in off)
            plan.changes.append(
                Change(title, reason, "The fixes apply again.", options={fix.name: True for fix in off})
            )


def _switch_tool_search_off(plan: Plan, target: SettingsFile) -> None:
    if plan.settings.variable("ENABLE_TOOL_SEARCH") or not plan.habits.client_is(newest="2.1.170"):
        plan.add(
            "Switch tool search off",
            "This server cannot keep tools out of the prefix, so each tool that is loaded would rebuild the cache.",
            plan.past_loss(
                Cause.TOOLS, "No rebuild in mid-session, for a first prompt that is about 8,000 tokens longer."
            ),
            plan.edits_for({"ENABLE_TOOL_SEARCH": "false"}, target),
        )


def restored_features(settings: Settings) -> dict[str, str]:
    """Those that the user has not set either way."""
    return {name: value for name, value in _RESTORED.items() if not settings.variable(name)}


def loopback_exemption(settings: Settings) -> dict[str, str]:
    """Otherwise the client would ask the company's proxy for our address."""
    proxies = ("https_proxy", "http_proxy", "all_proxy")
    if not any(settings.variable(name) or settings.variable(name.upper()) for name in proxies):
        return {}
    lists = {name: found.value for name in ("NO_PROXY", "no_proxy") if (found := settings.variable(name))}
    return {
        name: f"{hosts},127.0.0.1".lstrip(",")
        for name, hosts in (lists or {"NO_PROXY": ""}).items()
        if not proxy_bypass_environment("127.0.0.1", {"no": hosts.replace(" ", ",")})
    }


def obstacle_to_the_hook(settings: Settings) -> str | None:
    for name in ("disableAllHooks", "allowManagedHooksOnly"):
        if (found := settings.setting(name)) and found.value is True:
            return (
                f"{name} is set in {found.where}, so nothing could start cachepin when it is down, and Claude Code is "
                "not routed. Use `cachepin run -- claude`."
            )
    return None
