"""Whether requests go through the proxy, and the route and hook that take them there."""

import sys

from cachepin.claude_code.changes.edits import Edit
from cachepin.claude_code.changes.proposal import Change, FixOptions, Proposal
from cachepin.claude_code.changes.rules.route_variables import (
    add_route_variables,
    loopback_exemption,
    take_back_variables,
)
from cachepin.claude_code.hook_entry import LAST_CLIENT_THAT_NEEDS_A_SHELL, hook_command, our_hooks, without_a_shell
from cachepin.claude_code.routing.current import Routing, obstacle_to_routing
from cachepin.claude_code.routing.routes_in_settings import URL_KEY
from cachepin.claude_code.settings.combined import what_disables_hooks
from cachepin.claude_code.settings.file import HOOK_EVENTS, Level, SettingsFile
from cachepin.claude_code.settings.variables import BASE_URL
from cachepin.config.configuration import Configuration
from cachepin.config.paths import Home
from cachepin.config.stores.routes import route_url
from cachepin.diagnosis.causes import Cause
from cachepin.errors import CachepinError
from cachepin.fixes import FIXES, betas
from cachepin.servers.addresses import check_url, is_same_url
from cachepin.servers.route import Credentials, Place, Route
from cachepin.servers.server import Server

LOST_BEHIND_A_PROXY = (
    "Behind any proxy, Claude Code loses Remote Control, server-managed settings and HIPAA eligibility. "
    "cachepin charts and explains your cache without one."
)
_FROM_THE_SHELL = (
    f"{BASE_URL} comes from the shell, and cachepin replaces a URL only in the file that names it. "
    "Where it can, the companion fixes such sessions in place. Otherwise use `cachepin run -- claude` for one "
    "session, or `cachepin fix --global` for all."
)


def propose_route(proposal: Proposal, options: FixOptions, home: Home, configuration: Configuration) -> None:
    if not _should_route(proposal, options):
        take_back_variables(proposal, home, None)
        return
    chosen = bool(options.url or options.everywhere or options.proxy)
    route_through_us(proposal, home, configuration.port, chosen=chosen)
    if proposal.routing.server.is_anthropic and not proposal.routing.is_routed:
        proposal.warning = LOST_BEHIND_A_PROXY
    if not proposal.routing.server.only_claude_answers:
        _switch_fixes_on(proposal, configuration)
    if options.hold_betas:
        gain = proposal.past_loss(
            Cause.BETAS, "No rebuild from a token that comes and goes, where the server keys on it."
        )
        proposal.changes.append(Change(betas.TITLE, betas.HELP, gain, options={"betas": "hold"}))


def _should_route(proposal: Proposal, options: FixOptions) -> bool:
    """Where not, and something may be gained all the same, a note says how."""
    routing = proposal.routing
    latest = proposal.summary.latest
    is_wanted = options.proxy or routing.is_routed or not routing.server.only_claude_answers
    if routing.named is None and not (is_wanted or options.url or routing.cloud):
        if latest.used_a_server_of_its_own:
            proposal.leave_out(
                f"Your latest session used {latest.other_model or 'a server of your own'}, whose URL is in no "
                "settings file. Where it can, the companion fixes such sessions in place. Otherwise use "
                "`cachepin run -- claude`, or `cachepin fix --upstream URL`."
            )
        return False
    is_the_shells = routing.comes_from_the_shell and not (routing.is_routed or options.everywhere or options.url)
    obstacle = obstacle_to_routing(proposal.settings, routing) or obstacle_to_a_route(proposal)
    if routing.evidence is None:
        proposal.must_ask_who_answers = not (is_the_shells or obstacle)
        proposal.leave_out(
            f"Nothing shows whether {routing.label} runs Claude, so it is assumed to. If it does not, run "
            "`cachepin fix --upstream-kind compatible`."
        )
    if is_wanted and obstacle:
        proposal.leave_out(obstacle)
        return False
    if is_the_shells and (is_wanted or routing.evidence is None):
        proposal.leave_out(_FROM_THE_SHELL)
        return False
    return is_wanted


def target_file(proposal: Proposal) -> SettingsFile:
    return proposal.routing.routed_in or proposal.file_for(proposal.routing.named)


