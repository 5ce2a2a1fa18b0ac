"""What the click will do."""

from dataclasses import dataclass, field

from cachepin.claude_code.edits import Edit
from cachepin.claude_code.hook_entry import EVENTS, hook_command, our_hooks
from cachepin.claude_code.routing import BASE_URL, Routing, StatedKind, find_routing
from cachepin.claude_code.settings import Settings
from cachepin.config.paths import Home
from cachepin.config.routes import routed_url
from cachepin.errors import CachepinError
from cachepin.messages.upstream import Upstream


@dataclass(frozen=True)
class Change:
    title: str
    reason: str
    edits: tuple[Edit, ...]


@dataclass
class Plan:
    routing: Routing
    route: Upstream | None = None
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def make_plan(home: Home, settings: Settings, port: int, kind: StatedKind | None) -> Plan:
    for file in settings.files:
        if file.fault and file.level != "managed":
            raise CachepinError(file.fault)
    plan = Plan(routing := find_routing(home, settings, kind))
    holder = routing.source.file if routing.source else None
    if holder is None or holder.level == "managed":
        plan.notes.append(f"None of your own settings files names a server in {BASE_URL}, so nothing is routed.")
        return plan
    if routing.evidence is None:
        plan.notes.append(
            f"Nothing shows whether {routing.upstream.address} runs Claude, so it is assumed to, and request bodies "
            "stay as they are. If it does not, run `cachepin fix --upstream-kind compatible`."
        )
    target = settings.at("local") if holder.level == "project" else holder
    url, command = routed_url(routing.upstream, port), hook_command(home, port)
    edits = [
        Edit(target.path, ("hooks", event), command)
        for event in EVENTS
        if command not in [ours for *_, ours in our_hooks(target.values.get("hooks", {}).get(event))]
    ]
    if target.env.get(BASE_URL) != url:
        edits.append(Edit(target.path, ("env", BASE_URL), url, routing.upstream.url))
    plan.route = routing.upstream
    if edits:
        title = f"Route Claude Code through cachepin to {routing.upstream.address}"
        plan.changes.append(Change(title, "The fixes and the chart work on the requests that pass.", tuple(edits)))
    return plan
