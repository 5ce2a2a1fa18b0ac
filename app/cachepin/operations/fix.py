"""The click, as the tray and the command line both run it."""

import dataclasses
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from cachepin.claude_code.changes.apply import apply_edits, install_companion
from cachepin.claude_code.changes.proposal import FixOptions, Proposal
from cachepin.claude_code.changes.rules import apply_rules, attribution
from cachepin.claude_code.changes.rules.compaction import propose_compaction
from cachepin.claude_code.changes.rules.companion import propose_companion
from cachepin.claude_code.changes.rules.lean_prompt import propose_lean_prompt
from cachepin.claude_code.changes.rules.route import propose_route
from cachepin.claude_code.changes.rules.suggestions import propose_no_suggestions
from cachepin.claude_code.changes.today import SUGGESTIONS, read_today
from cachepin.claude_code.changes.undo import undo_key
from cachepin.claude_code.routing.current import UsersWord, find_routing
from cachepin.claude_code.routing.sent_keys import note_keys_in_use
from cachepin.claude_code.settings.combined import Settings
from cachepin.claude_code.settings.file import Level
from cachepin.claude_code.settings.undo_record import load_record
from cachepin.claude_code.settings.variables import BASE_URL, STAMP_SWITCH
from cachepin.config.claude_folders import folders_to_read, other_folders_to_fix
from cachepin.config.configuration import Configuration, configuration_or_defaults, load_configuration
from cachepin.config.files import load_json
from cachepin.config.paths import Home, claude_folder
from cachepin.config.stores.known_servers import remember_server
from cachepin.config.stores.routes import save_route
from cachepin.control.client import ServiceClient
from cachepin.control.launch import change_options, ensure_current_service, move_off_busy_port
from cachepin.diagnosis.audit import Audit
from cachepin.errors import CachepinError
from cachepin.ledger.read.history_summary import read_history_summary, recent_projects, sessions_in
from cachepin.ledger.read.reader import read_ledger
from cachepin.savings.steps import StepName

_SECOND_CLICK = (
    "This changes the settings again. Sessions that are running take that up at once, and will rebuild their cache."
)


def blank_proposal(home: Home, project: Path | None, options: FixOptions, other_folder: Path | None = None) -> Proposal:
    """With no project, as from the tray, the latest one counts if it names a server of its own."""
    with read_ledger(home) as ledger:
        ledger.keep_to(sessions_in(ledger, other_folder or claude_folder(), folders_to_read(home)))
        summary = read_history_summary(ledger, load_json(home.audit, Audit, version=1))
        projects = recent_projects(ledger)
    if project is None and projects and _names_its_own_server(projects[0]):
        project = projects[0]
    # Our shell says nothing about the launches that use another folder.
    settings = Settings.read(None, {}, folder=other_folder) if other_folder else Settings.read(project)
    for file in settings.files:
        if file.fault and file.level is not Level.MANAGED:
            raise CachepinError(file.fault)
    word = UsersWord(url=options.url, answers=options.answers, shell_first=options.everywhere)
    today = read_today(settings, summary, configuration_or_defaults(home))
    return Proposal(settings, summary, find_routing(home, settings, word, summary.latest), today)


def _names_its_own_server(project: Path) -> bool:
    found = Settings.read(project).variable(BASE_URL)
    return found is not None and found.file is not None and found.file.level.is_in_a_project


def running_configuration(home: Home) -> Configuration:
    configuration = load_configuration(home)
    service = ServiceClient.find(home)
    return replace(configuration, port=service.address.port) if service else configuration


def propose_fix(home: Home, project: Path | None, options: FixOptions) -> Proposal:
    """What the user has said about a server holds for our own folder alone."""
    proposal = _proposal_for(home, project, options)
    only_the_steps = FixOptions(steps=options.steps, all_steps=options.all_steps)
    for folder in other_folders_to_fix(home):
        try:
            proposal.include(_proposal_for(home, None, only_the_steps, folder))
        except CachepinError as error:
            proposal.leave_out(f"{folder} is left alone: {error}")
    changes_requests = any(
        edit.key[0] not in ("hooks", SUGGESTIONS) for change in proposal.changes for edit in change.edits
    )
    if changes_requests and not load_record(home).is_empty:
        proposal.second_click_warning = _SECOND_CLICK
    return proposal


def _proposal_for(home: Home, project: Path | None, options: FixOptions, other_folder: Path | None = None) -> Proposal:
    proposal = blank_proposal(home, project, options, other_folder)
    configuration = running_configuration(home)
    if options.all_steps:
        options = dataclasses.replace(options, steps=options.steps | {step.name for step in proposal.plan.steps})
    if StepName.COMPACT in options.steps:  # this is a later word than the option
        today = read_today(proposal.settings, proposal.summary, _with_compaction_allowed(configuration))
        proposal = dataclasses.replace(proposal, today=today)
    propose_route(proposal, options, home, configuration)
    propose_companion(proposal, options, home, configuration)
    propose_compaction(proposal, configuration, agreed=StepName.COMPACT in options.steps)
    propose_lean_prompt(proposal, agreed=StepName.LEAN_PROMPT in options.steps)
    propose_no_suggestions(proposal, agreed=StepName.NO_SUGGESTIONS in options.steps)
    apply_rules(proposal)
    return proposal


def _with_compaction_allowed(configuration: Configuration) -> Configuration:
    return replace(configuration, compact="ask") if configuration.compact == "off" else configuration


def apply_fix(home: Home, project: Path | None, options: FixOptions) -> Proposal:
    proposal = propose_fix(home, project, options)
    if proposal.routes:
        ensure_current_service(home)  # before any session is sent there; it may have to take another port
        proposal = propose_fix(home, project, options)
    return carry_out(home, proposal)


def carry_out(home: Home, proposal: Proposal) -> Proposal:
    for route in proposal.routes:
        save_route(home, route)
    note_keys_in_use(home, proposal.settings, proposal.routing)
    apply_edits(home, [edit for change in proposal.changes for edit in change.edits])
    for change in proposal.changes:
        if change.companion:
            move_off_busy_port(home)
            install_companion(home, change.companion)
        if change.server:
            remember_server(home, change.server)
        if change.options:
            change_options(home, change.options)
    service = ServiceClient.find(home)
    if service:
        with suppress(CachepinError):
            service.announce()
    return proposal


def propose_stamp_switch(home: Home) -> Proposal:
    """What "Pin billing stamp" means where Claude answers."""
    proposal = blank_proposal(home, None, FixOptions())
    attribution.add_switch(proposal, "cachepin never alters what goes to Claude, so it uses Claude Code's own switch.")
    proposal.warning = attribution.auto_mode_risk(proposal)
    return proposal


def restore_stamp(home: Home) -> None:
    undo_key(home, ("env", STAMP_SWITCH))
    proposal = blank_proposal(home, None, FixOptions())
    if proposal.settings.is_off(STAMP_SWITCH):  # the user's own setting, which Undo will bring back
        apply_edits(home, proposal.edits_for({STAMP_SWITCH: "1"}))
