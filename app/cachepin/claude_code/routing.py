"""Where Claude Code's requests go, and what kind of server that is."""

import json
from dataclasses import dataclass
from typing import Literal

from cachepin.claude_code.settings import Found, Settings
from cachepin.claude_code.undo_record import load_record
from cachepin.config import routes
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.messages.models import is_claude
from cachepin.messages.upstream import ANTHROPIC_URL, Upstream, is_anthropic_url

BASE_URL = "ANTHROPIC_BASE_URL"
StatedKind = Literal["anthropic", "compatible", "mixed"]
MODEL_VARIABLES = (
    "ANTHROPIC_MODEL",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
    "ANTHROPIC_SMALL_FAST_MODEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
)


@dataclass(frozen=True)
class Routing:
    upstream: Upstream
    """The server that answers in the end."""
    source: Found | None
    """Where the base URL is set; None for Anthropic's default."""
    port: int | None = None
    """Our port, where requests already go through us."""
    evidence: str | None = None
    """What shows the upstream's kind; None where that is only assumed."""


def stated_upstream(url: str, kind: StatedKind) -> Upstream:
    return Upstream(url.strip().rstrip("/"), "anthropic" if kind == "anthropic" else "compatible", kind == "mixed")


def find_routing(home: Home, settings: Settings, kind: StatedKind | None = None) -> Routing:
    source = settings.variable(BASE_URL)
    url, port = source.value if source else ANTHROPIC_URL, None
    if routed := routes.parse_routed_url(url):
        port, name = routed
        known = routes.load_route(home, name)
        if known and kind is None:
            return Routing(known, source, port, "It was set up earlier.")
        url = known.url if known else _url_before_us(home, source)
    if kind:
        return Routing(stated_upstream(url, kind), source, port, "You said what it runs.")
    upstream = stated_upstream(url, "anthropic")
    if is_anthropic_url(upstream.url):
        return Routing(upstream, source, port, "It is Anthropic's own API.")
    for found in filter(None, (*map(settings.variable, MODEL_VARIABLES), settings.setting("model"))):
        if not is_claude(found.value) and found.value != "inherit":
            return Routing(stated_upstream(url, "mixed"), source, port, f"The model {found.value} is not Claude.")
    return Routing(upstream, source, port)


def _url_before_us(home: Home, source: Found | None) -> str:
    changed = load_record(home).files.get(source.where if source else "")
    for noted in changed.keys if changed else ():
        if noted.key == ("env", BASE_URL):
            return str(json.loads(noted.before) if noted.before else noted.effective_before) or ANTHROPIC_URL
    where = source.where if source else "the settings"
    raise CachepinError(
        f"{BASE_URL} in {where} points at a cachepin whose files are gone. Set it to your server again."
    )
