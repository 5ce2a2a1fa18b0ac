"""Starts and stops the service as a process of its own."""

import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from cachepin import __version__
from cachepin.claude_code.hook import spawn_service
from cachepin.config.configuration import change_configuration, load_configuration
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient, last_address
from cachepin.control.status import StopWhen
from cachepin.errors import CachepinError
from cachepin.messages.versions import version_numbers

START_SECONDS = 20
STOP_SECONDS = 40
"""The local model may be writing its cache."""
HANDOVER_SECONDS = 5


def is_outdated(service: ServiceClient) -> bool:
    return version_numbers(service.version) < version_numbers(__version__)


def ensure_service(home: Home, arguments: Sequence[str] = ()) -> ServiceClient:
    """The running service. An older release is replaced once its streams have ended."""
    running = ServiceClient.find(home)
    if running and not is_outdated(running):
        return running
    home.create()
    if running:
        arguments = [*running.address.arguments, "--port", str(running.address.port), "--replace"]
    elif not arguments:
        move_off_busy_port(home)
    process = spawn_service(str(home.root), arguments)
    deadline = time.monotonic() + (HANDOVER_SECONDS if running else START_SECONDS)
    while time.monotonic() < deadline and process.poll() is None:
        found = ServiceClient.find(home)
        if found and (running is None or found.address.pid != running.address.pid):
            return found
        time.sleep(0.03)
    found = ServiceClient.find(home)
    if found is None:
        raise CachepinError(f"The cachepin service did not start. {_last_words(home)}")
    return found


def ensure_current_service(home: Home) -> ServiceClient:
    """For giving out a route, which an older release would not know."""
    service = ensure_service(home)
    if is_outdated(service):
        raise CachepinError("The service is being upgraded, and waits for a reply to end. Try again in a moment.")
    return service


def move_off_busy_port(home: Home) -> None:
    """Only before any client has been given the port."""
    if home.routes.exists() or last_address(home) is not None:
        return
    try:
        socket.create_server(("127.0.0.1", load_configuration(home).port)).close()
    except OSError:
        with socket.create_server(("127.0.0.1", 0)) as free:
            _, port = free.getsockname()
            change_configuration(home, {"port": port})


def _last_words(home: Home) -> str:
    with suppress(OSError, IndexError):
        return (home.root / "start.log").read_text(errors="replace").splitlines()[-1].removeprefix("cachepin: ")
    return f"See {home.log}."


def _has_ended(home: Home, seconds: float) -> bool:
    """A service holds its lock for as long as it lives."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(home.lock("service"), timeout=seconds):
            return True
    except Timeout:
        return False


def stop_service(home: Home, service: ServiceClient) -> None:
    home.stopped_marker.touch()
    service.stop(StopWhen.NOW)
    if not _has_ended(home, STOP_SECONDS):
        raise CachepinError(f"The service (process {service.address.pid}) has not ended yet.")


def silent_service(home: Home) -> int | None:
    """The process id of a service that lives, for a caller that has had no answer from it."""
    import psutil

    address = last_address(home)
    if address is None or _has_ended(home, 0):
        return None
    with suppress(psutil.Error, OSError):
        process = psutil.Process(address.pid)
        # The id may have gone to another process since. The service wrote this file after it had started.
        is_older_than_its_address = process.create_time() <= home.service_address.stat().st_mtime + 1
        if is_older_than_its_address and "serve" in process.cmdline():
            return address.pid
    return None


def kill_service(home: Home, pid: int) -> None:
    import psutil

    home.stopped_marker.touch()
    with suppress(psutil.NoSuchProcess):
        psutil.Process(pid).kill()
    if not _has_ended(home, STOP_SECONDS):
        raise CachepinError(f"The service (process {pid}) has not ended yet.")


def change_options(home: Home, changes: Mapping[str, Any]) -> None:
    """Saved, and in force from the next request on."""
    service = ServiceClient.find(home)
    if service:
        service.change_options(changes)
    else:
        change_configuration(home, changes)
