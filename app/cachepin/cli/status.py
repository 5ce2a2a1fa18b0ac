"""`status`."""

from argparse import Namespace
from pathlib import Path

from cachepin.claude_code.routing import find_routing
from cachepin.claude_code.settings import Settings
from cachepin.cli.config import shown
from cachepin.cli.output import print_json, say
from cachepin.config.configuration import load_configuration
from cachepin.config.paths import Home
from cachepin.service.client import ServiceClient


def status(home: Home, arguments: Namespace) -> None:
    client = ServiceClient.find(home)
    service = client.status() if client else None
    routing = find_routing(home, Settings.read(Path.cwd()))
    options = service.options if service else load_configuration(home).options()
    if arguments.json:
        print_json({"running": bool(service), "service": service, "routed": bool(routing.port), "options": options})
        return
    say(
        f"Service: running on port {service.port}, process {service.pid}" if service else "Service: not running",
        f"Claude Code: talks to {routing.upstream.address}, {'through cachepin' if routing.port else 'directly'}",
        "Options: " + ", ".join(f"{name} {shown(value)}" for name, value in options.items()),
        *(service.faults + service.notices if service else ()),
    )
