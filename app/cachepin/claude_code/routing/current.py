"""Where Claude Code's requests go, and who answers there."""

from dataclasses import dataclass, replace
from pathlib import Path

from cachepin.claude_code.routing.route_migration import load_migrated_route
from cachepin.claude_code.routing.routes_in_settings import url_in_files, without_variables_set_with_a_route
from cachepin.claude_code.settings import variables
from cachepin.claude_code.settings.combined import Found, Settings
from cachepin.claude_code.settings.file import SettingsFile
from cachepin.claude_code.settings.undo_record import UndoRecord, load_record
from cachepin.config.paths import Home
from cachepin.config.stores.routes import load_whole_route, parse_route_url
from cachepin.savings.history_summary import LatestSession
from cachepin.servers.addresses import ANTHROPIC_URL, is_same_url
from cachepin.servers.evidence import Evidence, weigh_evidence, weigh_labels
from cachepin.servers.route import Route
from cachepin.servers.server import ANTHROPIC, Answers, Server

_PROVIDER_POLICIES = ("allowedProviders", "enforceAnthropicSignIn", "forceLoginGatewayUrl")
_EMPTY_SETTINGS_BYTES = len("{}\r\n")


@dataclass(frozen=True)
class Routing:
    server: Server
    """The one that answers in the end."""
    named: Found | None = None
    """The URL that Claude Code would use without us. None where nothing names one."""
    routed_in: SettingsFile | None = None
    """The file whose route of ours is in force."""
    route: Route | None = None
    """That route, unless its file is lost."""
    evidence: str | None = None
    """What shows who answers; None where Claude is only assumed."""
    cloud: str | None = None

    @property
    def is_routed(self) -> bool:
        return self.routed_in is not None

    @property
    def comes_from_the_shell(self) -> bool:
        return self.named is not None and self.named.file is None

    @property
    def is_anthropic(self) -> bool:
        return self.cloud is None and self.server.is_anthropic

    @property
    def label(self) -> str:
        return self.cloud or self.server.label


@dataclass(frozen=True, kw_only=True)
class UsersWord:
    url: str | None = None
    answers: Answers | None = None
    shell_first: bool = False
    """The shell's URL counts, even where a route of ours overrides it."""


def find_routing(
    home: Home, settings: Settings, word: UsersWord | None = None, latest: LatestSession | None = None
) -> Routing:
    word = word or UsersWord()
    for name, cloud in variables.CLOUDS.items():
        if settings.is_on(name):
            return Routing(ANTHROPIC, evidence=f"It is {cloud}.", cloud=cloud)
    record = load_record(home)
    routing = _as_set_up(home, record, settings)
    url = word.url or _url_in_use(routing, word)
    earlier = routing.route.server if routing.route and is_same_url(routing.route.server.url, url) else None
    if word.answers and not (earlier and earlier.is_local_model):
        server = Server.at(url, word.answers, stated=True)
        return replace(routing, server=server, evidence="You said what the server runs.")
    if earlier and earlier.stated:
        return replace(routing, server=earlier, evidence="It was set up earlier.")
    server = Server.at(url)
    if server.is_anthropic:
        return replace(routing, server=server, evidence="It is Anthropic's own API.")
    evidence = _labels_evidence(settings) or _evidence(home, record, settings, server, latest or LatestSession())
    if evidence:
        return replace(
            routing, server=Server.at(url, evidence.answers, stated=evidence.stated), evidence=evidence.reason
        )
    if earlier:
        return replace(routing, server=earlier, evidence="It was set up earlier.")
    return replace(routing, server=server)


def _as_set_up(home: Home, record: UndoRecord, settings: Settings) -> Routing:
    named = url_in_files(home, record, settings.files) or _url_in_the_shell(home, settings)
    in_force = settings.variable(variables.BASE_URL)
    route_url = parse_route_url(in_force.value) if in_force else None
    if in_force is None or in_force.file is None or route_url is None:
        return Routing(ANTHROPIC, named)
    route = load_migrated_route(home, route_url.name)
    if route is not None and route.lost_its_paths:
        route = None
    return Routing(ANTHROPIC, named, in_force.file, route)


def _url_in_the_shell(home: Home, settings: Settings) -> Found | None:
    """A command that runs inside a routed session inherits our route."""
    url = settings.shell.get(variables.BASE_URL)
    route_url = parse_route_url(url)
    if route_url is not None:
        route = load_whole_route(home, route_url.name)
        url = route.instead_of if route else route_url.was
    return Found(url, None) if url else None


def _url_in_use(routing: Routing, word: UsersWord) -> str:
    named_url = str(routing.named.value) if routing.named else ""
    route = routing.route
    if route is None:
        return named_url or ANTHROPIC_URL
    if routing.comes_from_the_shell and not word.shell_first:
        return route.server.url
    if is_same_url(named_url, route.instead_of) or (route.chosen and not named_url):
        return route.server.url
    return named_url or ANTHROPIC_URL


def _labels_evidence(settings: Settings) -> Evidence | None:
    environment = settings.environment()
    tiers = [(environment.get(model), environment.get(label)) for model, label in variables.MODEL_LABELS.items()]
    found = [*map(settings.variable, variables.MODELS), settings.setting("model")]
    return weigh_labels(tiers, [model.value for model in found if model])


def _evidence(
    home: Home, record: UndoRecord, settings: Settings, server: Server, latest: LatestSession
) -> Evidence | None:
    own_settings = without_variables_set_with_a_route(record, settings)
    found = [*map(own_settings.variable, variables.MODELS), own_settings.setting("model")]
    configured = [model.value for model in found if model]
    if latest.server is not None:
        replies = latest.replies if latest.server == server.address else []
        return weigh_evidence(configured, replies, surely_its_own=True)
    its_settings = Settings.read(Path(latest.project) if latest.project else None, folder=settings.folder)
    its_url = url_in_files(home, record, its_settings.files)
    if its_url is not None:
        replies = latest.replies if is_same_url(its_url.value, server.url) else []
        return weigh_evidence(configured, replies, surely_its_own=True)
    # That session had its URL from the shell, so it cannot have been one that a file names here.
    is_named_in_a_file = url_in_files(home, record, settings.files) is not None
    return weigh_evidence(configured, latest.replies, surely_its_own=not is_named_in_a_file)


def obstacle_to_routing(settings: Settings, routing: Routing) -> str | None:
    if routing.cloud:
        return f"Claude Code uses {routing.cloud}, in a protocol that cachepin does not relay."
    policies = {name: settings.setting(name) for name in _PROVIDER_POLICIES}
    for name, found in {variables.BASE_URL: routing.named, **policies}.items():
        if found and found.managed:
            return f"Your organisation sets {name} in {found.where}, so Claude Code is not routed through cachepin."
    remote = settings.folder / "remote-settings.json"
    has_remote_settings = remote.exists() and remote.stat().st_size > _EMPTY_SETTINGS_BYTES
    talks_to_anthropic_now = routing.is_anthropic and not routing.is_routed
    if has_remote_settings and talks_to_anthropic_now:
        return "Your organisation sends settings from its server, which a proxy would cut off, so none is set up."
    return None
