"""`status`."""

import time
from argparse import Namespace
from pathlib import Path

from cachepin.cli.config import shown
from cachepin.cli.output import print_json, say
from cachepin.config.configuration import load_configuration
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.control.launch import silent_service
from cachepin.control.status import Status
from cachepin.errors import CachepinError
from cachepin.ledger.read.before_and_after import read_before_and_after
from cachepin.ledger.read.reader import read_ledger
from cachepin.messages.models import ONE_HOUR
from cachepin.operations.catch_up import catch_up
from cachepin.operations.model_words import describe_model
from cachepin.operations.receipts import all_receipts
from cachepin.operations.set_up import SetUp, read_set_up
from cachepin.savings.receipts import Receipt
from cachepin.usage.before_and_after import BeforeAndAfter
from cachepin.usage.health import judge_health
from cachepin.usage.totals import Totals


def status(home: Home, arguments: Namespace) -> None:
    client = ServiceClient.find(home)
    try:
        set_up, proof, receipts, last_hour = _with_history(home)
    except CachepinError as error:  # the state of the service matters most when the ledger is in trouble
        set_up = read_set_up(home, None, Path.cwd())
        set_up.warnings.append(str(error))
        proof = None
        receipts = []
        last_hour = Totals()
    service = client.status() if client else None
    silent_pid = None if service else silent_service(home)
    if silent_pid:
        set_up.warnings.append(f"The service (process {silent_pid}) does not answer. Run `cachepin stop --force`.")
    options = service.options if service else load_configuration(home).options()
    health, sentence = judge_health(last_hour, has_problems=bool(set_up.warnings or (service and service.faults)))
    if arguments.json:
        print_json(
            {
                "running": service is not None,
                "health": health,
                "service": service,
                "routed": set_up.routed,
                "options": options,
                "upstream": set_up.routing.label if set_up.routing else None,
                "changed": set_up.changed_keys,
                "warnings": set_up.warnings,
                "companion": set_up.companion_notes,
                "deferred": set_up.on_demand,
                "proof": proof.as_json() | {"receipts": [one.as_json() for one in receipts]} if proof else None,
            }
        )
        return
    say(
        sentence,
        f"Service: {_state(service, silent_pid)}",
        set_up.sentence,
        f"Settings that cachepin has changed: {', '.join(set_up.changed_keys) or 'none'}",
        "Options: " + ", ".join(f"{name} {shown(value)}" for name, value in options.items() if value != ""),
        *set_up.on_demand.lines,
    )
    if service and service.engine.phase != "unloaded":
        say(*describe_model(service.engine))
    if proof:
        say(*proof.lines)
    say(*(receipt.sentence for receipt in receipts), *set_up.warnings, *set_up.companion_notes)
    if service:
        say(*service.faults, *service.notices)


def _state(service: Status | None, silent_pid: int | None) -> str:
    if service:
        return f"running on port {service.port}, process {service.pid}"
    return "not answering" if silent_pid else "not running"


def _with_history(home: Home) -> tuple[SetUp, BeforeAndAfter | None, list[Receipt], Totals]:
    catch_up(home)
    with read_ledger(home) as ledger:
        set_up = read_set_up(home, ledger, Path.cwd())
        proof = read_before_and_after(ledger, set_up.fixed_at) if set_up.fixed_at else None
        return set_up, proof, all_receipts(home, ledger), ledger.report_up_to_now(time.time() - ONE_HOUR).totals
