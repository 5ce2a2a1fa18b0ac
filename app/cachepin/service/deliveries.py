"""Decides where each request goes, and with which of its credentials."""

import asyncio
import os
from collections import defaultdict
from dataclasses import dataclass

import msgspec
from starlette.types import Scope

from cachepin.claude_code.destinations import find_destination
from cachepin.claude_code.launches import Launches
from cachepin.claude_code.settings import Settings
from cachepin.config import routes
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.fixes.rewriter import ALL_OFF, Switches
from cachepin.messages.api_error import ApiError
from cachepin.messages.caller import identify
from cachepin.proxy.connections import Network
from cachepin.proxy.delivery import Delivery
from cachepin.proxy.headers import keys_in
from cachepin.servers.addresses import is_loopback
from cachepin.servers.route import Destination, Place, Route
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

    async def delivery(self, scope: Scope, headers: dict[str, str], switches: Switches) -> Delivery:
        """Raises ApiError."""
        path: bytes = scope["raw_path"]
        _, client_port = scope["client"]
        _, own_port = scope["server"]
        if path.startswith(_PREFIX):
            segment, slash, rest = path.removeprefix(_PREFIX).partition(b"/")
            path = slash + rest
            name = segment[: routes.NAME_LENGTH].decode("latin-1")
            destination, network = await self._on_route(name, _Connection(client_port, own_port), headers)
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
        return Delivery(server, path, destination.credentials, network, switches)

    async def _on_route(
        self, name: str, connection: _Connection, headers: dict[str, str]
    ) -> tuple[Destination, Network]:
        route = self._route(name)
        if route.place is Place.REPLACED and _needs_no_network_settings(route.server):
            return route.destination(route.instead_of), Network()
        try:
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
        settings = launch.settings() if launch else Settings.read(None, os.environ)
        destination = find_destination(self._home, name, route, settings, launch, keys_in(headers))
        return destination, Network.of(settings.environment())

    def _route(self, name: str) -> Route:
        if name not in self._routes:
            try:
                route = routes.load_route(self._home, name)
            except (CachepinError, OSError) as error:
                raise ApiError(500, f"cachepin cannot tell this URL's upstream: {error}") from None
            if route is None:
                raise ApiError(404, "cachepin does not know this URL's upstream. Run `cachepin undo`, then fix again.")
            self._routes[name] = route
        return self._routes[name]


def _needs_no_network_settings(server: Server) -> bool:
    return server.url.startswith("http:") and (server.is_local_model or is_loopback(server.host))
