"""Which URL a process would have had without us, where its own environment holds one of our routes.

It inherited that route. Or, on Windows, the client wrote its settings over the only copy of its environment.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

from cachepin.claude_code.routing.programs import is_claude_code
from cachepin.claude_code.settings.variables import BASE_URL, KEYS, URL_BEFORE_RUN
from cachepin.config.stores.routes import parse_route_url

ENVIRONMENTS_ARE_OVERWRITTEN = sys.platform == "win32"
_INIT = 1
_SHELLS_WITHOUT_VARIABLES_FOR_ONE_COMMAND = ("cmd", "powershell", "pwsh")


@dataclass(frozen=True)
class Origin:
    url: str | None = None
    client: psutil.Process | None = None
    """The Claude Code that passed the route down, in place of the URL that it would have used itself."""
    key_hashes: frozenset[int] | None = None
    """Of the keys that came with `url`, where that is another process's. Any other key came with an unknown URL."""


def origin_of(process: psutil.Process) -> Origin | None:
    """None where the system does not tell. Raises psutil.Error only about the process itself."""
    environment = process.environ()
    try:
        return _search_from(process, environment)
    except psutil.Error:
        return None


def key_hashes_in(environment: Mapping[str, str]) -> frozenset[int]:
    return frozenset(hash(environment[name]) for name in KEYS if name in environment)


def _search_from(process: psutil.Process, environment: Mapping[str, str]) -> Origin | None:
    route_url = parse_route_url(environment.get(BASE_URL))
    if route_url is None:
        return Origin(environment.get(BASE_URL))
    if route_url.was is not None:
        return Origin(route_url.was)
    is_from_run = not route_url.added and URL_BEFORE_RUN in environment
    parent = process.parent()
    if parent is None or parent.pid == _INIT:  # whoever started it has ended
        return _before_run(environment) if is_from_run else None
    parents = parent.environ()
    if is_claude_code(parent.cmdline()):
        is_only_a_launcher = ENVIRONMENTS_ARE_OVERWRITTEN and not parse_route_url(parents.get(BASE_URL))
        return _origin_in(parents) if is_only_a_launcher else Origin(client=parent)
    if is_from_run and parents.get(BASE_URL) != environment[BASE_URL]:
        return _before_run(environment) or _search_from(parent, parents)
    if not parents or not (is_from_run or _passes_on_its_own_environment(parent)):
        return None
    if parse_route_url(parents.get(BASE_URL)):
        return _search_from(parent, parents)
    return _origin_in(parents)


def _origin_in(environment: Mapping[str, str]) -> Origin:
    return Origin(environment.get(BASE_URL), key_hashes=key_hashes_in(environment))


def _before_run(environment: Mapping[str, str]) -> Origin | None:
    url = environment[URL_BEFORE_RUN]
    return None if parse_route_url(url) else Origin(url)


def _passes_on_its_own_environment(parent: psutil.Process) -> bool:
    """An editor, a script or Git Bash may have given the client a URL of its own, which Windows no longer shows."""
    if not ENVIRONMENTS_ARE_OVERWRITTEN:
        return True
    return Path(parent.name()).stem.lower() in _SHELLS_WITHOUT_VARIABLES_FOR_ONE_COMMAND
