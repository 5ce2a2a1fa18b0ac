"""Decides where each request goes, and with which of its credentials."""

import asyncio
import os
from collections import defaultdict
from dataclasses import dataclass

import msgspec
from starlette.types import Scope

from cachepin.claude_code.routing.destinations import find_destination
from cachepin.claude_code.routing.launches import Launches
from cachepin.claude_code.routing.route_migration import load_migrated_route
from cachepin.claude_code.routing.sent_keys import SentKeys
from cachepin.claude_code.settings.combined import Settings
from cachepin.config.paths import Home
from cachepin.config.stores import routes
from cachepin.errors import CachepinError
from cachepin.fixes.rewriter import ALL_OFF, Switches
from cachepin.messages.api_error import ApiError
from cachepin.messages.caller import identify
from cachepin.proxy.connections import Network
from cachepin.proxy.delivery import Delivery
from cachepin.proxy.headers import keys_in
from cachepin.servers.addresses import is_loopback
from cachepin.servers.route import Credentials, Destination, Place, Route
from cachepin.servers.server import Server

_PREFIX = routes.PREFIX.encode()


@dataclass(frozen=True)
class _Connection:
    client_port: int
    own_port: int


class Deliveries:
    def __init__(self, home: Home, bare: Server | None) -> None:
        """`bare` gets the requests that name no route."""
        self.launches = Launches(home)
        self.replies: dict[str, dict[str, str]] = defaultdict(dict)
        """For each server's address, the model that last answered to each name. The recorder keeps it current."""
        self._home = home
        self._bare = bare
        self._own_network = Network.of(Settings.read(None).environment())
        self._routes: dict[str, Route] = {}
        self._sent_keys = SentKeys(home)

    def hold_routes(self) -> None:
        """Running sessions need their server's whole URL after undo has taken it off the disk."""
        stored = routes.load_routes(self._home)
        self._routes |= {name: route for name, route in stored.items() if not route.lost_its_paths}

    async def delivery(self, scope: Scope, headers: dict[str, str], switches: Switches) -> Delivery:
        """Raises ApiError."""
        path: bytes = scope["raw_path"]
        _, client_port = scope["client"]
        _, own_port = scope["server"]
        if path.startswith(_PREFIX):
            segment, slash, rest = path.removeprefix(_PREFIX).partition(b"/")
            path = slash + rest
            name = segment[: routes.NAME_LENGTH].decode("latin-1")
            route = self._route(name, f"http://127.0.0.1:{own_port}{routes.PREFIX}{segment.decode('latin-1')}")
            destination, network = await self._on_route(name, route, _Connection(client_port, own_port), headers)
            if routes.is_undone(self._home, name) and not destination.server.is_local_model:
                switches = ALL_OFF
        elif self._bare is not None:
            destination = Destination(self._bare)
            network = self._own_network
        else:  # a guess could send a credential to a server that it was never meant for
            raise ApiError(
                404, "cachepin has no upstream at this URL. Run `cachepin fix`, or `cachepin serve --upstream URL`."
            )
        server = destination.server
        if server.listens_here_on(own_port):
            raise ApiError(508, f"The upstream {server.address} is cachepin itself. Name the real server instead.")
        server = msgspec.structs.replace(server, replies=self.replies[server.address])
        return Delivery(server, path, self._credentials(destination, headers), network, switches)

    def _credentials(self, destination: Destination, headers: dict[str, str]) -> Credentials:
        """A key of Anthropic's follows a route to another server only if a launch has sent it there itself."""
        server = destination.server
        if destination.credentials is Credentials.ALL and not server.is_anthropic:
            self._sent_keys.note(server.url, headers.values())
        keeps_them_back = destination.credentials is Credentials.ALL_BUT_ANTHROPICS
        if keeps_them_back and self._sent_keys.all_went_to(server.url, headers.values()):
            return Credentials.ALL_BUT_A_SUBSCRIPTION
        return destination.credentials

    async def _on_route(
        self, name: str, route: Route, connection: _Connection, headers: dict[str, str]
    ) -> tuple[Destination, Network]:
        try:
            if route.place is Place.REPLACED and _needs_no_network_settings(route.server):
                return route.destination(route.instead_of), Network()
            return await asyncio.to_thread(self._for_its_launch, name, route, connection, headers)
        except (CachepinError, OSError) as error:
            raise ApiError(400, str(error)) from None

    def _for_its_launch(
        self, name: str, route: Route, connection: _Connection, headers: dict[str, str]
    ) -> tuple[Destination, Network]:
        caller = identify(headers, None)
        launch = self.launches.find(connection.client_port, connection.own_port, caller.session)
        if launch and caller.client and launch.version is None:
            launch.version = caller.client
            launch.servers.clear()  # its first probe names no version, and which files it reads depends on that
        possible = launch.possible_settings() if launch else [Settings.read(None, os.environ)]
        destination = find_destination(self._home, name, route, possible, launch, keys_in(headers))
        return destination, Network.of(possible[0].environment())

    def _route(self, name: str, url: str) -> Route:
        if name not in self._routes:
            try:
                route = load_migrated_route(self._home, name)
            except (CachepinError, OSError) as error:
                raise ApiError(500, f"cachepin cannot tell this URL's upstream: {error}") from None
            if route is None:
                raise ApiError(404, "cachepin does not know this URL's upstream. Run `cachepin undo`, then fix again.")
            if route.lost_its_paths:  # not kept, since the next fix brings them back
                return _with_what_it_replaced(route, url)
            self._routes[name] = route
        return self._routes[name]


def _with_what_it_replaced(route: Route, url: str) -> Route:
    """The route's own URL still has that, path and all. Only the host that we stored is believed."""
    route_url = routes.parse_route_url(url)
    was = route_url.was if route_url else None
    is_its_host = was is not None and f"{was}/".startswith(f"{route.instead_of}/")
    return msgspec.structs.replace(route, instead_of=was if is_its_host else None)


def _needs_no_network_settings(server: Server) -> bool:
    return server.url.startswith("http:") and (server.is_local_model or is_loopback(server.host))
