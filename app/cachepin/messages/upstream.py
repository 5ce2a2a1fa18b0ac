"""The server behind the proxy."""

import ipaddress
from typing import Literal
from urllib.parse import urlsplit

import msgspec

from cachepin.errors import CachepinError
from cachepin.messages.models import is_claude

Kind = Literal["anthropic", "compatible", "engine"]
ANTHROPIC_URL = "https://api.anthropic.com"
_LOCAL_SUFFIXES = (".local", ".lan", ".home.arpa", ".docker.internal", ".ts.net")


class Upstream(msgspec.Struct, frozen=True):
    url: str
    kind: Kind = "anthropic"
    mixed: bool = False
    """It may serve Claude beside other models, so requests for Claude's are left alone."""

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise CachepinError("The upstream must be a URL such as http://127.0.0.1:8080 or https://example.com.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise CachepinError(
                "The upstream's URL has a user name, password or query, which cachepin will not store. "
                "Move it to ANTHROPIC_AUTH_TOKEN or ANTHROPIC_CUSTOM_HEADERS."
            )
        if self.kind != "anthropic" and is_anthropic_url(self.url):
            raise CachepinError(f"{parts.hostname} is Anthropic's own API, so its kind can only be anthropic.")

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def address(self) -> str:
        """Host and port, without the path, which may hold a secret."""
        return urlsplit(self.url).netloc

    def kind_for(self, model: str) -> Kind:
        return "anthropic" if self.mixed and is_claude(model) else self.kind


def is_anthropic_url(url: str) -> bool:
    return f".{urlsplit(url).hostname}".rstrip(".").endswith((".anthropic.com", ".claude.com", ".claude.ai"))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_local(host: str) -> bool:
    """On this machine or its own network, where tokens cost time and not money."""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_SUFFIXES)
