"""The plan for a period, as every screen shows it."""

import subprocess
import sys
from pathlib import Path

import msgspec

from cachepin.claude_code.changes.today import read_today
from cachepin.claude_code.hook import own_command
from cachepin.claude_code.settings.combined import Settings
from cachepin.config.configuration import configuration_or_defaults
from cachepin.config.paths import Home
from cachepin.errors import CachepinError
from cachepin.ledger.read.history_summary import read_history_summary
from cachepin.ledger.read.reader import read_ledger
from cachepin.savings.history_summary import HistorySummary
from cachepin.savings.plan import make_plan
from cachepin.savings.steps import Plan

PLAN_FLAG = "--make-plan"
_LONGEST_SECONDS = 300


def plan_for(home: Home, summary: HistorySummary, project: Path | None = None) -> Plan:
    return make_plan(summary.history, read_today(Settings.read(project), summary, configuration_or_defaults(home)))


def plan_from_another_process(home: Home) -> Plan:
    """For the last 30 days. That month of calls would otherwise stay in the tray's memory."""
    command = [*own_command(), PLAN_FLAG, str(home.root)]
    flags = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    try:
        answer = subprocess.check_output(
            command, stdin=subprocess.DEVNULL, timeout=_LONGEST_SECONDS, creationflags=flags
        )
    except subprocess.SubprocessError:
        raise CachepinError("Your history could not be replayed. `cachepin advise` says why.") from None
    return msgspec.json.decode(answer, type=Plan)


def print_plan(home: Home) -> None:
    with read_ledger(home) as ledger:
        summary = read_history_summary(ledger, None)
    sys.stdout.buffer.write(msgspec.json.encode(plan_for(home, summary)))
