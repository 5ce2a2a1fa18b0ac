"""A summary for a bug report. It is built from chosen fields, so it holds no secret and no prompt text."""

import platform
import time
from pathlib import Path

import msgspec

from cachepin import __version__
from cachepin.config.configuration import load_configuration
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.ledger.read.history_summary import read_history_summary
from cachepin.ledger.read.reader import read_ledger
from cachepin.operations.set_up import read_set_up


def diagnostics(home: Home) -> str:
    client = ServiceClient.find(home)
    options = load_configuration(home).options()
    status = client.status() if client else None
    with read_ledger(home) as ledger:
        set_up = read_set_up(home, ledger, None)
        summary = read_history_summary(ledger, None)
        week = ledger.report(time.time() - 7 * 86400).totals
        damaged = sum(ledger.damaged_files().values())
    facts = {
        "cachepin": __version__,
        "system": f"{platform.platform()}, Python {platform.python_version()}",
        "claude_code": summary.latest.client,
        "upstream_kind": set_up.routing and set_up.routing.server.answers,
        "routed": set_up.routed,
        "changed_settings": set_up.changed_keys,
        "options": options | {"model": Path(options["model"]).name},
        "service": status and {"version": status.version, "faults": status.faults, "engine": status.engine},
        "warnings": set_up.warnings,
        "last_7_days": week.as_json(),
        "losses_30_days": summary.causes,
        "damaged_transcript_lines": damaged,
    }
    own_folder = msgspec.json.encode(str(Path.home()))[1:-1]
    return msgspec.json.format(msgspec.json.encode(facts)).replace(own_folder, b"~").decode()
