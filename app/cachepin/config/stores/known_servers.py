"""Who answers at servers that no route leads to, as the click has learned it. The companion's fixes go by this."""

import msgspec

from cachepin.config.files import load_json, save_json
from cachepin.config.paths import Home
from cachepin.servers.server import Answers, Server

VERSION = 1


class KnownServer(msgspec.Struct, frozen=True):
    answers: Answers
    stated: bool


class _File(msgspec.Struct):
    version: int = VERSION
    servers: dict[str, KnownServer] = {}


def load_known_servers(home: Home) -> dict[str, KnownServer]:
    """By host and port."""
    return (load_json(home.known_servers, _File, version=VERSION) or _File()).servers


def remember_server(home: Home, server: Server) -> None:
    servers = {**load_known_servers(home), server.address: KnownServer(server.answers, server.stated)}
    save_json(home.known_servers, _File(servers=servers))
