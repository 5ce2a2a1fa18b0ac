"""The click and its reverse, as the tray and the command line both run them."""

from pathlib import Path

from cachepin.claude_code.changes import apply_edits, undo_edits
from cachepin.claude_code.plan import Plan, make_plan
from cachepin.claude_code.routing import StatedKind
from cachepin.claude_code.settings import Settings
from cachepin.config.configuration import load_configuration
from cachepin.config.paths import Home
from cachepin.config.routes import save_route
from cachepin.service.client import ServiceClient
from cachepin.service.launch import ensure_service


def plan_fix(home: Home, project: Path | None, kind: StatedKind | None) -> Plan:
    running = ServiceClient.find(home)
    port = running.address.port if running else load_configuration(home).port
    return make_plan(home, Settings.read(project), port, kind)


def fix(home: Home, project: Path | None, kind: StatedKind | None) -> Plan:
    plan = plan_fix(home, project, kind)
    if plan.route:
        ensure_service(home)  # before any session is sent there; it may have to take another port
        save_route(home, plan.route)
        plan = plan_fix(home, project, kind)
    apply_edits(home, [edit for change in plan.changes for edit in change.edits])
    return plan


def undo(home: Home) -> list[Path]:
    return undo_edits(home)
