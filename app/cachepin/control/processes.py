"""What the system tells of a service's process. Import it late: psutil would stay in the tray's memory."""

import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil


def is_service_on(port: int, pid: int) -> bool:
    """Whether this is the user's own `cachepin serve`, and holds the port. No other user's program can feign that."""
    with suppress(psutil.Error, ValueError, OverflowError):
        process = psutil.Process(pid)
        if process.username() == psutil.Process().username() and _is_a_service(process):
            listeners = [one.laddr for one in process.net_connections("tcp4") if one.status == psutil.CONN_LISTEN]
            return ("127.0.0.1", port) in listeners
    return False


def is_service_since(moment: float, pid: int) -> bool:
    """A process that is younger has only been given the id of one that has ended."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return process.create_time() <= moment and _is_a_service(process)
    return False


def _is_a_service(process: psutil.Process) -> bool:
    return any("cachepin" in Path(program).name and word == "serve" for program, word in pairwise(process.cmdline()))


def kill(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        psutil.Process(pid).kill()


def ends_within(seconds: float, pid: int) -> bool:
    deadline = time.monotonic() + seconds
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
    return True
