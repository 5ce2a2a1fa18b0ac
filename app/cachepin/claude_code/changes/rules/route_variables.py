"""The variables that go with a route, and that go again when its server changes."""

import sys
from dataclasses import replace
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from cachepin.claude_code.changes.edits import Edit
from cachepin.claude_code.changes.proposal import Proposal
from cachepin.claude_code.routing.routes_in_settings import taken_back, variables_set_with_a_route
from cachepin.claude_code.settings import variables
from cachepin.claude_code.settings.combined import Settings
from cachepin.claude_code.settings.file import SettingsFile
from cachepin.claude_code.settings.undo_record import ChangedKey, load_record
from cachepin.config.paths import Home
from cachepin.config.stores.routes import parse_route_url
from cachepin.diagnosis.causes import Cause
from cachepin.servers.server import Server

_LAST_CLIENT_WITHOUT_TOOL_SEARCH_BEHIND_A_PROXY = "2.1.170"
_LAST_CLIENT_ON_NODE = "2.1.112"


def add_route_variables(proposal: Proposal, target: SettingsFile) -> None:
    server = proposal.routing.server
    if _needs_visible_flags(proposal, target):
        proposal.add(
            "Keep an older Claude Code from setting the terminal's title",
            "That hides its flags, which say whether it reads this project's settings.",
            "Its key reaches the right server, and it is not refused.",
            proposal.edits_for({variables.KEEP_FLAGS_VISIBLE: "1"}, target),
        )
    if server.is_anthropic:
        title = "Keep tool search, fine-grained tool streaming and hint headers"
        edits = proposal.edits_for(restored_features(proposal.settings), target)
        proposal.add(title, "Claude Code switches them off behind a proxy.", "They work as they did.", edits)
    elif needs_tool_search_off(server):
        _switch_tool_search_off(proposal, target)


def _needs_visible_flags(proposal: Proposal, target: SettingsFile) -> bool:
    """Where the route hides another file's URL. A key in that file mostly shows us whether it was read."""
    named = proposal.routing.named
    if named is None or named.file is None or named.file.path == target.path or sys.platform == "win32":
        return False
    if proposal.summary.latest.client is None:
        return not any(named.file.env.get(name) for name in variables.KEYS)
    return proposal.summary.client_is(newest=_LAST_CLIENT_ON_NODE)


def needs_tool_search_off(server: Server) -> bool:
    """Claude and the local model keep a tool that is loaded late out of the prefix."""
    return not (server.only_claude_answers or server.is_local_model)


def _switch_tool_search_off(proposal: Proposal, target: SettingsFile) -> None:
    is_off_by_default = proposal.summary.client_is(newest=_LAST_CLIENT_WITHOUT_TOOL_SEARCH_BEHIND_A_PROXY)
    if is_off_by_default and not proposal.settings.variable(variables.TOOL_SEARCH):
        return
    proposal.add(
        "Switch tool search off",
        "This server cannot keep tools out of the prefix, so each tool that is loaded would rebuild the cache.",
        proposal.past_loss(
            Cause.TOOLS, "No rebuild in mid-session, for a first prompt that is about 8,000 tokens longer."
        ),
        proposal.edits_for({variables.TOOL_SEARCH: "false"}, target),
    )


def restored_features(settings: Settings) -> dict[str, str]:
    """Those that the user has not set either way."""
    return {name: value for name, value in variables.OFF_BEHIND_A_PROXY.items() if not settings.variable(name)}


def loopback_exemption(settings: Settings) -> dict[str, str]:
    """Otherwise the client would ask the company's proxy for our address."""
    if not any(map(settings.variable, ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"))):
        return {}
    environment = settings.environment()
    lists = {name: environment[name] for name in variables.PROXY_EXEMPTIONS if environment.get(name)}
    exemptions = {}
    for name, hosts in (lists or {"NO_PROXY": ""}).items():
        if not proxy_bypass_environment("127.0.0.1", {"no": hosts.replace(" ", ",")}):
            exemptions[name] = f"{hosts},127.0.0.1".lstrip(",")
    return exemptions


def take_back_variables(proposal: Proposal, home: Home, target: SettingsFile | None) -> None:
    """Those that we set for an earlier server. `target` gets the plan's route. Later rules see them gone."""
    record = load_record(home)
    files = []
    edits = []
    for file in proposal.settings.files:
        ours = variables_set_with_a_route(record, file)
        if target is not None and file.path == target.path:
            unwanted = [noted for noted in ours if not _suits(proposal, noted, file)]
        elif parse_route_url(file.env.get(variables.BASE_URL)) or file.is_read_only:
            unwanted = []
        else:
            unwanted = [noted for noted in ours if not _mends_the_users_setting(noted, file)]
        edits += [Edit(file.path, noted.key, None) for noted in unwanted]
        files.append(taken_back(file, unwanted))
    proposal.settings = replace(proposal.settings, files=tuple(files))
    title = f"Take back {', '.join(edit.key[-1] for edit in edits)}"
    proposal.add(title, "cachepin set this for another server.", "Your own settings apply again.", tuple(edits))


def _suits(proposal: Proposal, noted: ChangedKey, file: SettingsFile) -> bool:
    server = proposal.routing.server
    if noted.name == variables.KEEP_FLAGS_VISIBLE:
        return _needs_visible_flags(proposal, file)
    if noted.name in variables.PROXY_EXEMPTIONS:
        return True
    if noted.name in variables.FOR_THE_LOCAL_MODEL:
        return server.is_local_model
    if file.env[noted.name] == variables.OFF_BEHIND_A_PROXY[noted.name]:
        return server.is_anthropic
    return needs_tool_search_off(server)


def _mends_the_users_setting(noted: ChangedKey, file: SettingsFile) -> bool:
    """Another rule switches tool search back on where the user had it off. That needs no route."""
    return noted.name == variables.TOOL_SEARCH and file.env[noted.name] == "true" and noted.before is not None
