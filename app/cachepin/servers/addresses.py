"""What a URL or a host tells."""

import ipaddress
from urllib.parse import urlsplit

from cachepin.errors import CachepinError

ANTHROPIC_URL = "https://api.anthropic.com"
_ANTHROPIC_DOMAINS = (".anthropic.com", ".claude.com", ".claude.ai")
_LOCAL_DOMAINS = (".local", ".lan", ".home.arpa", ".docker.internal", ".ts.net")
_DEFAULT_PORTS = {"http": 80, "https": 443}


def tidy_url(url: str) -> str:
    return url.strip().rstrip("/")


def without_path(url: str) -> str:
    """A path may hold a secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


def has_a_path(url: str) -> bool:
    return bool(urlsplit(url).path.strip("/"))


def check_url(url: str) -> None:
    """Raises CachepinError for one that we cannot relay to, or must not store."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in _DEFAULT_PORTS and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise CachepinError("The upstream must be a URL such as http://127.0.0.1:8080 or https://example.com.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise CachepinError(
            "The upstream's URL has a user name, password or query, which cachepin will not store. "
            "Move it to ANTHROPIC_AUTH_TOKEN or ANTHROPIC_CUSTOM_HEADERS."
        )


def is_same_url(first: str | None, second: str | None) -> bool:
    if first is None or second is None:
        return False
    return _comparable(first) == _comparable(second)


def _comparable(url: str) -> tuple[object, ...]:
    try:
        parts = urlsplit(tidy_url(url))
        port = parts.port or _DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return (url,)
    return parts.scheme, parts.hostname, port, parts.path, parts.query


def is_anthropic_url(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return f".{host.rstrip('.')}".endswith(_ANTHROPIC_DOMAINS)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_local(host: str) -> bool:
    """On this machine or its own network."""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_DOMAINS)
