"""The routes that clients were given, each under a path of its own.

A route is named after its content, and is never removed, so a running session keeps its server
whatever is set up later. Its URL also says what it replaced, so that undo needs nothing but the settings.
"""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import xxhash

from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.servers.addresses import has_a_path, without_path
from cachepin.servers.route import Place, Route
from cachepin.servers.server import Answers, Server

VERSION = 3
PREFIX = "/_cachepin/to/"
NAME_LENGTH = 12
_ROUTE_URL = re.compile(
    rf"http://127\.0\.0\.1:(?P<port>\d{{1,5}}){PREFIX}(?P<name>[0-9a-f]{{{NAME_LENGTH}}})"
    r"(?:-(?P<added>added)|-was-(?P<was>[\w-]*))?/?",
    re.ASCII,
)


@dataclass(frozen=True)
class RouteUrl:
    port: int
    name: str
    added: bool
    """Its file named no URL before."""
    was: str | None
    """The URL that it replaced in its file. A URL of release 0.1 says neither."""


class _Upstream(msgspec.Struct):
    """A server in version 1."""

    url: str
    kind: Answers = Answers.CLAUDE
    mixed: bool = False

    def as_route(self) -> Route:
        if self.mixed:
            return Route(Server(self.url, Answers.BOTH), Place.UNRECORDED)
        stated = self.kind is not Answers.CLAUDE  # only Claude was ever assumed
        return Route(Server(self.url, self.kind, stated), Place.UNRECORDED)


class _RouteFile(msgspec.Struct, omit_defaults=True):
    version: int
    route: Route | None = None
    upstream: _Upstream | None = None


def route_name(route: Route) -> str:
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode(route))[:NAME_LENGTH]


def route_url(route: Route, port: int) -> str:
    url = f"http://127.0.0.1:{port}{PREFIX}{route_name(route)}"
    if route.place is Place.REPLACED:
        encoded = base64.urlsafe_b64encode((route.instead_of or "").encode()).decode()
        return f"{url}-was-{encoded.rstrip('=')}"
    if route.place is Place.COMMAND:
        return url
    return f"{url}-added"


def parse_route_url(url: str | None) -> RouteUrl | None:
    """None where it is not one that we gave out."""
    match = _ROUTE_URL.fullmatch(url or "")
    if match is None:
        return None
    was = None
    if match["was"] is not None:
        try:
            was = base64.urlsafe_b64decode(match["was"] + "==").decode()
        except ValueError:
            return None
    return RouteUrl(int(match["port"]), match["name"], bool(match["added"]), was)


def save_route(home: Home, route: Route) -> None:
    home.create()
    name = route_name(route)
    replace_route(home, name, route)
    _undone_marker(home, name).unlink(missing_ok=True)


def replace_route(home: Home, name: str, route: Route) -> None:
    save_json(home.routes / f"{name}.json", _RouteFile(VERSION, route))


def load_route(home: Home, name: str) -> Route | None:
    if not name.isalnum():
        return None
    stored = load_json(home.routes / f"{name}.json", _RouteFile, version=VERSION)
    if stored is None:
        return None
    return stored.upstream.as_route() if stored.upstream else stored.route


def load_whole_route(home: Home, name: str) -> Route | None:
    route = load_route(home, name)
    return None if route is None or route.lost_its_paths else route


def load_routes(home: Home) -> dict[str, Route]:
    """All that can be read, by name."""
    routes = {}
    for path in home.routes.glob("*.json"):
        with suppress(CachepinError, OSError):
            route = load_route(home, path.stem)
            if route is not None:
                routes[path.stem] = route
    return routes


def forget_paths(home: Home) -> None:
    """The path of a server's URL may hold a secret. A running service keeps it in memory, for running sessions."""
    for name, route in load_routes(home).items():
        if not (has_a_path(route.server.url) or has_a_path(route.instead_of or "")):
            continue
        server = msgspec.structs.replace(route.server, url=without_path(route.server.url))
        instead_of = route.instead_of and without_path(route.instead_of)
        shortened = msgspec.structs.replace(route, server=server, instead_of=instead_of, lost_its_paths=True)
        path = home.routes / f"{name}.json"
        path.unlink()  # first, so that the secret goes on a full disk too
        with suppress(OSError):
            save_json(path, _RouteFile(VERSION, shortened))


def mark_undone(home: Home, name: str) -> None:
    """Running sessions may still use the route, and from now on their requests pass unchanged."""
    if home.routes.is_dir():
        _undone_marker(home, name).touch()


def is_undone(home: Home, name: str) -> bool:
    return _undone_marker(home, name).exists()


def _undone_marker(home: Home, name: str) -> Path:
    return home.routes / f"{name}.undone"
