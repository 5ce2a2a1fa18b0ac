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

from cachepin.claude_code.routing import BASE_URL, find_routing, obstacle_to_routing
from cachepin.claude_code.rules.route import LOST_BEHIND_A_PROXY, loopback_exemption, restored_features
from cachepin.claude_code.settings import Settings, parse_settings
from cachepin.cli.output import warn
from cachepin.config.paths import Home
from cachepin.config.routes import routed_url, save_route
from cachepin.control.launch import ensure_service
from cachepin.control.supervisor import Supervisor
from cachepin.errors import CachepinError


def run(home: Home, arguments: Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise CachepinError("Name a command, as in `cachepin run -- claude`.")
    program = shutil.which(command[0])
    if program is None:
        raise CachepinError(f"The command {command[0]} was not found.")
    is_client = _is_claude_code(command)
    command, given = _without_settings_flag(command) if is_client else (command, {})
    settings = Settings.read(Path.cwd())
    url = arguments.upstream or given.get("env", {}).get(BASE_URL)
    routing = find_routing(home, settings, arguments.upstream_kind, url)
    if obstacle := obstacle_to_routing(settings, routing):
        raise CachepinError(obstacle)
    if routing.evidence is None:
        warn(f"{routing.server} is assumed to run Claude. If it does not, add `--upstream-kind compatible`.")
    port = ensure_service(home).address.port
    save_route(home, routing.upstream)
    variables = {BASE_URL: routed_url(routing.upstream, port)} | loopback_exemption(settings)
    if routing.is_anthropic and not routing.port:
        warn(LOST_BEHIND_A_PROXY)
        variables |= restored_features(settings)
    elif routing.upstream.kind == "compatible" and not settings.variable("ENABLE_TOOL_SEARCH"):
        variables["ENABLE_TOOL_SEARCH"] = "false"  # each tool that is loaded would rebuild the cache
    supervisor = Supervisor(home, lambda status: None)
    supervisor.start()
    # The user's own --settings may hold a key, so the merged ones go in an owner-only folder, not on a command line.
    with tempfile.TemporaryDirectory(prefix="cachepin-run-") as folder:
        if is_client:
            override = Path(folder, "settings.json")
            override.write_text(json.dumps(given | {"env": given.get("env", {}) | variables}))
            position = 2 if Path(command[0]).stem in ("node", "bun") else 1
            command[position:position] = ["--settings", str(override)]
        code = _wait_for([program, *command[1:]], os.environ | variables)
    supervisor.end()
    return code


def _is_claude_code(command: list[str]) -> bool:
    if Path(command[0]).stem in ("node", "bun"):
        return len(command) > 1 and Path(command[1]).parts[-2:] == ("claude-code", "cli.js")
    return Path(command[0]).stem.lower() == "claude"


def _without_settings_flag(command: list[str]) -> tuple[list[str], dict[str, Any]]:
    """The client takes one --settings, so the user's own is merged with ours."""
    for index, argument in enumerate(command[: command.index("--")] if "--" in command else command):
        name, equals, value = argument.partition("=")
        if name == "--settings" and (equals or index + 1 < len(command)):
            value = value if equals else command[index + 1]
            content = value.encode() if value.lstrip().startswith("{") else Path(value).read_bytes()
            rest = command[:index] + command[index + (1 if equals else 2) :]
            return rest, parse_settings(Path("--settings"), content)
    return command, {}


def _wait_for(command: list[str], environment: dict[str, str]) -> int:
    with subprocess.Popen(command, env=environment) as child:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal sends it to the child too
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    return child.returncode if child.returncode >= 0 else 128 - child.returncode
