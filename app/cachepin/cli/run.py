"""`run`."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from cachepin.claude_code.routing.programs import is_claude_code
from cachepin.claude_code.settings.file import Level, SettingsFile, parse_settings
from cachepin.claude_code.settings.flags import SETTINGS_FLAG, is_inline, occurrences_of, read_flags
from cachepin.claude_code.settings.variables import BASE_URL, URL_BEFORE_RUN
from cachepin.cli.output import warn
from cachepin.config.paths import Home
from cachepin.control.supervisor import Supervisor
from cachepin.errors import CachepinError
from cachepin.operations.run import route_one_launch


def run(home: Home, arguments: Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise CachepinError("Name a command, as in `cachepin run -- claude`.")
    program = shutil.which(command[0])
    if program is None:
        raise CachepinError(f"The command {command[0]} was not found.")
    is_client = is_claude_code(command) or is_claude_code([os.path.realpath(program)])
    flags = None
    if is_client:
        command, given = _without_settings_flag(command)
        flags = replace(read_flags(command, os.environ, Path.cwd()), given=given)
    launch = route_one_launch(home, arguments.upstream, arguments.upstream_kind, flags)
    environment = os.environ | launch.variables | {URL_BEFORE_RUN: os.environ.get(BASE_URL, "")}
    for warning in launch.warnings:
        warn(warning)
    supervisor = Supervisor(home, lambda status: None)
    supervisor.start()
    # The user's own --settings may hold a key, so the merged ones go in an owner-only folder, not on a command line.
    with tempfile.TemporaryDirectory(prefix="cachepin-run-") as folder:
        if is_client:
            override = Path(folder, "settings.json")
            override.write_text(json.dumps({**given.values, "env": given.env | launch.variables}))
            position = 2 if Path(command[0]).stem in ("node", "bun") else 1
            command[position:position] = [SETTINGS_FLAG, str(override)]
        code = _wait_for([program, *command[1:]], environment)
    supervisor.end()
    return code


def _without_settings_flag(command: list[str]) -> tuple[list[str], SettingsFile]:
    """The client takes one --settings, so the user's own is merged with ours."""
    name = Path(SETTINGS_FLAG)
    found = occurrences_of(SETTINGS_FLAG, command)
    if not found:
        return command, SettingsFile(Level.COMMAND_LINE, name)
    if len(found) > 1:
        raise CachepinError("Give --settings only once. Some versions of Claude Code take the first, some the last.")
    ((place, text_or_path),) = found
    content = text_or_path.encode() if is_inline(text_or_path) else Path(text_or_path).read_bytes()
    given = SettingsFile(Level.COMMAND_LINE, name, parse_settings(name, content))
    return command[: place.start] + command[place.stop :], given


def _wait_for(command: list[str], environment: dict[str, str]) -> int:
    with subprocess.Popen(command, env=environment) as child:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal sends it to the child too
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    if child.returncode < 0:
        return 128 - child.returncode  # as a shell reports a signal
    return child.returncode
