"""A route for one launch, which changes no settings file."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from cachepin.claude_code.changes.rules.route import LOST_BEHIND_A_PROXY, refuse_a_loop
from cachepin.claude_code.changes.rules.route_variables import (
    loopback_exemption,
    needs_tool_search_off,
    restored_features,
)
from cachepin.claude_code.routing.current import Routing, UsersWord, find_routing, obstacle_to_routing
from cachepin.claude_code.routing.routes_in_settings import without_variables_set_with_a_route
from cachepin.claude_code.routing.sent_keys import note_keys_in_use
from cachepin.claude_code.settings import variables
from cachepin.claude_code.settings.combined import Settings
from cachepin.claude_code.settings.file import Level
from cachepin.claude_code.settings.flags import Flags
from cachepin.claude_code.settings.login_state import variables_in_its_state
from cachepin.claude_code.settings.undo_record import load_record
from cachepin.config.paths import Home, claude_folder
from cachepin.config.stores.routes import route_url, save_route
from cachepin.control.launch import ensure_current_service
from cachepin.errors import CachepinError
from cachepin.servers.addresses import check_url, is_same_url
from cachepin.servers.route import Credentials, Place, Route
from cachepin.servers.server import Answers


@dataclass
class RoutedLaunch:
    variables: dict[str, str]
    warnings: list[str] = field(default_factory=list)


def route_one_launch(home: Home, url: str | None, answers: Answers | None, flags: Flags | None) -> RoutedLaunch:
    """`flags` are the client's, and None for any other command. Only the client itself can be given our settings."""
    settings = _settings_of(flags)
    routing = find_routing(home, settings, UsersWord(url=url, answers=answers, shell_first=True))
    obstacle = obstacle_to_routing(settings, routing)
    if obstacle:
        raise CachepinError(obstacle)
    port = ensure_current_service(home).address.port
    refuse_a_loop(routing.server, port)
    route = _route_for(routing, chosen=url is not None)
    save_route(home, route)
    if flags is not None:
        note_keys_in_use(home, settings, routing)
    launch = RoutedLaunch(_variables_for(home, settings, routing))
    launch.variables[variables.BASE_URL] = route_url(route, port)
    if routing.evidence is None:
        launch.warnings.append(
            f"{routing.label} is assumed to run Claude. If it does not, add `--upstream-kind compatible`."
        )
    if routing.is_anthropic and not routing.is_routed:
        launch.warnings.append(LOST_BEHIND_A_PROXY)
    if route.destination(route.instead_of).credentials is Credentials.NONE and not routing.server.is_local_model:
        launch.warnings.append(f"Your key is for another server, so {routing.label} gets none.")
    in_force = settings.variable(variables.BASE_URL)
    if flags is None and in_force and in_force.file:
        launch.warnings.append(
            f"{in_force.where} sets {variables.BASE_URL}, which beats this command's. If the command starts Claude "
            "Code, that bypasses `cachepin run`. Name `claude` itself, or use `cachepin fix`."
        )
    return launch


def _settings_of(flags: Flags | None) -> Settings:
    if flags is None:
        return Settings.read(Path.cwd())
    state = variables_in_its_state(claude_folder(), Path.home()) if flags.takes_its_server_from_settings else {}
    return flags.possible_settings(Path.cwd(), os.environ | state)[0]


def _route_for(routing: Routing, chosen: bool) -> Route:
    named = routing.named
    named_url = named.value if named else None
    if named_url:
        check_url(named_url)  # it is about to be stored
    is_chosen = chosen or (_keeps_the_fixed_route(routing) and routing.route is not None and routing.route.chosen)
    if named and named.file and named.file.level is Level.COMMAND_LINE:  # which beats every other file
        return Route(routing.server, Place.REPLACED, named_url, is_chosen and not named_url)
    return Route(routing.server, Place.COMMAND, named_url, is_chosen)


def _keeps_the_fixed_route(routing: Routing) -> bool:
    return routing.route is not None and is_same_url(routing.route.server.url, routing.server.url)


def _variables_for(home: Home, settings: Settings, routing: Routing) -> dict[str, str]:
    values = {}
    if not _keeps_the_fixed_route(routing):  # what the click set for its server does not suit this one
        as_fixed = settings.environment()
        settings = without_variables_set_with_a_route(load_record(home), settings)
        own = settings.environment()
        values = {name: own.get(name, "") for name in as_fixed if as_fixed[name] != own.get(name)}
    if values.get(variables.TOKEN):  # on a command line, other users could read it
        raise CachepinError(
            f"The local model's placeholder in your settings hides this shell's {variables.TOKEN}. "
            "Run `cachepin undo`, and then `cachepin model use` from this shell."
        )
    values |= loopback_exemption(settings)
    if routing.is_anthropic:
        values |= restored_features(settings)
    elif needs_tool_search_off(routing.server) and not settings.variable(variables.TOOL_SEARCH):
        values[variables.TOOL_SEARCH] = "false"
    return values
