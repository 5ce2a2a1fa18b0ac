"""A small process that runs the background service, and starts it again if it dies or freezes.

The hook runs only before a prompt, and there may be no tray, so in mid-turn nothing else would.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from cachepin.claude_code import hook

KEEPER = "CACHEPIN_KEEPER"
"""The service finds its keeper's process id in this variable."""
_CHECK_SECONDS = 3
_SILENT_CHECKS = 3
"""In a row, before the service counts as frozen. One may fall into the machine's sleep."""
_MOST_STARTS = 20
_CRASH_LOOP_SECONDS = 60
"""A service that needed the most starts within this time is left to the next prompt's hook."""
_DELIBERATE_ENDS = (0, -signal.SIGTERM, -signal.SIGINT)


def keep_service(arguments: Sequence[str]) -> int:
    """Gives the exit code of the last service."""
    home = Path(os.environ["CACHEPIN_HOME"])
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW
    starts: deque[float] = deque(maxlen=_MOST_STARTS)
    while True:
        starts.append(time.monotonic())
        environment = {**os.environ, KEEPER: str(os.getpid()), hook.ARGUMENTS: json.dumps(arguments)}
        service = subprocess.Popen([*hook.own_command(), "serve"], env=environment, creationflags=flags)
        code = _wait_for(service, home)
        port = _port_if_ours(home)
        is_crash_loop = len(starts) == _MOST_STARTS and time.monotonic() - starts[0] < _CRASH_LOOP_SECONDS
        if port is None or code in _DELIBERATE_ENDS or is_crash_loop or (home / hook.STOPPED_MARKER).exists():
            return code
        arguments = [*(argument for argument in arguments if argument != "--replace"), "--port", str(port)]


def _port_if_ours(home: Path) -> int | None:
    """None where our service never came up, another has taken its place, or its folder is gone."""
    address = hook.read_address(str(home))
    return int(address["port"]) if address.get("keeper") == os.getpid() else None


def _wait_for(service: "subprocess.Popen[bytes]", home: Path) -> int:
    ended = threading.Event()
    threading.Thread(target=_end_if_frozen, args=(service, home, ended), daemon=True).start()
    code = service.wait()
    ended.set()
    return code


def _end_if_frozen(service: "subprocess.Popen[bytes]", home: Path, ended: threading.Event) -> None:
    silent_checks = 0
    while not ended.wait(_CHECK_SECONDS):
        port = _port_if_ours(home)
        is_silent = port is not None and hook.who_holds(str(home), port, "") == hook.FROZEN
        silent_checks = silent_checks + 1 if is_silent else 0
        if silent_checks == _SILENT_CHECKS:
            service.kill()
