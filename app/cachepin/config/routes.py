"""Each upstream's own path prefix.

A route is named after its content, and is never changed or removed, so a running session keeps
its server whatever is set up later.
"""

import re

import msgspec
import xxhash

from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home
from cachepin.messages.upstream import Upstream

VERSION = 1
PREFIX = "/_cachepin/to/"
_ROUTED_URL = re.compile(rf"http://127\.0\.0\.1:(\d+){PREFIX}([0-9a-f]{{12}})/?")


class _Route(msgspec.Struct):
    upstream: Upstream
    version: int = VERSION


def route_name(upstream: Upstream) -> str:
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode([upstream.url, upstream.kind, upstream.mixed]))[:12]


def routed_url(upstream: Upstream, port: int) -> str:
    return f"http://127.0.0.1:{port}{PREFIX}{route_name(upstream)}"


def save_route(home: Home, upstream: Upstream) -> None:
    home.create()
    save_json(home.routes / f"{route_name(upstream)}.json", _Route(upstream))


def load_route(home: Home, name: str) -> Upstream | None:
    route = load_json(home.routes / f"{name}.json", _Route, version=VERSION) if name.isalnum() else None
    return route.upstream if route else None


def parse_routed_url(url: str) -> tuple[int, str] | None:
    """The port and the route's name, where `url` is one that we gave out."""
    match = _ROUTED_URL.fullmatch(url)
    return (int(match[1]), match[2]) if match else None
