"""Serves the relay and the control routes with uvicorn, until the service is told to end."""

import asyncio
import socket
import sys
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from cachepin.claude_code.settings.retention import delete_engine_cache
from cachepin.config.stores import routes
from cachepin.engine.host.transport import EngineTransport
from cachepin.errors import CachepinError
from cachepin.proxy.connections import Connections
from cachepin.proxy.guard import LoopbackOnly, OwnUserOnly
from cachepin.proxy.relay import Relay
from cachepin.service.chores import chores
from cachepin.service.control_routes import control_app
from cachepin.service.logs import log
from cachepin.service.presence import Presence
from cachepin.service.service import Service
from cachepin.service.shutdown import Shutdown

_GRACE_SECONDS = 3
_KEEP_ALIVE_SECONDS = 900
"""Far above the client's own, so that it never reuses a connection that we are closing."""


class _Server(uvicorn.Server):
    def __init__(self, service: Service, presence: Presence) -> None:
        self.failure: BaseException | None = None
        self._service = service
        self._presence = presence
        self._connections = Connections(EngineTransport(service.engine))
        self._shutdown = Shutdown(service, self._end)
        relay = OwnUserOnly(Relay(service, self._connections))
        app = _dispatch(control_app(service, self._shutdown, presence.token), relay)
        config = uvicorn.Config(
            LoopbackOnly(app),
            loop="cachepin.service.windows_loop:new_loop" if sys.platform == "win32" else "auto",
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            date_header=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)

    def _end(self) -> None:
        self.should_exit = True

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        log.info("cachepin is serving on http://127.0.0.1:%d", self._service.port)
        self._tending = asyncio.create_task(self._tend_engine())
        self._chores = [asyncio.create_task(chore) for chore in chores(self._service, self._presence, self._shutdown)]

    async def _tend_engine(self) -> None:
        try:
            await self._service.tend_engine()
        except Exception as error:
            self.failure = error
            self._end()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._shutdown.has_begun = True
        for chore in self._chores:
            chore.cancel()
        self._service.feed.changed()  # lets the long polls go
        await super().shutdown(sockets)
        if self.server_state.tasks:  # streams that were cut, and have yet to be recorded
            await asyncio.wait(self.server_state.tasks, timeout=1)
        await self._connections.close()
        self._tending.cancel()
        await asyncio.to_thread(self._service.recorder.close)  # before the model, which may take long to save its cache
        await self._service.engine.unload()
        if self._shutdown.follows_an_undo:  # sessions that ran on may have filled it again
            delete_engine_cache(self._service.home)
        # uvicorn raises the signal again once this returns, which skips every `finally`.
        await asyncio.to_thread(self._service.close)


def run_http_server(service: Service, listeners: list[socket.socket], presence: Presence) -> None:
    server = _Server(service, presence)
    with suppress(KeyboardInterrupt):
        server.run(sockets=listeners)
    if server.failure:
        raise CachepinError(str(server.failure))


def _dispatch(control: ASGIApp, relay: ASGIApp) -> ASGIApp:
    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        is_control = scope["path"].startswith("/_cachepin/") and not scope["path"].startswith(routes.PREFIX)
        is_private_socket = not scope["client"]
        handler = control if is_control or is_private_socket else relay
        await handler(scope, receive, send)

    return app
