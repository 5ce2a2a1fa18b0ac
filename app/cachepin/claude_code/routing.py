"""Where Claude Code's requests go, and what kind of server that is."""

import json
from dataclasses import dataclass, replace
from typing import Literal

from cachepin.claude_code.settings import Found, Settings
from cachepin.claude_code.undo_record import load_record
from cachepin.config import routes
from cachepin.config.paths import Home, claude_folder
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
_CLOUDS = {
    "BEDROCK": "Amazon Bedrock",
    "VERTEX": "Google Cloud",
    "FOUNDRY": "Microsoft Foundry",
    "ANTHROPIC_AWS": "AWS",
}
_PROVIDER_POLICIES = ("allowedProviders", "enforceAnthropicSignIn", "forceLoginGatewayUrl")


@dataclass(frozen=True)
class Routing:
    upstream: Upstream
    """The server that answers in the end."""
    source: Found | None
    """Where the base URL is set; None for Anthropic's default."""
    url_before_us: str
    port: int | None = None
    """Our port, where requests already go through us."""
    evidence: str | None = None
    """What shows the upstream's kind; None where that is only assumed."""
    cloud: str | None = None

    @property
    def is_anthropic(self) -> bool:
        return self.cloud is None and is_anthropic_url(self.upstream.url)

    @property
    def server(self) -> str:
        return self.cloud or ("the local model" if self.upstream.kind == "engine" else self.upstream.address)


def stated_upstream(url: str, kind: StatedKind) -> Upstream:
    return Upstream(url.strip().rstrip("/"), "anthropic" if kind == "anthropic" else "compatible", kind == "mixed")


def find_routing(
    home: Home,
    settings: Settings,
    kind: StatedKind | None = None,
    url: str | None = None,
    answered_by: str | None = None,
) -> Routing:
    """`kind` and `url` are the user's word, and `answered_by` a model other than Claude that history shows."""
    for name, cloud in _CLOUDS.items():
        if (found := settings.variable(f"CLAUDE_CODE_USE_{name}")) and found.is_on:
            return Routing(Upstream(ANTHROPIC_URL), None, ANTHROPIC_URL, evidence=f"It is {cloud}.", cloud=cloud)
    source = settings.variable(BASE_URL)
    own, port, known = source.value if source else ANTHROPIC_URL, None, None
    if routed := routes.parse_routed_url(own):
        port, known = routed[0], routes.load_route(home, routed[1])
        own = known.url if known and known.kind != "engine" else _url_before_us(home, source)
    routing = Routing(known or stated_upstream(url or own, "anthropic"), source, own, port)
    if known and not (kind or url):
        return replace(routing, evidence="It was set up earlier.")
    url = url or own
    if kind:
        return replace(routing, upstream=stated_upstream(url, kind), evidence="You said what the server runs.")
    if is_anthropic_url(url):
        return replace(routing, upstream=stated_upstream(url, "anthropic"), evidence="It is Anthropic's own API.")
    configured = (
        found.value for found in (*map(settings.variable, MODEL_VARIABLES), settings.setting("model")) if found
    )
    if model := next((name for name in configured if not is_claude(name) and name != "inherit"), answered_by):
        return replace(routing, upstream=stated_upstream(url, "mixed"), evidence=f"The model {model} is not Claude.")
    return replace(routing, upstream=stated_upstream(url, "anthropic"))


def obstacle_to_routing(settings: Settings, routing: Routing) -> str | None:
    if routing.cloud:
        return f"Claude Code talks to {routing.cloud} in a protocol that cachepin does not relay."
    policies = [(BASE_URL, routing.source), *((name, settings.setting(name)) for name in _PROVIDER_POLICIES)]
    for name, found in policies:
        if found and found.managed:
            return f"Your organisation sets {name} in {found.where}, so Claude Code is not routed through cachepin."
    remote = claude_folder() / "remote-settings.json"
    if routing.is_anthropic and not routing.port and remote.exists() and remote.stat().st_size > len("{}\r\n"):
        return "Your organisation sends settings from its server, which a proxy would cut off, so none is set up."
    return None


def _url_before_us(home: Home, source: Found | None) -> str:
    changed = load_record(home).files.get(source.where if source else "")
    for noted in changed.keys if changed else ():
        if noted.key == ("env", BASE_URL):
            return str(json.loads(noted.before) if noted.before else noted.effective_before) or ANTHROPIC_URL
    where = source.where if source else "the settings"
    raise CachepinError(
        f"{BASE_URL} in {where} points at a cachepin whose files are gone. Set it to your server again."
    )
