"""Starts and stops the service as a process of its own."""

import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cachepin import __version__
from cachepin.claude_code.hook import spawn_service
from cachepin.config.configuration import change_configuration, load_configuration
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient, last_address
from cachepin.errors import CachepinError
from cachepin.messages.versions import version_numbers

START_SECONDS = 20
STOP_SECONDS = 40
HANDOVER_SECONDS = 5


def ensure_service(home: Home, arguments: list[str] | None = None) -> ServiceClient:
    """The running service. An older release is replaced once its streams have ended."""
    running = ServiceClient.find(home)
    if running and version_numbers(running.version) >= version_numbers(__version__):
        return running
    home.create()
    if running:
        arguments = [*running.address.arguments, "--port", str(running.address.port), "--replace"]
    elif not arguments:
        _move_off_busy_port(home)
    process = spawn_service(str(home.root), arguments or [])
    deadline = time.monotonic() + (HANDOVER_SECONDS if running else START_SECONDS)
    while time.monotonic() < deadline:
        failed = process.poll() is not None
        found = ServiceClient.find(home)
        if found and (running is None or found.address.pid != running.address.pid):
            return found
        if failed:
            break
        time.sleep(0.03)
    if found := ServiceClient.find(home):
        return found
    raise CachepinError(f"The cachepin service did not start. {_last_words(home)}")


def _move_off_busy_port(home: Home) -> None:
    """Only before any client has been given the port."""
    if not home.routes.exists() and last_address(home) is None:
        try:
            socket.create_server(("127.0.0.1", load_configuration(home).port)).close()
        except OSError:
            with socket.create_server(("127.0.0.1", 0)) as free:
                change_configuration(home, {"port": free.getsockname()[1]})


def _last_words(home: Home) -> str:
    with suppress(OSError, IndexError):
        return (home.root / "start.log").read_text(errors="replace").splitlines()[-1].removeprefix("cachepin: ")
    return f"See {home.log}."


def stop_service(home: Home, client: ServiceClient) -> None:
    from filelock import FileLock, Timeout

    home.stopped_marker.touch()
    client.stop()
    try:
        with FileLock(home.lock("service"), timeout=STOP_SECONDS):
            pass
    except Timeout:
        raise CachepinError(f"The service (process {client.address.pid}) has not ended yet.") from None


def change_options(home: Home, changes: Mapping[str, Any]) -> None:
    """Saved, and in force from the next request on."""
    if client := ServiceClient.find(home):
        client.change_options(changes)
    else:
        change_configuration(home, changes)
