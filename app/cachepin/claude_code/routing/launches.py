"""What a running Claude Code was launched with.

A URL in the settings hides the shell's from the client, but the system still has the environment that
its process began with, and its flags.
"""

import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import psutil

from cachepin.claude_code.hook import MARK, NETWORK_VARIABLES
from cachepin.claude_code.routing.ancestry import key_hashes_in, origin_of
from cachepin.claude_code.routing.programs import is_claude_code
from cachepin.claude_code.settings.combined import Settings
from cachepin.claude_code.settings.flags import Flags, read_flags
from cachepin.claude_code.settings.login_state import variables_in_its_state
from cachepin.claude_code.settings.variables import BASE_URL, URL_BEFORE_RUN
from cachepin.config.claude_folders import folders_to_read
from cachepin.config.paths import Home, claude_folder_of
from cachepin.config.stores.routes import parse_route_url

K = TypeVar("K")
V = TypeVar("V")
_MOST_REMEMBERED = 1000
_HOME = "USERPROFILE" if sys.platform == "win32" else "HOME"


@dataclass(eq=False)
class Launch:
    process: psutil.Process
    shell: dict[str, str]
    """Its URL and its network's variables, and no credential."""
    folder: Path
    """Claude Code's own."""
    project: Path
    is_claude_code: bool
    key_hashes: frozenset[int]
    """Of the keys that it was launched with."""
    flags: Flags
    has_a_route_in_its_environment: bool
    knows_its_shell: bool = True
    """Whether we can tell which URL its environment would have held without us."""
    started_by: "Launch | None" = None
    """The Claude Code whose URL it would have inherited."""
    shells_key_hashes: frozenset[int] | None = None
    """Where its URL is read from another process: of the keys that are known to go with that URL."""
    cleared: set[tuple[int, str]] = field(default_factory=set)
    """The hash of each key that we have let through, with the URL that it went to."""
    version: str | None = None
    servers: dict[str, str] = field(default_factory=dict)
    """For each route that it has used, the URL that its requests went to."""

    @property
    def reads_settings(self) -> bool:
        """Otherwise it is some other program, which has our route from its environment."""
        return self.is_claude_code or self.version is not None or not self.has_a_route_in_its_environment

    def possible_settings(self) -> list[Settings]:
        """The likeliest first."""
        return self.flags.possible_settings(self.project, self.shell, self.folder, self.version)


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
            directory = Path(process.cwd())
            is_client = is_claude_code(process.cmdline())
            flags = read_flags(_arguments_of(process, environment), environment, directory)
            origin = origin_of(process)
        except psutil.Error:
            return None
        if not environment:  # hidden from us, or the process has just ended
            return None
        users_home = Path(environment.get(_HOME) or Path.home())
        folder = users_home / ".claude"
        if environment.get("CLAUDE_CONFIG_DIR"):
            folder = directory / claude_folder_of(environment)
        shell = {name: value for name, value in environment.items() if name.upper() in NETWORK_VARIABLES}
        has_a_route = parse_route_url(environment.get(BASE_URL)) is not None
        state = variables_in_its_state(folder, users_home) if flags.takes_its_server_from_settings else {}
        key_hashes = key_hashes_in(environment) | key_hashes_in(state)
        launch = Launch(process, shell, folder, directory, is_client, key_hashes, flags, has_a_route)
        if BASE_URL in state and (is_client or not has_a_route):
            shell[BASE_URL] = state[BASE_URL]
        elif origin is None:
            launch.knows_its_shell = False
        elif origin.client is not None:
            launch.started_by = self._launch_of(origin.client)
            launch.knows_its_shell = launch.started_by is not None
        else:
            launch.shells_key_hashes = origin.key_hashes
            if origin.url:
                shell[BASE_URL] = origin.url
        self._by_process[process] = launch
        return launch


def _arguments_of(process: psutil.Process, environment: Mapping[str, str]) -> list[str] | None:
    """None where a client that runs on Node has written its name over them, and `cachepin run` does not have them."""
    arguments = process.cmdline()[1:]
    if not arguments or any(arguments):
        return arguments
    parent = process.parent()
    if parent is None or URL_BEFORE_RUN not in environment:
        return None
    if parent.environ().get(BASE_URL) == environment.get(BASE_URL):  # it only passed the route on
        return None
    parents = parent.cmdline()
    starts = [index for index in range(1, len(parents)) if is_claude_code(parents[index:])]
    return parents[starts[0] + 1 :] if starts else None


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
