"""What a running Claude Code was launched with.

A URL in the settings hides the shell's from the client, but the system still has the environment that
its process began with.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import psutil

from cachepin.claude_code.hook import MARK, NETWORK_VARIABLES
from cachepin.claude_code.settings import Settings
from cachepin.claude_code.variables import BASE_URL, KEYS
from cachepin.config.claude_folders import folders_to_read
from cachepin.config.paths import Home, claude_folder_of
from cachepin.config.routes import load_route, parse_route_url

K = TypeVar("K")
V = TypeVar("V")
_MOST_REMEMBERED = 1000
_INIT = 1


@dataclass(eq=False)
class Launch:
    process: psutil.Process
    shell: dict[str, str]
    """Its URL and its network's variables, and no credential."""
    folder: Path
    """Claude Code's own."""
    project: Path
    is_claude_code: bool
    key_hashes: set[int]
    """Of the keys that it was launched with."""
    cleared: set[tuple[int, str]] = field(default_factory=set)
    """The hash of each key that we have let through, with the URL that it went to."""
    version: str | None = None
    servers: dict[str, str] = field(default_factory=dict)
    """For each route that it has used, the URL that its requests went to."""

    def settings(self) -> Settings:
        return Settings.read(self.project, self.shell, folder=self.folder, client=self.version)


@dataclass(frozen=True)
class _Report:
    launch: Launch
    time: float


class Launches:
    """Finds the launch behind a request: by who holds its connection, and by what the hook has reported."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._lock = threading.Lock()
        self._by_process: dict[psutil.Process, Launch] = {}
        self._reports: OrderedDict[str, _Report] = OrderedDict()
        self._by_connection: OrderedDict[tuple[int, str], Launch] = OrderedDict()

    def report(self, session: str, hook_pid: int, project: str | None) -> None:
        with self._lock, suppress(psutil.Error):
            launch = self._launch_of(_client_of(psutil.Process(hook_pid)))
            if launch is None:
                self._reports.pop(session, None)
                return
            if project:
                launch.project = Path(project)
            _remember(self._reports, session, _Report(launch, time.time()))

    def find(self, client_port: int, own_port: int, session: str | None) -> Launch | None:
        with self._lock:
            connected = self._connected(client_port, own_port, session)
            report = self._reports.get(session or "")
        if report is None:
            return connected
        if connected is None:
            return report.launch
        # `--bare` runs no hook, so a session that is resumed that way still has the report of its earlier launch.
        if BASE_URL in connected.shell or connected.process.create_time() > report.time:
            return connected
        return report.launch

    def running_clients(self) -> list[psutil.Process]:
        """Those that we have met, and any other that may have picked up a route without using it yet."""
        with self._lock:
            reported = [report.launch.process for report in self._reports.values()]
        return reported + running_clients(folders_to_read(self._home))

    def _connected(self, client_port: int, own_port: int, session: str | None) -> Launch | None:
        launch = self._by_connection.get((client_port, session or ""))
        if launch and launch.process.is_running():
            return launch
        process = _holder_among(self._by_process, client_port, own_port) or _holder(client_port, own_port)
        launch = self._launch_of(process) if process else None
        if launch and session:
            _remember(self._by_connection, (client_port, session), launch)
        return launch

    def _launch_of(self, process: psutil.Process) -> Launch | None:
        """None where the system does not tell."""
        if process in self._by_process:
            return self._by_process[process]
        self._by_process = {known: launch for known, launch in self._by_process.items() if known.is_running()}
        try:
            environment = process.environ()
            shell = {name: value for name, value in environment.items() if name.upper() in NETWORK_VARIABLES}
            url = self._url_of(process)
            project = Path(process.cwd())
            is_client = is_claude_code(process.cmdline())
        except psutil.Error:
            return None
        if not environment:  # hidden from us, or the process has just ended
            return None
        if url:
            shell[BASE_URL] = url
        key_hashes = {hash(environment[name]) for name in KEYS if name in environment}
        folder = project / claude_folder_of(environment)
        self._by_process[process] = Launch(process, shell, folder, project, is_client, key_hashes)
        return self._by_process[process]

    def _url_of(self, process: psutil.Process) -> str | None:
        """A client that another one started inherits our route, in place of the URL that that one was launched with."""
        while True:
            url = process.environ().get(BASE_URL)
            route_url = parse_route_url(url)
            if route_url is None:
                return url
            route = load_route(self._home, route_url.name)
            if route is not None and route.instead_of is not None:
                return route.instead_of
            parent = process.parent()
            if parent is None or parent.pid == _INIT:  # whoever started it has ended
                raise psutil.NoSuchProcess(process.pid)
            process = parent


def _remember(memory: OrderedDict[K, V], key: K, value: V) -> None:
    memory[key] = value
    memory.move_to_end(key)
    if len(memory) > _MOST_REMEMBERED:
        memory.popitem(last=False)


def _client_of(hook: psutil.Process) -> psutil.Process:
    """Past the shell, or the launcher, that runs the hook's command."""
    url = hook.environ().get(BASE_URL)
    for ancestor in hook.parents():
        if MARK not in " ".join(ancestor.cmdline()) or ancestor.environ().get(BASE_URL) != url:
            return ancestor
    raise psutil.NoSuchProcess(hook.pid)


def _is_between(connection: Any, client_port: int, own_port: int) -> bool:
    return bool(connection.raddr) and connection.laddr.port == client_port and connection.raddr.port == own_port


def _holder_among(processes: Iterable[psutil.Process], client_port: int, own_port: int) -> psutil.Process | None:
    for process in processes:
        with suppress(psutil.Error):
            if any(_is_between(connection, client_port, own_port) for connection in process.net_connections("tcp")):
                return process
    return None


def _holder(client_port: int, own_port: int) -> psutil.Process | None:
    try:
        for connection in psutil.net_connections("tcp"):
            if connection.pid and _is_between(connection, client_port, own_port):
                return psutil.Process(connection.pid)
    except psutil.AccessDenied:  # macOS lists only one process's connections at a time
        return _holder_among(psutil.process_iter(), client_port, own_port)
    except psutil.NoSuchProcess:
        pass
    return None


def running_clients(folders: Collection[Path]) -> list[psutil.Process]:
    """Those that read their settings from one of these folders."""
    clients = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if is_claude_code(process.cmdline()) and claude_folder_of(process.environ()).absolute() in folders:
                clients.append(process)
    return clients


def is_claude_code(command: Sequence[str]) -> bool:
    if not command:
        return False
    program = Path(command[0])
    if program.stem in ("node", "bun"):
        return len(command) > 1 and _is_its_program(Path(command[1]))
    return _is_its_program(program)


def _is_its_program(path: Path) -> bool:
    """Its own installer names the program after its version."""
    is_npm_script = path.parts[-2:] == ("claude-code", "cli.js")
    is_installed_version = path.parts[-3:-1] == ("claude", "versions")
    return path.stem.lower() == "claude" or is_npm_script or is_installed_version
