"""`run`."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from cachepin.actions.run import route_one_launch
from cachepin.claude_code.launches import is_claude_code
from cachepin.claude_code.settings_file import parse_settings
from cachepin.cli.output import warn
from cachepin.config.paths import Home
from cachepin.control.supervisor import Supervisor
from cachepin.errors import CachepinError


def run(home: Home, arguments: Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise CachepinError("Name a command, as in `cachepin run -- claude`.")
    program = shutil.which(command[0])
    if program is None:
        raise CachepinError(f"The command {command[0]} was not found.")
    is_client = is_claude_code(command) or is_claude_code([os.path.realpath(program)])
    given: dict[str, Any] = {}
    if is_client:
        command, given = _without_settings_flag(command)
    launch = route_one_launch(home, arguments.upstream, arguments.upstream_kind, given, is_client=is_client)
    for warning in launch.warnings:
        warn(warning)
    supervisor = Supervisor(home, lambda status: None)
    supervisor.start()
    # The user's own --settings may hold a key, so the merged ones go in an owner-only folder, not on a command line.
    with tempfile.TemporaryDirectory(prefix="cachepin-run-") as folder:
        if is_client:
            override = Path(folder, "settings.json")
            override.write_text(json.dumps({**given, "env": given.get("env", {}) | launch.variables}))
            position = 2 if Path(command[0]).stem in ("node", "bun") else 1
            command[position:position] = ["--settings", str(override)]
        code = _wait_for([program, *command[1:]], os.environ | launch.variables)
    supervisor.end()
    return code


def _without_settings_flag(command: list[str]) -> tuple[list[str], dict[str, Any]]:
    """The client takes one --settings, so the user's own is merged with ours."""
    for index, argument in enumerate(command):
        if argument == "--":
            break
        if argument.startswith("--settings="):
            return command[:index] + command[index + 1 :], _read_settings(argument.removeprefix("--settings="))
        if argument == "--settings" and index + 1 < len(command):
            return command[:index] + command[index + 2 :], _read_settings(command[index + 1])
    return command, {}


def _read_settings(text_or_path: str) -> dict[str, Any]:
    is_text = text_or_path.lstrip().startswith("{")
    content = text_or_path.encode() if is_text else Path(text_or_path).read_bytes()
    return parse_settings(Path("--settings"), content)


def _wait_for(command: list[str], environment: dict[str, str]) -> int:
    with subprocess.Popen(command, env=environment) as child:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal sends it to the child too
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    if child.returncode < 0:
        return 128 - child.returncode  # as a shell reports a signal
    return child.returncode
