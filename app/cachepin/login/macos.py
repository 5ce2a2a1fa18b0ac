"""A launch agent."""

import plistlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from cachepin.config.files import write_atomically

_LABEL = "cachepin.tray"


def _agent() -> Path:
    return Path.home() / "Library" / "LaunchAgents" / f"{_LABEL}.plist"


def is_on() -> bool:
    return _agent().exists()


def add(command: Sequence[str], variables: Mapping[str, str]) -> None:
    agent = {
        "Label": _LABEL,
        "ProgramArguments": list(command),
        "EnvironmentVariables": dict(variables),
        "RunAtLoad": True,
        "ProcessType": "Interactive",  # or launchd throttles the tray, and with it the service and the local model
        "AbandonProcessGroup": True,  # so that the service keeps running when the tray quits
    }
    write_atomically(_agent(), plistlib.dumps(agent))


def remove() -> None:
    _agent().unlink(missing_ok=True)
