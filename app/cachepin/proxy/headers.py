"""Which headers pass, each way."""

from collections.abc import Iterable, Mapping

from cachepin.fixes.beta_tokens import tokens_of
from cachepin.servers.route import ANTHROPICS_KEYS, Credentials

Headers = list[tuple[bytes, bytes]]
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
_SUBSCRIPTION_BETA = "oauth-"
_SUBSCRIPTION_TOKEN = b"sk-ant-oat"
# ANTHROPIC_CUSTOM_HEADERS can put a secret under any name, so it is the harmless ones that are listed.
_WITHOUT_A_SECRET = (
    *(b"accept", b"anthropic-beta", b"anthropic-version", b"content-", b"user-agent", b"via"),
    *(b"x-app", b"x-claude-code-", b"x-stainless-"),
)


def by_name(headers: Headers) -> dict[str, str]:
    values: dict[str, str] = {}
    for raw_name, raw_value in headers:
        name = raw_name.decode("latin-1")
        value = raw_value.decode("latin-1")
        values[name] = f"{values[name]},{value}" if name in values else value
    return values


def end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    lowered = [(name.lower(), value) for name, value in headers]
    dropped = set(_HOP_BY_HOP)
    for name, value in lowered:
        if name == b"connection":
            dropped.update(token.strip().lower() for token in value.split(b","))
    return without(lowered, *dropped)


def without(headers: Headers, *names: bytes) -> Headers:
    return [(name, value) for name, value in headers if name not in names]


def with_betas(headers: Headers, betas: str) -> Headers:
    if betas == by_name(headers).get("anthropic-beta", ""):
        return headers
    headers = without(headers, b"anthropic-beta")
    if betas:
        headers.append((b"anthropic-beta", betas.encode("latin-1")))
    return headers


def is_subscription(betas: str) -> bool:
    return any(token.startswith(_SUBSCRIPTION_BETA) for token in tokens_of(betas))


def keys_in(headers: Mapping[str, str]) -> list[str]:
    """A subscription's login is no key."""
    keys = [headers.get("x-api-key", "")]
    if not is_subscription(headers.get("anthropic-beta", "")):
        keys.append(headers.get("authorization", "").removeprefix("Bearer "))
    return [key for key in keys if key]


def with_only(headers: Headers, credentials: Credentials) -> Headers:
    if credentials is Credentials.ALL:
        return headers
    betas = by_name(headers).get("anthropic-beta", "")
    if is_subscription(betas):
        other_betas = [token for token in tokens_of(betas) if not token.startswith(_SUBSCRIPTION_BETA)]
        headers = with_betas(without(headers, b"authorization"), ",".join(other_betas))
    if credentials is Credentials.NONE:
        return [(name, value) for name, value in headers if name.startswith(_WITHOUT_A_SECRET) and b"key" not in name]
    kept_back = _SUBSCRIPTION_TOKEN if credentials is Credentials.ALL_BUT_A_SUBSCRIPTION else ANTHROPICS_KEYS.encode()
    return [(name, value) for name, value in headers if kept_back not in value]
