"""Where one request goes, and with what."""

from dataclasses import dataclass

from cachepin.fixes.rewriter import Switches
from cachepin.proxy.connections import Network
from cachepin.servers.route import Credentials
from cachepin.servers.server import Server


@dataclass(frozen=True)
class Delivery:
    server: Server
    path: bytes
    """Without our prefix."""
    credentials: Credentials
    network: Network
    switches: Switches
