"""Takes the lock and the ports, and runs the service in this process."""

import errno
import os
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cachepin import __version__
from cachepin.claude_code.changes.apply import tidy_up
from cachepin.claude_code.settings.undo_record import load_record
from cachepin.config.paths import Home
from cachepin.control.keeper import KEEPER
from cachepin.control.status import Address
from cachepin.errors import CachepinError
from cachepin.servers.server import Server
from cachepin.service.http_server import run_http_server
from cachepin.service.logs import start_logging
from cachepin.service.options import LiveOptions
from cachepin.service.presence import Presence, new_token, only_service, was_stopped_while_starting
from cachepin.service.resources import allow_many_streams
from cachepin.service.service import Service
from cachepin.service.status_feed import StatusFeed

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
    allow_many_streams()
    feed = StatusFeed()
    options = LiveOptions(home, wanted.flags, feed)
    with ExitStack() as stack:
        stack.enter_context(only_service(home, wanted.replace))
        if KEEPER in os.environ and was_stopped_while_starting(home):
            raise CachepinError("`cachepin stop` was run while the service was starting.")
        listener = stack.enter_context(_listen(options.current.port if wanted.port is None else wanted.port))
        _, port = listener.getsockname()
        listeners = [listener]
        with suppress(CachepinError):  # Claude Code may have been given another port than today's
            for given in load_record(home).ports - {port}:
                listeners.append(stack.enter_context(_listen(given)))
        with suppress(CachepinError, OSError):
            tidy_up(home)
        socket_path = None
        with suppress(OSError):  # the companion then uses the port
            private = stack.enter_context(_listen_privately(home))
            if private is not None:
                listeners.append(private)
                socket_path = private.getsockname()
        keeper = int(os.environ.get(KEEPER, 0))
        address = Address(os.getpid(), port, new_token(), wanted.arguments, keeper, socket_path, __version__)
        presence = Presence(home, address, feed)
        service = stack.enter_context(closing(Service(home, port, wanted.upstream, options, feed)))
        run_http_server(service, listeners, presence)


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