def obstacle_to_a_route(proposal: Proposal) -> str | None:
    """What keeps us from putting a route and its hook into the settings."""
    target = target_file(proposal)
    if target.is_read_only:
        return f"{target.path} is read-only, so it is left alone. Use `cachepin run -- claude`."
    blocker = what_disables_hooks(proposal.settings, "hooks")
    if blocker:
        return (
            f"{blocker}, so nothing could start cachepin when it is down, and Claude Code is not routed. "
            "Use `cachepin run -- claude`."
        )
    return None


def refuse_a_loop(server: Server, port: int) -> None:
    if server.listens_here_on(port):
        raise CachepinError(
            f"{server.address} is cachepin's own port, and cannot be its upstream too. "
            f"Set {BASE_URL} to your server, or leave it as it is and keep `cachepin serve` running."
        )


def route_through_us(proposal: Proposal, home: Home, port: int, *, chosen: bool) -> None:
    routing = proposal.routing
    refuse_a_loop(routing.server, port)
    target = target_file(proposal)
    route = _route_for(routing, target, chosen)
    proposal.route = route
    take_back_variables(proposal, home, target)
    url = route_url(route, port)
    url_before = route.instead_of if route.place is Place.REPLACED else None
    command = hook_command(home, port, target.path, url_before)
    if sys.platform == "win32" and not proposal.summary.client_is(newest=LAST_CLIENT_THAT_NEEDS_A_SHELL):
        command = without_a_shell(command)
    edits = _hook_edits(target, command)
    edits += proposal.edits_for(loopback_exemption(proposal.settings), target)
    if target.env.get(BASE_URL) != url:
        edits.append(Edit(target.path, URL_KEY, url))
    if routing.server.only_claude_answers:
        gain = "Side requests and plan use are counted too. Bodies go through unchanged, so this alone saves nothing."
    else:
        gain = proposal.past_loss(Cause.STAMP, "Turns, sessions and subagents reuse what the server has already read.")
    reason = f"{routing.evidence or 'You asked for the proxy.'} A silent hook starts the service whenever it is down."
    proposal.add(f"Route Claude Code through cachepin to {routing.label}", reason, gain, tuple(edits))
    add_route_variables(proposal, target)
    if edits:
        proposal.notes += _who_goes_there(route, routing)


def _route_for(routing: Routing, target: SettingsFile, chosen: bool) -> Route:
    named = routing.named
    chosen = chosen or (routing.route is not None and routing.route.chosen)
    if named is None or named.file is None:
        place = Place.USER if target.level is Level.USER else Place.LOCAL
        return Route(routing.server, place, chosen=chosen)
    if named.value:
        check_url(named.value)  # it is about to be stored
    place = Place.REPLACED if named.file.path == target.path else Place.LOCAL
    names_the_same = is_same_url(named.value, routing.server.url)
    return Route(routing.server, place, named.value, chosen=chosen and not names_the_same)


def _hook_edits(target: SettingsFile, command: str) -> list[Edit]:
    edits = []
    for event in HOOK_EVENTS:
        present = our_hooks(target.values.get("hooks", {}).get(event))
        if all(hook.command != command for hook in present):
            edits.append(Edit(target.path, ("hooks", event), command))
    return edits


def _who_goes_there(route: Route, routing: Routing) -> list[str]:
    if not route.chosen or route.server.is_anthropic:
        return []
    notes = [f"Plain `claude` will now go to {route.server.label}."]
    if route.server.is_local_model:
        if route.place is not Place.REPLACED:
            notes.append(f"A launch with its own {BASE_URL} is refused, unless it goes through `cachepin run`.")
    elif route.destination(route.instead_of).credentials is Credentials.NONE:
        notes.append(
            f"Your key is for the server that your settings name, so {route.server.label} gets none. "
            f"If it needs one, set {BASE_URL} and that key in your settings, and fix again."
        )
    else:
        notes.append(
            "A subscription's login is not sent there, nor a key of Anthropic's that has not gone there before. "
            f"A launch with its own {BASE_URL} keeps its server."
        )
    if routing.named and routing.comes_from_the_shell and not is_same_url(routing.named.value, route.server.url):
        notes.append(f"This shell sets such a {BASE_URL}.")
    return notes


def _switch_fixes_on(proposal: Proposal, configuration: Configuration) -> None:
    off = [fix for fix in FIXES if fix.default and fix.name not in configuration.switches.on]
    if off:
        title = f"Switch on: {', '.join(fix.title for fix in off)}"
        reason = " ".join(fix.help for fix in off)
        proposal.changes.append(
            Change(title, reason, "The fixes apply again.", options={fix.name: True for fix in off})
        )
