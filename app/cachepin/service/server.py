"""Runs the service in this process."""

import asyncio
import errno
import logging
import os
import secrets
import socket
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from logging.handlers import RotatingFileHandler
from types import FrameType
from typing import Any

import uvicorn
from filelock import FileLock, Timeout
from starlette.types import ASGIApp, Receive, Scope, Send

from cachepin.claude_code.hook import BACKGROUND
from cachepin.claude_code.settings import network_environment
from cachepin.claude_code.undo_record import load_record
from cachepin.config import routes
from cachepin.config.files import save_json
from cachepin.config.paths import Home
from cachepin.control.client import ServiceClient
from cachepin.control.status import Address
from cachepin.engine.transport import EngineTransport
from cachepin.errors import CachepinError
from cachepin.messages.upstream import Upstream
from cachepin.proxy.connections import Connections
from cachepin.proxy.guard import LoopbackOnly
from cachepin.proxy.relay import Relay, ReplyCutError
from cachepin.service.allocator import keep_body_buffers
from cachepin.service.control_routes import control_app
from cachepin.service.options import LiveOptions
from cachepin.service.service import Service
from cachepin.service.shutdown import Shutdown
from cachepin.service.status_feed import StatusFeed

GRACE_SECONDS = 3
_log = logging.getLogger("cachepin")


@dataclass(frozen=True)
class ServeOptions:
    port: int | None = None
    upstream: Upstream | None = None
    flags: Mapping[str, Any] = field(default_factory=dict)
    arguments: list[str] = field(default_factory=list)
    replace: bool = False


def serve(home: Home, wanted: ServeOptions) -> None:
    home.create()
    _start_logging(home)
    keep_body_buffers()
    sys.setswitchinterval(0.0002)  # the relay and the recorder would each wait 5 ms for the other, at every step
    feed = StatusFeed()
    options = LiveOptions(home, wanted.flags, feed)
    port = options.current.port if wanted.port is None else wanted.port
    lock = FileLock(home.lock("service"))
    _take_lock(lock, home, wanted.replace)
    try:
        if BACKGROUND in os.environ and home.stopped_marker.exists():
            raise CachepinError("`cachepin stop` was run while the service was starting.")
        with ExitStack() as stack:
            listeners = [stack.enter_context(_listen(port))]
            port = listeners[0].getsockname()[1]
            with suppress(CachepinError):  # Claude Code may have been given another port than today's
                listeners += (stack.enter_context(_listen(given)) for given in load_record(home).ports - {port})
            address = Address(os.getpid(), port, secrets.token_urlsafe(32), wanted.arguments)
            try:
                save_json(home.service_address, address)
                home.stopped_marker.unlink(missing_ok=True)
            except OSError as error:  # a full disk must not keep requests from going through
                feed.fault("address", f"The tray and the commands cannot reach the service: {error}.")
            with closing(Service(home, port, wanted.upstream, options, feed)) as service:
                _run(service, listeners, address.token)
    finally:
        lock.release()


def _take_lock(lock: FileLock, home: Home, replace: bool) -> None:
    """The lock may be held by a service that is just ending, or by one that is just starting, which then wins."""
    older = ServiceClient.find(home) if replace else None
    if older:
        older.stop("idle")
    deadline = time.monotonic() + (3600 if older else GRACE_SECONDS + 2)
    while time.monotonic() < deadline:
        with suppress(Timeout):
            lock.acquire(timeout=0.1, poll_interval=0.02)
            return
        running = ServiceClient.find(home)
        if running and not (older and older.address.pid == running.address.pid):
            raise CachepinError(
                f"cachepin is already serving on port {running.address.port} (process {running.address.pid}). "
                "End it with `cachepin stop`, or give this one its own CACHEPIN_HOME and port."
            )
    raise CachepinError(f"Another cachepin service is using {home.root}. End it with `cachepin stop`.")


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port), backlog=2048)
    except OSError as error:
        busy = error.errno == errno.EADDRINUSE
        cause = "is in use by another program" if busy else f"cannot be opened ({error.strerror})"
        raise CachepinError(f"Port {port} {cause}. Free it, or choose another with --port.") from None


class _Server(uvicorn.Server):
    shutdown_plan: Shutdown
    service: Service
    connections: Connections
    tending: asyncio.Task[None]
    _ended: asyncio.Event
    _loop: asyncio.AbstractEventLoop | None = None

    async def main_loop(self) -> None:
        _log.info("cachepin is serving on http://127.0.0.1:%d", self.service.port)
        self._ended, self._loop = asyncio.Event(), asyncio.get_running_loop()
        self.tending = asyncio.create_task(self.service.tend_engine())
        self.tending.add_done_callback(lambda _: self.end())
        # uvicorn's own loop wakes ten times a second, to write a date that we do not send.
        if not self.should_exit:
            await self._ended.wait()

    def end(self) -> None:
        self.should_exit = True
        if self._loop:
            self._loop.call_soon_threadsafe(self._ended.set)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        self.end()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.shutdown_plan.ending = True
        self.service.feed.changed()  # lets the long polls go
        await super().shutdown(sockets)
        await self.connections.close()
        self.tending.cancel()
        await self.service.engine.unload()
        # uvicorn raises the signal again once this returns, which skips every `finally`.
        await asyncio.to_thread(self.service.close)


def _run(service: Service, listeners: list[socket.socket], token: str) -> None:
    connections = Connections(network_environment(), EngineTransport(service.engine))
    shutdown_plan = Shutdown(service, end=lambda: server.end())
    config = uvicorn.Config(
        LoopbackOnly(_dispatch(control_app(service, shutdown_plan, token), Relay(service, connections))),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        date_header=False,
        proxy_headers=False,
        timeout_keep_alive=900,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = _Server(config)
    server.shutdown_plan, server.service, server.connections = shutdown_plan, service, connections
    with suppress(KeyboardInterrupt):
        server.run(sockets=listeners)
        if hasattr(server, "tending") and not server.tending.cancelled():
            raise CachepinError(str(server.tending.exception()))


def _dispatch(control: ASGIApp, relay: ASGIApp) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        ours = scope["path"].startswith("/_cachepin/") and not scope["path"].startswith(routes.PREFIX)
        await (control if ours else relay)(scope, receive, send)

    return app


def _without_exception_text(record: logging.LogRecord) -> bool:
    """An exception's text may quote a header or a prompt, so only its type and place are logged."""
    if record.exc_info and record.exc_info[1]:
        error, trace = record.exc_info[1:]
        if isinstance(error, ReplyCutError):
            return False
        while trace and trace.tb_next:
            trace = trace.tb_next
        place = f"{trace.tb_frame.f_code.co_name}:{trace.tb_lineno}" if trace else "an unknown place"
        record.msg, record.args, record.exc_info = f"{type(error).__name__} in {place}", None, None
    return True


def _start_logging(home: Home) -> None:
    handlers: list[logging.Handler] = [RotatingFileHandler(home.log, maxBytes=2**20, backupCount=1, delay=True)]
    if sys.stderr and sys.stderr.isatty():
        handlers.append(logging.StreamHandler())
    for handler in handlers:
        handler.addFilter(_without_exception_text)
    logging.raiseExceptions = False
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(message)s", handlers=handlers)
    _log.setLevel(logging.INFO)
