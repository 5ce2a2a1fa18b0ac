"""`status`."""

from argparse import Namespace
from pathlib import Path

from cachepin.actions.catch_up import catch_up
from cachepin.actions.model_words import describe_model
from cachepin.actions.overview import Overview, read_overview
from cachepin.analysis.habits import BeforeAndAfter
from cachepin.cli.config import shown
from cachepin.cli.output import print_json, say
from cachepin.config.configuration import load_configuration
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.errors import CachepinError
from cachepin.ledger.habits import read_before_and_after, recent_projects
from cachepin.ledger.reader import read_ledger


def status(home: Home, arguments: Namespace) -> None:
    client = ServiceClient.find(home)
    service = client.status() if client else None
    try:
        overview, proof = _with_history(home)
    except CachepinError as error:  # the state of the service matters most when the ledger is in trouble
        overview, proof = read_overview(home, [], Path.cwd()), None
        overview.warnings.append(str(error))
    options = service.options if service else load_configuration(home).options()
    if arguments.json:
        state = {"running": bool(service), "service": service, "routed": overview.routed, "options": options}
        server = {"upstream": overview.routing and overview.routing.server, "changed": overview.changed_keys}
        print_json(state | server | {"warnings": overview.warnings, "proof": proof and proof.as_json()})
        return
    say(
        f"Service: running on port {service.port}, process {service.pid}" if service else "Service: not running",
        overview.sentence,
        f"Settings that cachepin has changed: {', '.join(overview.changed_keys) or 'none'}",
        "Options: " + ", ".join(f"{name} {shown(value)}" for name, value in options.items() if value != ""),
        *(describe_model(service.engine) if service and service.engine.phase != "unloaded" else ()),
        *(proof.lines if proof else ()),
        *overview.warnings,
        *(service.faults + service.notices if service else ()),
    )


def _with_history(home: Home) -> tuple[Overview, BeforeAndAfter | None]:
    if home.undo_record.exists():
        catch_up(home)
    with read_ledger(home) as ledger:
        overview = read_overview(home, recent_projects(ledger), Path.cwd())
        return overview, read_before_and_after(ledger, overview.fixed_at) if overview.fixed_at else None
