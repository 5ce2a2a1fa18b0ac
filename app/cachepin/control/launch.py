"""Starts and stops the service as a process of its own."""

import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from cachepin.claude_code import hook
from cachepin.config.configuration import change_configuration, load_configuration
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient, ServiceDownError, last_address, own_service_on
from cachepin.control.status import StopWhen
from cachepin.errors import CachepinError
from cachepin.messages.versions import is_between

_FIRST_THAT_GUARDS_KEYS = "0.2.0"
"""An earlier service may send a key to the wrong server, so prompts wait until it is replaced."""
START_SECONDS = 20
STOP_SECONDS = 40
"""The local model may be writing its cache."""
HANDOVER_SECONDS = 10


def ensure_service(home: Home, arguments: Sequence[str] = ()) -> ServiceClient:
    """The running service. An older release is replaced once its streams have ended."""
    replace_outdated_service(home)
    running = ServiceClient.find(home)
    if running:
        return running
    home.create()
    if not arguments:
        move_off_busy_port(home)
    process = hook.spawn_service(str(home.root), arguments)
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline and process.poll() is None and not ServiceClient.find(home):
        time.sleep(0.03)
    found = ServiceClient.find(home)
    if found is None:
        raise CachepinError(f"The cachepin service did not start. {_last_words(home)}")
    return found


def ensure_current_service(home: Home) -> ServiceClient:
    """For giving out a route, which an older release would not know."""
    service = ensure_service(home)
    if hook.is_outdated(service.version):
        raise CachepinError("The service is being upgraded, and waits for a reply to end. Try again in a moment.")
    return service


def replace_outdated_service(home: Home, *, wait: bool = True) -> None:
    """It waits only for an idle one. The successor of a busy one takes over by itself, after the last stream."""
    older = ServiceClient.find(home)
    if older is None or not hook.is_outdated(older.version):
        return
    is_busy = False
    with suppress(ServiceDownError):  # it may be handing over already
        is_busy = older.status().streams > 0
    hook.spawn_service(str(home.root), [*older.address.arguments, "--port", str(older.address.port), "--replace"])
    deadline = time.monotonic() + HANDOVER_SECONDS
    while wait and not is_busy and time.monotonic() < deadline:
        found = ServiceClient.find(home)
        if found and found.address.pid != older.address.pid:
            return
        time.sleep(0.03)


def examine_port(home: Home, port: int) -> str:
    """Who holds it, for a hook that got no proof, or met an outdated service."""
    replace_outdated_service(home)
    if hook.who_holds(str(home.root), port, home.identity) in (hook.OURS, hook.OUTDATED):
        return hook.OURS
    health = own_service_on(port, home)
    if health is None:
        return hook.STRANGER
    return hook.OURS if is_between(health.version, _FIRST_THAT_GUARDS_KEYS, "999") else hook.OUTDATED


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


def mark_stopped(home: Home) -> None:
    with suppress(OSError):  # the folder may be full, read-only or gone
        home.stopped_marker.touch()


def stop_service(home: Home, service: ServiceClient) -> None:
    mark_stopped(home)
    service.stop(StopWhen.NOW)
    _await_end(service.address.pid)


def silent_service(home: Home) -> int | None:
    """The process id of a service that lives, for a caller that has had no answer from it."""
    from cachepin.control.processes import is_service_since

    address = last_address(home)
    with suppress(OSError):  # the service wrote this file after it had started
        if address and is_service_since(home.service_address.stat().st_mtime + 1, address.pid):
            return address.pid
    with suppress(CachepinError, OSError):  # or it could not write the file
        health = own_service_on(load_configuration(home).port, home)
        return health.pid if health else None
    return None


def kill_service(home: Home, pid: int) -> None:
    from cachepin.control.processes import kill

    mark_stopped(home)
    kill(pid)
    _await_end(pid)


def _await_end(pid: int) -> None:
    from cachepin.control.processes import ends_within

    if not ends_within(STOP_SECONDS, pid):
        raise CachepinError(f"The service (process {pid}) has not ended yet.")


def change_options(home: Home, changes: Mapping[str, Any]) -> None:
    """Saved, and in force from the next request on."""
    service = ServiceClient.find(home)
    if service:
        service.change_options(changes)
    else:
        change_configuration(home, changes)
