"""A route for one launch, which changes no settings file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cachepin.claude_code import variables
from cachepin.claude_code.routes_in_settings import without_variables_set_with_a_route
from cachepin.claude_code.routing import Routing, UsersWord, find_routing, obstacle_to_routing
from cachepin.claude_code.rules.route import LOST_BEHIND_A_PROXY, refuse_a_loop
from cachepin.claude_code.rules.route_variables import loopback_exemption, needs_tool_search_off, restored_features
from cachepin.claude_code.settings import Settings
from cachepin.claude_code.undo_record import load_record
from cachepin.config.paths import Home
from cachepin.config.routes import route_url, save_route
from cachepin.control.launch import ensure_current_service
from cachepin.errors import CachepinError
from cachepin.servers.addresses import check_url, is_same_url
from cachepin.servers.route import Credentials, Place, Route
from cachepin.servers.server import Answers


@dataclass
class RoutedLaunch:
    variables: dict[str, str]
    warnings: list[str] = field(default_factory=list)


def route_one_launch(
    home: Home, url: str | None, answers: Answers | None, given: dict[str, Any], *, is_client: bool
) -> RoutedLaunch:
    """`given` are the settings on the client's own command line. Only the client itself can be given ours."""
    settings = Settings.read(Path.cwd())
    given_url = given.get("env", {}).get(variables.BASE_URL)
    routing = find_routing(home, settings, UsersWord(url=url or given_url, answers=answers, shell_first=True))
    obstacle = obstacle_to_routing(settings, routing)
    if obstacle:
        raise CachepinError(obstacle)
    port = ensure_current_service(home).address.port
    refuse_a_loop(routing.server, port)
    route = _route_for(routing, given_url, chosen=url is not None)
    save_route(home, route)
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
    if not is_client and in_force and in_force.file:
        launch.warnings.append(
            f"{in_force.where} sets {variables.BASE_URL}, which beats this command's. If the command starts Claude "
            "Code, that bypasses `cachepin run`. Name `claude` itself, or use `cachepin fix`."
        )
    return launch


def _route_for(routing: Routing, given_url: str | None, chosen: bool) -> Route:
    if given_url:  # the command line beats every file, so nothing else can name a server
        check_url(given_url)
        return Route(routing.server, Place.REPLACED, given_url)
    named_url = routing.named.value if routing.named else None
    if named_url:
        check_url(named_url)  # it is about to be stored
    is_chosen = chosen or (_keeps_the_fixed_route(routing) and routing.route is not None and routing.route.chosen)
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
