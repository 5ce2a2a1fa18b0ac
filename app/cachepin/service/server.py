"""Takes the lock and the ports, and runs the service in this process."""

import errno
import os
import secrets
import socket
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from cachepin.claude_code.changes import tidy_up
from cachepin.claude_code.undo_record import load_record
from cachepin.config.files import save_json
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.control.keeper import KEEPER
from cachepin.control.status import Address, StopWhen
from cachepin.errors import CachepinError
from cachepin.servers.server import Server
from cachepin.service.http_server import GRACE_SECONDS, run_http_server
from cachepin.service.logs import start_logging
from cachepin.service.options import LiveOptions
from cachepin.service.service import Service
from cachepin.service.status_feed import StatusFeed

_LONGEST_STREAM_SECONDS = 3600
_LONGEST_SOCKET_PATH = 96


@dataclass(frozen=True)
class ServeOptions:
    port: int | None = None
    upstream: Server | None = None
    flags: Mapping[str, Any] = field(default_factory=dict)
    arguments: list[str] = field(default_factory=list)
    replace: bool = False


def serve(home: Home, wanted: ServeOptions) -> None:
    home.create()
    start_logging(home)
    feed = StatusFeed()
    options = LiveOptions(home, wanted.flags, feed)
    with ExitStack() as stack:
        stack.enter_context(_only_service(home, wanted.replace))
        if KEEPER in os.environ and home.stopped_marker.exists():
            raise CachepinError("`cachepin stop` was run while the service was starting.")
        listener = stack.enter_context(_listen(options.current.port if wanted.port is None else wanted.port))
        _, port = listener.getsockname()
        listeners = [listener]
        with suppress(CachepinError):  # Claude Code may have been given another port than today's
            for given in load_record(home).ports - {port}:
                listeners.append(stack.enter_context(_listen(given)))
        with suppress(CachepinError):
            tidy_up(home)
        socket_path = None
        with suppress(OSError):  # the companion then uses the port
            private = stack.enter_context(_listen_privately(home))
            if private is not None:
                listeners.append(private)
                socket_path = private.getsockname()
        keeper = int(os.environ.get(KEEPER, 0))
        address = Address(os.getpid(), port, secrets.token_urlsafe(32), wanted.arguments, keeper, socket_path)
        try:
            save_json(home.service_address, address)
            home.stopped_marker.unlink(missing_ok=True)
        except OSError as error:  # a full disk must not keep requests from going through
            feed.fault("address", f"The tray and the commands cannot reach the service: {error}.")
        service = stack.enter_context(closing(Service(home, port, wanted.upstream, options, feed)))
        run_http_server(service, listeners, address.token)


@contextmanager
def _only_service(home: Home, replace: bool) -> Iterator[None]:
    lock = FileLock(home.lock("service"))
    _take_lock(lock, home, replace)
    try:
        yield
    finally:
        lock.release()


def _take_lock(lock: FileLock, home: Home, replace: bool) -> None:
    """The lock may be held by a service that is just ending, or by one that is just starting, which then wins."""
    older = ServiceClient.find(home) if replace else None
    patience = GRACE_SECONDS + 2
    if older:
        older.stop(StopWhen.IDLE)
        patience = _LONGEST_STREAM_SECONDS
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        with suppress(Timeout):
            lock.acquire(timeout=0.1, poll_interval=0.02)
            return
        running = ServiceClient.find(home)
        if running and (older is None or older.address.pid != running.address.pid):
            raise CachepinError(
                f"cachepin is already serving on port {running.address.port} (process {running.address.pid}). "
                "End it with `cachepin stop`, or give this one its own CACHEPIN_HOME and port."
            )
    raise CachepinError(f"Another cachepin service is using {home.root}. End it with `cachepin stop --force`.")


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port), backlog=2048)
    except OSError as error:
        cause = f"cannot be opened ({error.strerror})"
        if error.errno == errno.EADDRINUSE:
            cause = "is in use by another program"
        raise CachepinError(f"Port {port} {cause}. Free it, or choose another with --port.") from None


@contextmanager
def _listen_privately(home: Home) -> Iterator[socket.socket | None]:
    """On a Unix socket, in a folder that only the user can enter."""
    if sys.platform == "win32":
        yield None
        return
    with ExitStack() as stack:
        path = home.root / "service.sock"
        if len(os.fsencode(path)) > _LONGEST_SOCKET_PATH:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cachepin-")), path.name)
        path.unlink(missing_ok=True)
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(path))
        stack.callback(path.unlink, missing_ok=True)
        path.chmod(0o600)
        listener.listen()
        yield listener
