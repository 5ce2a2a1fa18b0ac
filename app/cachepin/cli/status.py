"""`status`."""

import time
from argparse import Namespace
from dataclasses import dataclass, field
from pathlib import Path

from cachepin.cli.config import shown
from cachepin.cli.output import print_json, say
from cachepin.config.configuration import configuration_or_defaults, load_configuration
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.control.launch import silent_service
from cachepin.control.status import Status
from cachepin.errors import CachepinError
from cachepin.fixes import pin_stamp
from cachepin.ledger.read.before_and_after import read_before_and_after
from cachepin.ledger.read.limits import limits_now
from cachepin.ledger.read.outages import outage
from cachepin.ledger.read.reader import read_ledger
from cachepin.messages.models import ONE_HOUR
from cachepin.operations.catch_up import catch_up
from cachepin.operations.model_words import describe_model
from cachepin.operations.receipts import all_receipts
from cachepin.operations.set_up import SetUp, read_set_up
from cachepin.operations.stamp import is_stamp_pinned, only_claude_answers
from cachepin.savings.receipts import Receipt
from cachepin.usage.attention import what_needs_attention
from cachepin.usage.before_and_after import BeforeAndAfter
from cachepin.usage.health import judge_health
from cachepin.usage.limits import Limit
from cachepin.usage.totals import Totals


@dataclass
class _Findings:
    set_up: SetUp
    proof: BeforeAndAfter | None = None
    receipts: list[Receipt] = field(default_factory=list)
    last_hour: Totals = field(default_factory=Totals)
    limits: list[Limit] = field(default_factory=list)


def status(home: Home, arguments: Namespace) -> None:
    client = ServiceClient.find(home)
    try:
        found = _with_history(home)
    except CachepinError as error:  # the state of the service matters most when the ledger is in trouble
        found = _Findings(read_set_up(home, None, Path.cwd()))
        found.set_up.warnings.append(str(error))
    set_up = found.set_up
    proof = found.proof
    receipts = found.receipts
    service = client.status() if client else None
    silent_pid = None if service else silent_service(home)
    if silent_pid:
        set_up.warnings.append(f"The service (process {silent_pid}) does not answer. Run `cachepin stop --force`.")
    options = service.options if service else load_configuration(home).options()
    problems = [*set_up.warnings, *(service.faults if service else ())]
    health, verdict = judge_health(found.last_hour, has_problems=bool(problems))
    attention = what_needs_attention(problems, found.limits, found.last_hour)
    is_pinned = is_stamp_pinned(options["pin_stamp"], set_up, service)
    if arguments.json:
        print_json(
            {
                "running": service is not None,
                "health": health,
                "attention": attention.kind if attention else None,
                "stamp_pinned": is_pinned,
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
    headline = attention.sentence if attention else verdict
    others = {name: value for name, value in options.items() if value != "" and name != "pin_stamp"}
    whose = " (with Claude, this is Claude Code's own switch)" if only_claude_answers(set_up, service) else ""
    say(
        headline,
        *(limit.sentence for limit in found.limits if limit.sentence != headline),
        f"Service: {_state(service, silent_pid)}",
        set_up.sentence,
        f"Settings that cachepin has changed: {', '.join(set_up.changed_keys) or 'none'}",
        f"{pin_stamp.FIX.title}: {shown(is_pinned)}{whose}",
        "Options: " + ", ".join(f"{name} {shown(value)}" for name, value in others.items()),
        *set_up.on_demand.lines,
    )
    if service and service.engine.phase != "unloaded":
        say(*describe_model(service.engine))
    if proof:
        say(*proof.lines)
    say(*(receipt.sentence for receipt in receipts), *(problem for problem in problems if problem != headline))
    say(*set_up.companion_notes, *(service.notices if service else ()))


def _state(service: Status | None, silent_pid: int | None) -> str:
    if service:
        return f"running on port {service.port}, process {service.pid}"
    return "not answering" if silent_pid else "not running"


def _with_history(home: Home) -> _Findings:
    catch_up(home)
    with read_ledger(home) as ledger:
        set_up = read_set_up(home, ledger, Path.cwd())
        if failing := outage(ledger):
            set_up.warnings.insert(0, failing)
        last_hour = ledger.report_up_to_now(time.time() - ONE_HOUR).totals
        limits = limits_now(ledger, configuration_or_defaults(home))
        proof = read_before_and_after(ledger, set_up.fixed_at) if set_up.fixed_at else None
        return _Findings(set_up, proof, all_receipts(home, ledger), last_hour, limits)
