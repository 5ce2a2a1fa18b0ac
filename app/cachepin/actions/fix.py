"""The click, as the tray and the command line both run it."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from cachepin.analysis.audit import Audit
from cachepin.claude_code.changes import apply_edits, undo_edits
from cachepin.claude_code.plan import FixOptions, Plan
from cachepin.claude_code.routing import BASE_URL, find_routing
from cachepin.claude_code.rules import apply_rules, attribution
from cachepin.claude_code.rules.route import plan_route
from cachepin.claude_code.settings import Settings
from cachepin.claude_code.trials import SWITCH
from cachepin.config.configuration import Configuration, load_configuration
from cachepin.config.files import load_json
from cachepin.config.paths import Home
from cachepin.config.routes import save_route
from cachepin.control.client import ServiceClient
from cachepin.control.launch import change_options, ensure_service
from cachepin.errors import CachepinError
from cachepin.ledger.habits import read_habits, recent_projects
from cachepin.ledger.reader import read_ledger


def blank_plan(home: Home, project: Path | None, options: FixOptions) -> Plan:
    """With no project, as from the tray, the latest one counts if it names a server of its own."""
    with read_ledger(home) as ledger:
        history, latest = read_habits(ledger, load_json(home.audit, Audit, version=1)), recent_projects(ledger)[:1]
    for candidate in latest if project is None else ():
        found = Settings.read(candidate).variable(BASE_URL)
        project = candidate if found and found.file and found.file.level in ("local", "project") else None
    settings = Settings.read(project)
    for file in settings.files:
        if file.fault and file.level != "managed":
            raise CachepinError(file.fault)
    return Plan(settings, history, find_routing(home, settings, options.kind, options.url, history.other_model))


def running_configuration(home: Home) -> Configuration:
    configuration, running = load_configuration(home), ServiceClient.find(home)
    return replace(configuration, port=running.address.port) if running else configuration


def plan_fix(home: Home, project: Path | None, options: FixOptions) -> Plan:
    plan = blank_plan(home, project, options)
    plan_route(plan, options, home, running_configuration(home))
    apply_rules(plan)
    return plan


def apply_fix(home: Home, project: Path | None, options: FixOptions) -> Plan:
    plan = plan_fix(home, project, options)
    if plan.route:
        ensure_service(home)  # before any session is sent there; it may have to take another port
        plan = plan_fix(home, project, options)
    return carry_out(home, plan)


def carry_out(home: Home, plan: Plan) -> Plan:
    if plan.route:
        save_route(home, plan.route)
    apply_edits(home, [edit for change in plan.changes for edit in change.edits])
    for change in plan.changes:
        if change.options:
            change_options(home, change.options)
    if client := ServiceClient.find(home):
        with suppress(CachepinError):
            client.announce()
    return plan


def plan_stamp_switch(home: Home) -> Plan:
    """What "Pin billing stamp" means where Claude answers."""
    plan = blank_plan(home, None, FixOptions())
    attribution.add_switch(plan, "cachepin never alters what goes to Claude, so it uses Claude Code's own switch.")
    plan.warning = attribution.auto_mode_risk(plan)
    return plan


def restore_stamp(home: Home) -> None:
    undo_edits(home, [("env", SWITCH)])
    plan = blank_plan(home, None, FixOptions())
    if attribution.is_removed(plan):  # the user's own setting, which Undo will bring back
        apply_edits(home, plan.edits_for({SWITCH: "1"}))
